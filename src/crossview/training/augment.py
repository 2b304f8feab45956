"""Random crops, and SimCLR's colour changes."""

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter


def random_crop(
    picture: Image.Image, size: int, area: tuple[float, float], random: np.random.Generator
) -> Image.Image:
    """A part with a share of the area in that range and a shape between 3:4 and 4:3, resized to a square."""
    pixels = picture.width * picture.height * random.uniform(*area)
    aspect = np.exp(random.uniform(np.log(3 / 4), np.log(4 / 3)))
    width, height = (
        min(picture.width, (pixels * aspect) ** 0.5),
        min(picture.height, (pixels / aspect) ** 0.5),
    )
    left, top = random.uniform(0, picture.width - width), random.uniform(0, picture.height - height)
    box = (left, top, min(left + width, picture.width), min(top + height, picture.height))
    return picture.resize((size, size), Image.Resampling.BICUBIC, box)


def random_flip(picture: Image.Image, random: np.random.Generator) -> Image.Image:
    return picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if random.random() < 0.5 else picture


def simclr_distortion(picture: Image.Image, random: np.random.Generator) -> Image.Image:
    """Flip, colour jitter, grey and blur. They change what a caption may say: left, red, bright."""
    picture = random_flip(picture, random)
    if random.random() < 0.8:
        for enhancer in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
            picture = enhancer(picture).enhance(random.uniform(0.2, 1.8))
        hsv = np.array(picture.convert("HSV"))
        hsv[..., 0] += np.uint8(
            round(random.uniform(-0.2, 0.2) * 256) % 256
        )  # wraps round the hue circle
        picture = Image.frombytes("HSV", picture.size, hsv.tobytes()).convert("RGB")
    if random.random() < 0.2:
        picture = picture.convert("L").convert("RGB")
    if random.random() < 0.5:
        picture = picture.filter(
            ImageFilter.GaussianBlur(random.uniform(0.1, 2) * picture.width / 224)
        )
    return picture
