"""Random crops of a frame, and the other changes that augment a frame for an image tower."""

import math

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

CROP_AREA_RANGE = (0.5, 1.0)  # as shares of the frame
CROP_ASPECT_RANGE = (3 / 4, 4 / 3)  # as multiples of the frame's width over its height
FLIP_CHANCE = 0.5
GREY_CHANCE = 0.25
ENHANCEMENT_RANGE = (0.6, 1.4)  # of the factors for brightness, contrast and saturation


def draw_crop(random: np.random.Generator) -> np.ndarray:
    """Return a random box as its left, top, right and bottom, in shares of the frame's sides."""
    area = random.uniform(*CROP_AREA_RANGE)
    log_aspect = random.uniform(*np.log(CROP_ASPECT_RANGE))  # wide and tall are equally likely
    aspect = math.exp(log_aspect)
    width = min(1, math.sqrt(area * aspect))
    height = min(1, math.sqrt(area / aspect))
    left = random.uniform(0, 1 - width)
    top = random.uniform(0, 1 - height)
    return np.array([left, top, left + width, top + height]).clip(0, 1)


def cropped(picture: Image.Image, crop_shares: np.ndarray) -> Image.Image:
    """Return the part of a picture that a box from `draw_crop` covers."""
    box = crop_shares * (picture.width, picture.height, picture.width, picture.height)
    return picture.crop(tuple(box))


def augmented(picture: Image.Image, random: np.random.Generator) -> Image.Image:
    """Return a random crop of a picture, in other colours and perhaps mirrored."""
    picture = cropped(picture, draw_crop(random))
    for enhancer in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
        picture = enhancer(picture).enhance(random.uniform(*ENHANCEMENT_RANGE))
    if random.random() < GREY_CHANCE:
        picture = picture.convert("L").convert("RGB")
    if random.random() < FLIP_CHANCE:
        picture = ImageOps.mirror(picture)
    return picture
