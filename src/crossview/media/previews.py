"""What is kept of a view besides its vector: a thumbnail and a perceptual hash."""

import io

import numpy as np
from PIL import Image, ImageChops

THUMBNAIL_BOX = (640, 256)  # rows of a grid share a height; the width only bounds panoramas

# For copies of one picture, in units of its own contrast: the difference over all, and in its worst small patch.
MAX_DIFFERENCE, MAX_LOCAL_DIFFERENCE = 0.08, 0.25
MAX_TINT = 15  # of 255, in a patch's colour
MAX_DETAIL = 22  # of 255
_PATCHES = 16  # a side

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


def same_picture(one: Image.Image, other: Image.Image) -> bool:
    """Whether they differ by no more than resizing and saving do. The next shot of a burst differs somewhere."""
    overall, local, tint, detail = differences(one, other)
    return overall <= MAX_DIFFERENCE and local <= MAX_LOCAL_DIFFERENCE and tint <= MAX_TINT and detail <= MAX_DETAIL


def _detail(one: Image.Image, other: Image.Image) -> float:
    """The worst spot at half of the smaller one's size, where two screenshots differ by a few letters."""
    size = tuple(max(1, min(sides) // 2) for sides in zip(one.size, other.size))
    a, b = (p.convert("L").resize(size, Image.Resampling.BILINEAR) for p in (one, other))  # type: ignore[arg-type]
    return float(np.asarray(ImageChops.difference(a, b).reduce(3)).max())


def differences(one: Image.Image, other: Image.Image) -> tuple[float, float, float, float]:
    """Infinite for a blank picture, which has nothing to be a copy of."""
    step = int(np.clip(min(*one.size, *other.size) // (2 * _PATCHES), 1, 4))  # coarser than the smaller one's blur
    size = (step * _PATCHES,) * 2
    a, b = (np.asarray(p.convert("YCbCr").resize(size, Image.Resampling.BILINEAR), np.float32) for p in (one, other))
    if (contrast := min(a[..., 0].std(), b[..., 0].std())) < 4:
        return np.inf, np.inf, np.inf, np.inf
    patches = np.abs(a - b).reshape(_PATCHES, step, _PATCHES, step, 3).mean(axis=(1, 3))
    return (
        float(patches[..., 0].mean() / contrast),
        float(patches[..., 0].max() / contrast),
        float(patches[..., 1:].mean(axis=2).max()),
        _detail(one, other),
    )
