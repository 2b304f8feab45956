"""What is kept of a view besides its vector: a thumbnail and a perceptual hash."""

import io

import numpy as np
from PIL import Image

THUMBNAIL_BOX = (640, 256)  # rows of a grid share a height; the width only bounds panoramas

# The eight lowest frequencies of a cosine transform over 32 samples: (8, 32).
_COSINES = np.cos(np.pi / 32 * np.outer(np.arange(8), np.arange(32) + 0.5))


def thumbnail(picture: Image.Image) -> bytes:
    small = picture.copy()
    small.thumbnail(THUMBNAIL_BOX, Image.Resampling.BILINEAR)
    small.save(saved := io.BytesIO(), "JPEG", quality=70)
    return saved.getvalue()


def perceptual_hash(picture: Image.Image) -> int:
    """64 bits, of which few change when a picture is resized or saved again (pHash)."""
    grey = np.asarray(picture.convert("L").resize((32, 32), Image.Resampling.BOX), np.float64)
    spectrum = _COSINES @ grey @ _COSINES.T  # (8, 8)
    return int.from_bytes(np.packbits(spectrum > np.median(spectrum)).tobytes())
