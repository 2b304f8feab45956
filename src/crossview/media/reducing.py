"""Reducing a huge PNG or TIFF while it is read. Pillow would first hold all of its pixels."""

import logging
import math
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
from PIL import Image

_OPAQUE_MODES = ("RGB", "L", "CMYK", "LAB")
_BAND_PIXELS = 4_000_000


def read_reduced(file: BinaryIO, file_format: str, factor: int) -> Image.Image:
    """Return the picture as it is stored, smaller by the factor, with transparency on white."""
    import pyvips

    logging.getLogger("pyvips").setLevel(logging.CRITICAL)  # it warns of odd tags, without a name
    pyvips.cache_set_max(0)
    pyvips.concurrency_set(1)  # each thread would hold rows of its own

    file.seek(0)
    source = pyvips.SourceCustom()
    source.on_read(file.read)
    source.on_seek(file.seek)
    # The loader is named, so that libvips tries none of its others on the file.
    load = {"PNG": pyvips.Image.pngload_source, "TIFF": pyvips.Image.tiffload_source}[file_format]
    try:
        image = load(source, access="sequential", fail_on="truncated", unlimited=True)
        is_cmyk = image.interpretation == "cmyk"
        if image.hasalpha():
            image = image.flatten(background=_white(image.format, is_cmyk))
        values = image.shrink(
            min(factor, image.width), min(factor, image.height), ceil=True
        ).numpy()
    except pyvips.Error as error:
        cause = error.detail.strip().rpartition("\n")[2] or error.message
        raise ValueError(f"it is damaged or cut short ({cause})") from None

    if values.dtype == np.uint16:
        values = (values >> 8).astype(np.uint8)
    elif values.dtype != np.uint8:
        values = values.astype(np.float32)  # only grey comes so, and is scaled later
    picture = Image.fromarray(values)
    if is_cmyk:
        return Image.frombytes("CMYK", picture.size, picture.tobytes())
    return picture


def _white(sample_format: str, is_cmyk: bool) -> int:
    if is_cmyk:
        return 0  # no ink
    return {"uchar": 255, "ushort": 65535}.get(sample_format, 1)


def reduce_loaded(image: Image.Image, factor: int) -> Image.Image:
    """Reduce to a mode of eight bits. It is converted band by band, to spare copies of all of it."""
    if image.mode in _OPAQUE_MODES and not image.has_transparency_data:
        return image.reduce(factor)
    white = _white_level(image, factor) if image.mode.startswith(("I", "F")) else None
    result = None
    for top, band in _bands(image, factor):
        if white:
            band = _eight_bits(band, white)
        if band.has_transparency_data:
            band = band.convert("LA" if band.mode in ("L", "LA") else "RGBA")
        elif band.mode not in _OPAQUE_MODES:
            band = band.convert("RGB")
        band = band.reduce(factor)
        if result is None:
            result = Image.new(band.mode, (band.width, math.ceil(image.height / factor)))
        result.paste(band, (0, top // factor))
    assert result is not None
    return result


def _bands(image: Image.Image, factor: int) -> Iterator[tuple[int, Image.Image]]:
    """Cut the picture into bands whose heights the factor divides. Yield each with its first row."""
    rows = factor * max(1, _BAND_PIXELS // (image.width * factor))
    for top in range(0, image.height, rows):
        yield top, image.crop((0, top, image.width, min(top + rows, image.height)))


def _white_level(image: Image.Image, factor: int) -> float:
    """Deep grey does not say which value is white, so take the first usual one that nothing exceeds."""
    if image.mode.startswith("I;16"):
        return 65535
    top = max(float(_grey_values(band).max()) for _, band in _bands(image, factor))
    return next(limit for limit in (1, 255, 65535, top) if top <= limit)


def _grey_values(image: Image.Image) -> np.ndarray:
    return np.nan_to_num(np.asarray(image, np.float32))


def _eight_bits(image: Image.Image, white: float) -> Image.Image:
    """Pillow's own conversion clips deep grey to white instead of scaling it."""
    values = _grey_values(image)
    return Image.fromarray((values * (255 / white)).clip(0, 255).round().astype(np.uint8))
