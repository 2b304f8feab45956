"""What is kept of a view besides its vector: a thumbnail and a perceptual hash."""

import io

import numpy as np
from PIL import Image

THUMBNAIL_BOX = (640, 256)  # rows of a grid share a height; the width only bounds panoramas

# For copies of one picture, in units of its own contrast: the difference over all, and in its worst small patch.
MAX_DIFFERENCE, MAX_LOCAL_DIFFERENCE = 0.08, 0.25
MAX_TINT = 15  # of 255, in a patch's colour
MAX_DETAIL = 22  # of 255
_PATCHES = 16  # a side
_COLOUR_SIDE = 64
_BLANK_CONTRAST = 4  # of 255
_SPOT = 3  # pixels a side
_SIZES_KEPT = 3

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
    return Likeness(one).matches(Likeness(other))


def differences(one: Image.Image, other: Image.Image) -> tuple[float, float, float, float]:
    """Return the measures that `same_picture` limits: overall, local, tint and detail."""
    first = Likeness(one)
    second = Likeness(other)
    return *first.colour_differences(second), first.detail_difference(second)


class Likeness:
    """What is compared of a picture. It is worked out once, so that each pair costs microseconds.

    Detail is compared at half of the smaller picture's size. With `is_halved`, a decoder has
    halved the picture already.
    """

    def __init__(self, picture: Image.Image, is_halved: bool = False) -> None:
        self.is_halved = is_halved
        self._short_side = min(picture.size) * (2 if is_halved else 1)
        self._colours = picture.convert("YCbCr").resize(
            (_COLOUR_SIDE,) * 2, Image.Resampling.BILINEAR
        )
        self._grey = picture.convert("L")
        self._half_size = picture.size
        if not is_halved:
            self._half_size = (max(1, picture.width // 2), max(1, picture.height // 2))
        self._patches_by_step: dict[int, tuple[np.ndarray, float]] = {}
        self._spots_by_size: dict[tuple[int, int], np.ndarray] = {}
        self._telling_spot_by_size: dict[tuple[int, int], int] = {}

    def matches(self, other: "Likeness") -> bool:
        if self._differs_at_telling_spot(other):
            return False
        overall, local, tint = self.colour_differences(other)
        if overall > MAX_DIFFERENCE or local > MAX_LOCAL_DIFFERENCE or tint > MAX_TINT:
            return False
        return self.detail_difference(other) <= MAX_DETAIL

    def colour_differences(self, other: "Likeness") -> tuple[float, float, float]:
        """Return the overall and the local difference in brightness, and the local one in tint.

        They are infinite for a blank picture, which has nothing to be a copy of.
        """
        short_side = min(self._short_side, other._short_side)
        step = max(
            1, min(short_side // (2 * _PATCHES), _COLOUR_SIDE // _PATCHES)
        )  # coarser than its blur
        own, own_contrast = self._patches(step)
        theirs, their_contrast = other._patches(step)
        contrast = min(own_contrast, their_contrast)
        if contrast < _BLANK_CONTRAST:
            return np.inf, np.inf, np.inf
        brightness, blue, red = (
            np.abs(own - theirs).sum(axis=1, dtype=np.int16) / step**2
        )  # each (patches,)
        return (
            float(brightness.mean() / contrast),
            float(brightness.max() / contrast),
            float((blue + red).max() / 2),
        )

    def detail_difference(self, other: "Likeness") -> float:
        """Return the difference in the worst spot, where two screenshots differ by a few letters."""
        size = self._shared_size(other)
        own = self._spots(size)
        theirs = other._spots(size)
        totals = (np.maximum(own, theirs) - np.minimum(own, theirs)).sum(
            axis=0, dtype=np.uint16
        )  # (spots,)
        worst = int(totals.argmax())
        difference = round(totals[worst] / _SPOT**2)
        if difference > MAX_DETAIL:
            self._telling_spot_by_size[size] = worst
            other._telling_spot_by_size[size] = worst
        return difference

    def _differs_at_telling_spot(self, other: "Likeness") -> bool:
        """Where a shot differed from one other shot of its burst, it mostly differs from the next."""
        size = self._shared_size(other)
        for likeness in (self, other):
            spot = likeness._telling_spot_by_size.get(size)
            if spot is None:
                continue
            pixel_pairs = zip(
                self._spots(size)[:, spot].tolist(), other._spots(size)[:, spot].tolist()
            )
            total = sum(abs(own - theirs) for own, theirs in pixel_pairs)
            if round(total / _SPOT**2) > MAX_DETAIL:
                return True
        return False

    def _shared_size(self, other: "Likeness") -> tuple[int, int]:
        width, height = map(min, self._half_size, other._half_size)
        return width, height

    def _patches(self, step: int) -> tuple[np.ndarray, float]:
        """Return the colours as (3, step², patches), and the contrast of the brightness."""
        if step not in self._patches_by_step:
            small = self._colours.resize((step * _PATCHES,) * 2, Image.Resampling.BILINEAR)
            patches = np.stack(
                [_by_squares(np.asarray(channel, np.int16), step) for channel in small.split()]
            )
            self._patches_by_step[step] = patches, float(patches[0].std())
        return self._patches_by_step[step]

    def _spots(self, size: tuple[int, int]) -> np.ndarray:
        """Return the brightness at this size as (9, spots)."""
        if size not in self._spots_by_size:
            if len(self._spots_by_size) == _SIZES_KEPT:
                self._spots_by_size.popitem()
            grey = np.asarray(self._grey.resize(size, Image.Resampling.BILINEAR))
            padding = [(0, -length % _SPOT) for length in grey.shape]
            self._spots_by_size[size] = _by_squares(np.pad(grey, padding, "edge"), _SPOT)
        return self._spots_by_size[size]


def _by_squares(values: np.ndarray, side: int) -> np.ndarray:
    """(H, W) → (side², squares), a layout in which NumPy sums each square quickly."""
    squares = values.reshape(len(values) // side, side, -1, side)
    return squares.transpose(1, 3, 0, 2).reshape(side**2, -1)
