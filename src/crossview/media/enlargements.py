"""Telling an enlargement of a photo from an original of which the other file is a reduction.

Sharpness cannot tell them apart, because an original may be soft. So each picture is made again
from the other with the usual resampling filters. A copy can be made from its source, to within
what saving it changed; a source cannot be made from its copy.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image, ImageChops

from crossview.media.photos import jpeg_steps, read_photo

_FULL_SIDE = 4000  # a photo with a short side of twice this is examined at a reduced size
_WINDOW = 256  # pixels a side, of the larger picture
_BLOCK = 8  # JPEG's
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_SMOOTH_FILTERS = [each for each in Image.Resampling if each != Image.Resampling.NEAREST]

# Misfits are in grey levels. These limits were chosen on resized copies of real photos.
_ROUNDING = 0.75  # what rounding to whole levels may add to a coefficient
_NEGLIGIBLE_MISFIT = 0.05
_LARGEST_MISFIT = 0.3
_ROUNDING_RESIDUAL = 0.3
_CLEARLY_LESS = 0.9

# JPEG's cosine transform: (8, 8).
_COSINES = np.cos(np.pi / _BLOCK * np.outer(np.arange(_BLOCK), np.arange(_BLOCK) + 0.5)) / 2
_COSINES[0] /= np.sqrt(2)

Box = tuple[int, int, int, int]


@dataclass(frozen=True)
class SavedPicture:
    picture: Image.Image
    steps: np.ndarray | None  # (8, 8): to what multiples JPEG rounded the brightness coefficients

    @classmethod
    def read(cls, path: Path) -> Self:
        photo = read_photo(path, _FULL_SIDE)
        if photo.picture.size != (photo.facts.width, photo.facts.height):
            return cls(photo.picture, None)  # reducing it has averaged the rounding away
        return cls(photo.picture, jpeg_steps(path))


@dataclass(frozen=True)
class _Fit:
    residual: float  # the root mean square of what the best filter leaves unexplained
    misfit: float  # the same, of only the part that saving cannot have caused


def is_enlargement(larger: SavedPicture, smaller: SavedPicture) -> bool:
    """Tell whether `larger` was made from `smaller`. They have to show the same picture."""
    if min(smaller.picture.size) < 2 * _BLOCK:
        return False
    centre = _busiest_spot(smaller.picture)
    scale = smaller.picture.width / larger.picture.width
    enlarging = _fit(smaller.picture, larger, _window(larger.picture, centre, _WINDOW))
    reducing = _fit(
        larger.picture, smaller, _window(smaller.picture, centre, round(_WINDOW * scale))
    )

    # A very soft picture can nearly be made in either direction. The exact one decides.
    is_exact_reduction = smaller.steps is None and reducing.residual < _ROUNDING_RESIDUAL
    if is_exact_reduction and reducing.residual < _CLEARLY_LESS * enlarging.residual:
        return False
    # The closer the sizes, the less a reduction loses, and so the less misfit it takes to show one.
    negligible = _NEGLIGIBLE_MISFIT / max(scale, 0.5)
    return enlarging.misfit < min(negligible + 2 * reducing.misfit, _LARGEST_MISFIT)


def _busiest_spot(picture: Image.Image) -> tuple[float, float]:
    """Return where the finest detail is strongest, as shares of the width and the height."""
    cells = 8
    grey = picture.convert("L")
    blurred = grey.reduce(2).resize(grey.size, Image.Resampling.BILINEAR)
    detail = ImageChops.difference(grey, blurred).convert("F")
    strengths = np.asarray(detail.resize((cells, cells), Image.Resampling.BOX))
    row, column = divmod(int(strengths.argmax()), cells)
    return (column + 0.5) / cells, (row + 0.5) / cells


def _window(picture: Image.Image, centre: tuple[float, float], side: int) -> Box:
    """Return a square of whole JPEG blocks around the centre, moved to lie inside the picture."""
    spans = []
    for length, share in zip(picture.size, centre):
        all_blocks = length // _BLOCK
        blocks = min(max(side // _BLOCK, 4), all_blocks)
        first = int(np.clip(round(share * all_blocks - blocks / 2), 0, all_blocks - blocks))
        spans.append((first * _BLOCK, (first + blocks) * _BLOCK))
    (left, right), (top, bottom) = spans
    return left, top, right, bottom


def _fit(source: Image.Image, target: SavedPicture, window: Box) -> _Fit:
    """Make a window of the target from the source, with the filter that suits best."""
    pixels = np.asarray(target.picture.crop(window))  # (H, W, 3)
    wanted = pixels @ _LUMA  # (H, W)
    versions = _resampled(source, target.picture.size, window)
    attempts = [version @ _LUMA for version in versions]
    # A mixture stands in for other programs' filters. The separate channels and a constant make
    # up for a colour profile that the copy has lost.
    attempts.append(
        _closest_mixture(np.dstack([*attempts, versions[0], np.ones(wanted.shape)]), wanted)
    )

    steps = np.ones((_BLOCK, _BLOCK))
    chosen_blocks: np.ndarray | slice = slice(None)
    if target.steps is not None:
        steps = target.steps
        chosen_blocks = _unclipped_blocks(pixels)
    residuals = []
    misfits = []
    for attempt in attempts:
        errors = np.abs(
            _COSINES @ _blocks(wanted - attempt)[chosen_blocks] @ _COSINES.T
        )  # (blocks, 8, 8)
        residuals.append(_root_mean_square(errors))
        misfits.append(_root_mean_square((errors - steps / 2 - _ROUNDING).clip(0)))
    return _Fit(min(residuals), min(misfits))


def _closest_mixture(layers: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return the weighted sum of the layers that is closest by least squares: (H, W, F) → (H, W)."""
    columns = layers.reshape(wanted.size, -1)  # (H * W, F)
    weights = np.linalg.lstsq(columns.T @ columns, columns.T @ wanted.ravel())[0]  # (F,)
    return layers @ weights


