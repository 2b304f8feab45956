"""KELIP (Ko and Gu, arXiv 2203.14463): a masked autoencoder, then contrast in two languages.

The first stage is the recipe `mae`. The second is the product's own recipe, `contrastive`, with the
`paper` preset that `settings.py` holds.

    config.py      the published sizes of the two towers
    networks.py    the masked autoencoder and its loss, L_mae
    recipe.py      training and measuring the first stage
    settings.py    the presets of both stages
"""
