"""Towers with the first weights that CLIP gives them, for training from nothing."""

from torch import nn

from crossview.configs import ImageConfig, TextConfig, TowerConfig
from crossview.nn.blocks import Block
from crossview.nn.towers import ImageTower, TextTower


def new_image_tower(config: ImageConfig) -> ImageTower:
    """Return an untrained image tower."""
    tower = ImageTower(config)
    _initialise_like_clip(tower, config)
    return tower


def new_text_tower(config: TextConfig) -> TextTower:
    """Return an untrained text tower."""
    tower = TextTower(config)
    _initialise_like_clip(tower, config)
    return tower


def _initialise_like_clip(tower: ImageTower | TextTower, config: TowerConfig) -> None:
    """Draw the weights of the blocks and of the projection anew, from normal distributions."""
    width_std = config.width**-0.5
    expansion_std = (2 * config.width) ** -0.5
    # As in GPT-2, what is added to the residual stream starts smaller the deeper the stack is.
    residual_std = width_std * (2 * config.layers) ** -0.5

    for block in tower.blocks:
        assert isinstance(block, Block)
        _initialise_layer(block.attention.query, width_std)
        _initialise_layer(block.attention.key, width_std)
        _initialise_layer(block.attention.value, width_std)
        _initialise_layer(block.attention.output, residual_std)
        _initialise_layer(block.ffn.expand, expansion_std)
        _initialise_layer(block.ffn.contract, residual_std)
    if isinstance(tower.projection, nn.Linear):  # SigLIP's image tower has no projection
        nn.init.normal_(tower.projection.weight, std=width_std)


def _initialise_layer(layer: nn.Linear, std: float) -> None:
    nn.init.normal_(layer.weight, std=std)
    nn.init.zeros_(layer.bias)
