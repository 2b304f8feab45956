"""From a picture to the pixels that an image tower takes."""

import numpy as np
from PIL import Image

from crossview.architecture import ImageConfig


def decode_side(config: ImageConfig) -> int:
    """Decoders may stop at this short side. It is above the model's, whose own filter does the rest."""
    return max(config.image_size * 3 // 2, 256)


def fit_picture(picture: Image.Image, config: ImageConfig) -> np.ndarray:
    """An upright RGB picture, squashed or cut to a square → uint8 (S, S, 3)."""
    box = None
    if config.short_side:
        (width, height), side = picture.size, min(picture.size) * config.image_size / config.short_side
        box = ((width - side) / 2, (height - side) / 2, (width + side) / 2, (height + side) / 2)
    return np.asarray(picture.resize((config.image_size,) * 2, config.resample, box))
