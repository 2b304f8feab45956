"""The pixels that an image tower takes: from a picture, or generated."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from crossview.configs import ImageConfig


def decode_side(config: ImageConfig) -> int:
    """Decoders may stop at this short side. It is above the model's, whose own filter does the rest."""
    return max(config.image_size * 3 // 2, 256)


def fit_picture(picture: Image.Image, config: ImageConfig) -> np.ndarray:
    """An upright RGB picture, squashed or cut to a square → uint8 (S, S, 3)."""
    box = None
    if config.short_side:
        (width, height), side = (
            picture.size,
            min(picture.size) * config.image_size / config.short_side,
        )
        box = ((width - side) / 2, (height - side) / 2, (width + side) / 2, (height + side) / 2)
    return np.asarray(picture.resize((config.image_size,) * 2, config.resample, box))


def dead_leaves(size: int, seed: int) -> np.ndarray:
    """Discs of all sizes on top of each other, which have the edges and flat areas of a photo → (S, S, 3)."""
    random = np.random.default_rng(seed)
    picture = Image.new("RGB", (size, size), "grey")
    draw, palette = ImageDraw.Draw(picture), random.integers(30, 225, (4, 3))
    for radius in np.sort(size * 0.4 * random.random(300) ** 6 + 2)[::-1]:
        colour = palette[random.integers(4)] + random.integers(-30, 30)
        draw.circle(tuple(random.random(2) * size), radius, tuple(map(int, colour)))
    return np.asarray(picture.filter(ImageFilter.GaussianBlur(0.7)))
