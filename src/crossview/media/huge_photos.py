"""Reducing a huge PNG or TIFF while it is read. Pillow would first hold all of its pixels."""

import logging
from typing import BinaryIO

import numpy as np
from PIL import Image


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
