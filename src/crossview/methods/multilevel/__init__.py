"""Multi-level feature optimisation (Qian and others, arXiv 2108.02183): the recipe `multi-level`.

It learns features of videos without labels. To follow the paper, read `views`, `augment`,
`backbones`, `heads`, `losses`, `prototypes` and `recipe`, in that order. What the `default`
preset adds is in `inputs`, `flow` and `two_stream`.
"""
