"""Random changes to training pictures: crops, flips, and SimCLR's colour changes."""

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter

_NARROWEST_ASPECT = 3 / 4
_WIDEST_ASPECT = 4 / 3

_FLIP_PROBABILITY = 0.5
_JITTER_PROBABILITY = 0.8
_GREY_PROBABILITY = 0.2
_BLUR_PROBABILITY = 0.5

_HUE_LEVELS = 256  # once round the hue circle, in Pillow's HSV
_SIMCLR_WIDTH_PX = 224  # the size of picture for which SimCLR gives its blur radii


def random_crop(
    picture: Image.Image, size: int, area: tuple[float, float], random: np.random.Generator
) -> Image.Image:
    """Return a random part of the picture, resized to a square of `size` pixels.

    `area` is the range of the part's share of the picture. Its shape lies between 3:4 and 4:3.
    """
    area_px = picture.width * picture.height * random.uniform(*area)
    aspect = np.exp(random.uniform(np.log(_NARROWEST_ASPECT), np.log(_WIDEST_ASPECT)))
    width = min(picture.width, (area_px * aspect) ** 0.5)
    height = min(picture.height, (area_px / aspect) ** 0.5)

    left = random.uniform(0, picture.width - width)
    top = random.uniform(0, picture.height - height)
    right = min(left + width, picture.width)
    bottom = min(top + height, picture.height)
    return picture.resize((size, size), Image.Resampling.BICUBIC, (left, top, right, bottom))


def random_flip(picture: Image.Image, random: np.random.Generator) -> Image.Image:
    """Return the picture or its mirror image, with equal chance."""
    if random.random() < _FLIP_PROBABILITY:
        return picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    return picture


def simclr_distortion(picture: Image.Image, random: np.random.Generator) -> Image.Image:
    """Flip the picture, jitter its colours, turn it grey and blur it, each by chance.

    Unlike a crop, these can make a caption untrue: it may say "left", "red" or "bright".
    """
    picture = random_flip(picture, random)
    if random.random() < _JITTER_PROBABILITY:
        picture = _jitter_colours(picture, random)
    if random.random() < _GREY_PROBABILITY:
        picture = picture.convert("L").convert("RGB")
    if random.random() < _BLUR_PROBABILITY:
        radius_px = random.uniform(0.1, 2) * picture.width / _SIMCLR_WIDTH_PX
        picture = picture.filter(ImageFilter.GaussianBlur(radius_px))
    return picture


def _jitter_colours(picture: Image.Image, random: np.random.Generator) -> Image.Image:
    for enhancer in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
        picture = enhancer(picture).enhance(random.uniform(0.2, 1.8))

    hue_shift = round(random.uniform(-0.2, 0.2) * _HUE_LEVELS) % _HUE_LEVELS
    hsv = np.array(picture.convert("HSV"))  # (height, width, 3)
    hsv[..., 0] += np.uint8(hue_shift)  # the overflow wraps round the hue circle
    return Image.frombytes("HSV", picture.size, hsv.tobytes()).convert("RGB")