def _resampled(source: Image.Image, size: tuple[int, int], window: Box) -> list[np.ndarray]:
    """Return that window of the source at another size, once for each filter: (H, W, 3)."""
    left, top, right, bottom = window
    across = source.width / size[0]
    down = source.height / size[1]
    box = (
        left * across,
        top * down,
        min(right * across, source.width),
        min(bottom * down, source.height),
    )
    colours = [
        np.asarray(source.resize((right - left, bottom - top), each, box))
        for each in _SMOOTH_FILTERS
    ]
    if across < 1:
        colours += _repeated_pixels(source, size, window)
    return colours


def _repeated_pixels(source: Image.Image, size: tuple[int, int], window: Box) -> list[np.ndarray]:
    """Enlarge by the nearest pixel, which programs count from a pixel's centre or from its corner."""
    left, top, right, bottom = window
    columns = _nearest_pixels(source.width, size[0])[:, left:right]  # (2, W)
    rows = _nearest_pixels(source.height, size[1])[:, top:bottom]  # (2, H)
    part = np.asarray(source.crop((columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)))
    return [
        part[np.ix_(down, across)]
        for down, across in zip(rows - rows.min(), columns - columns.min())
    ]


def _nearest_pixels(length: int, new_length: int) -> np.ndarray:
    """Return the old place of each new pixel, by centres and by corners: (2, new_length)."""
    places = Image.fromarray(np.arange(length, dtype=np.int32)[None])
    by_centre = np.asarray(places.resize((new_length, 1), Image.Resampling.NEAREST))[0]
    by_corner = np.arange(new_length) * length // new_length
    return np.stack([by_centre, by_corner])


def _unclipped_blocks(pixels: np.ndarray) -> np.ndarray:
    """Choose the blocks in which decoding cut no value off at black or white: (blocks,).

    In a screenshot most of the detail lies in the others, and then all blocks are chosen.
    """
    is_clipped = ((pixels == 0) | (pixels == 255)).any(axis=2)
    is_whole = _blocks(is_clipped).sum(axis=(1, 2)) == 0
    contrasts = _blocks(pixels @ _LUMA).std(axis=(1, 2))
    if contrasts[is_whole].sum() > contrasts.sum() / 10:
        return is_whole
    return np.ones_like(is_whole)


def _blocks(values: np.ndarray) -> np.ndarray:
    """(H, W) → (blocks, 8, 8)"""
    rows = values.reshape(len(values) // _BLOCK, _BLOCK, -1, _BLOCK)
    return rows.swapaxes(1, 2).reshape(-1, _BLOCK, _BLOCK)


def _root_mean_square(values: np.ndarray) -> float:
    return float(np.sqrt(np.square(values).mean()))
