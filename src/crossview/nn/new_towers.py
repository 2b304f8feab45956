"""KELIP's towers at their published sizes, and how they start."""

from torch import nn

from crossview.configs import ImageConfig, TextConfig, TowerConfig
from crossview.nn import Block, ImageTower, TextTower

IMAGE_CONFIG = ImageConfig(
    width=768, layers=12, heads=12, ffn_width=3072, output_width=512
)  # ViT-B/32
TEXT_CONFIG = TextConfig(
    width=512, layers=12, heads=8, ffn_width=2048, output_width=512, vocabulary=98_818
)


def new_image_tower(config: ImageConfig = IMAGE_CONFIG) -> ImageTower:
    tower = ImageTower(config)
    _initialise(tower, config)
    return tower


def new_text_tower(config: TextConfig = TEXT_CONFIG) -> TextTower:
    tower = TextTower(config)
    _initialise(tower, config)
    return tower


def _initialise(tower: ImageTower | TextTower, config: TowerConfig) -> None:
    """As in GPT-2, what is added to the residual stream starts smaller the deeper the stack is."""
    residual_std = config.width**-0.5 * (2 * config.layers) ** -0.5
    for block in tower.blocks:
        assert isinstance(block, Block)
        for layer, std in [
            (block.attention.query, config.width**-0.5),
            (block.attention.key, config.width**-0.5),
            (block.attention.value, config.width**-0.5),
            (block.attention.output, residual_std),
            (block.ffn.expand, (2 * config.width) ** -0.5),
            (block.ffn.contract, residual_std),
        ]:
            nn.init.normal_(layer.weight, std=std)
            nn.init.zeros_(layer.bias)
    if isinstance(tower.projection, nn.Linear):
        nn.init.normal_(tower.projection.weight, std=config.width**-0.5)
