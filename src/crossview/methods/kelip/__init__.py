"""KELIP (Ko and Gu, arXiv 2203.14463): a masked autoencoder, then multi-crop contrast in two languages."""

from crossview.methods.kelip.contrast import Temperature, multi_crop_loss
from crossview.methods.kelip.mae import MaskedAutoencoder, join_patches, mae_loss, split_patches
from crossview.methods.kelip.towers import (
    IMAGE_CONFIG,
    TEXT_CONFIG,
    new_image_tower,
    new_text_tower,
)

__all__ = [
    "IMAGE_CONFIG",
    "TEXT_CONFIG",
    "MaskedAutoencoder",
    "Temperature",
    "join_patches",
    "mae_loss",
    "multi_crop_loss",
    "new_image_tower",
    "new_text_tower",
    "split_patches",
]
