"""JSFusion (Yu, Kim and Kim, arXiv 1808.02559), which is the recipe `sequence-fusion`.

A clip and a sentence are scored over the grid of all pairs of a frame and a word. To follow the
paper, read `sequences`, `encoders`, `grid`, `networks` and `losses`, in that order. `aligned` is
the reranker of the `default` preset, which is not in the paper.
"""
