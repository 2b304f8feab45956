"""Laying one stretch of video over another, by small grey sketches, through crops and changes of brightness.

Shapes: P frames of the probe, N of the target, H crops, K values of a sketch.
"""

import itertools
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from crossview.media.videos import Video

FPS, PICTURE_SIDE = 8, 224
_FINE, _COARSE = 48, 16  # sides of a sketch, before and after its crop
_BLANK = 4  # of 255: the spread of a frame that shows nothing
_LAG = 3  # frames between the two whose difference is motion
_STILL = 0.03  # a difference of unit sketches that compression alone makes
_MIN_OVERLAP = 12  # frames

Box = tuple[float, float, float, float]  # left, top, right and bottom, as shares
WHOLE: Box = (0, 0, 1, 1)


@dataclass(frozen=True)
class Footage:
    start_s: float
    pictures: list[Image.Image]  # FPS a second

    @classmethod
    def read(cls, path: Path, start_s: float, end_s: float, length_s: float) -> "Footage":
        """The part of that span which lies in the video; at least one frame."""
        start_s = max(0.0, min(start_s, length_s - 1 / FPS))
        count = max(1, round((min(end_s, length_s) - start_s) * FPS))
        with Video(path, length_s) as video:
            return cls(
                start_s,
                list(video.pictures_at(start_s + (np.arange(count) + 0.5) / FPS, PICTURE_SIDE)),
            )

    def held_around(self, time_s: float) -> tuple[float, float]:
        """The span for which the picture at that time stays as it is."""
        sketches, row = self.sketches(WHOLE), round((time_s - self.start_s) * FPS)
        others = np.flatnonzero(np.linalg.norm(sketches - sketches[row], axis=1) > 3 * _STILL)
        first, stop = (
            others[others < row].max(initial=-1) + 1,
            others[others > row].min(initial=len(sketches)),
        )
        return float(self.start_s + first / FPS), float(self.start_s + stop / FPS)

    @cached_property
    def _greys(self) -> np.ndarray:
        return np.array(
            [p.convert("L").resize((_FINE, _FINE), Image.Resampling.BOX) for p in self.pictures],
            np.float32,
        )

    def sketches(self, box: Box) -> np.ndarray:
        """(frames, K), each of unit length around its mean; zeros for a blank frame."""
        cropped = (_resampling(*box[1::2]) @ self._greys @ _resampling(*box[::2]).T).reshape(
            len(self.pictures), -1
        )
        spread = cropped.std(axis=1, keepdims=True)
        return (
            (cropped - cropped.mean(axis=1, keepdims=True))
            * (spread > _BLANK)
            / (spread * _COARSE + 1e-6)
        )


@dataclass(frozen=True)
class Overlay:
    shift_s: float  # from a time in the probe's video to the same frame in the target's
    likeness: float  # of the sketches, up to 1
    motion: float  # how alike they change, up to 1; about 0 for a still or for another time of one scene
    own_motion: float  # what that would be if they changed exactly alike
    moving_s: float  # for how long they clearly change alike
    pairs: list[tuple[Image.Image, Image.Image]]  # a few frames of each, cropped to show the same


def overlay(probe: Footage, target: Footage) -> Overlay | None:
    """The shift and the crop, of either one, at which they agree best. None if they are blank wherever they meet."""
    whole = probe.sketches(WHOLE), target.sketches(WHOLE)
    rows = np.arange(len(whole[0]))
    least = min(_MIN_OVERLAP, len(whole[0]), len(whole[1]))
    columns = np.arange(least - len(rows), len(whole[1]) - least + 1)[:, None] + rows  # (shifts, P)
    inside = (columns >= 0) & (columns < len(whole[1]))
    columns = columns.clip(0, len(whole[1]) - 1)
    shown: np.ndarray = inside & (whole[0].any(axis=1) | whole[1][columns].any(axis=2))
    if not (whole[0].any() and whole[1].any()):
        return None

    best = None
    for boxes in _framings():
        a, b = (
            own if box == WHOLE else each.sketches(box)
            for own, box, each in zip(whole, boxes, (probe, target))
        )
        alike = (a @ b.T)[rows, columns] * shown  # (shifts, P)
        moves = (_motion(a) @ _motion(b).T)[rows, columns] * inside
        # A short overlap agrees by chance more easily, so motion is a sum and not a mean.
        likeness, motion = (
            alike.sum(axis=1) / shown.sum(axis=1).clip(1),
            moves.sum(axis=1) / max(1, len(rows) - _LAG),
        )
        totals = likeness + motion + 0.01 * inside.mean(axis=1)
        if best is None or totals.max() > best[0] + 1e-3:
            shift = int(totals.argmax())
            best = (
                totals[shift],
                shift,
                boxes,
                likeness[shift],
                motion[shift],
                (moves[shift] > 0.4).sum(),
            )
    assert best is not None
    _, shift, boxes, mean_likeness, mean_motion, moving = best
    if not len(met := np.flatnonzero(shown[shift])):
        return None
    chosen = np.unique(met[[len(met) // 6, len(met) // 2, len(met) * 5 // 6]])
    pairs = [
        _alike_in_size(probe.pictures[row], target.pictures[columns[shift, row]], boxes)
        for row in chosen
    ]
    shift_s = target.start_s - probe.start_s + (columns[shift, met[0]] - met[0]) / FPS
    own = (_motion(whole[0])[met] ** 2).sum() / max(1, len(rows) - _LAG)
    return Overlay(
        float(shift_s), float(mean_likeness), float(mean_motion), float(own), moving / FPS, pairs
    )


def _motion(sketches: np.ndarray) -> np.ndarray:
    """Each frame's change, of nearly unit length unless it is faint. A cut to or from a blank is no motion."""
    changes = np.zeros_like(sketches)
    later, earlier = sketches[_LAG:], sketches[:-_LAG]
    changes[:-_LAG] = (later - earlier) * (
        later.any(axis=1, keepdims=True) & earlier.any(axis=1, keepdims=True)
    )
    return changes / np.sqrt((changes**2).sum(axis=1, keepdims=True) + _STILL**2)


def _alike_in_size(
    one: Image.Image, other: Image.Image, boxes: tuple[Box, Box]
) -> tuple[Image.Image, Image.Image]:
    """Squares with no more detail than the poorer of the two has."""
    side = max(8, int(min(min(p.size) * (box[3] - box[1]) for p, box in zip((one, other), boxes))))
    first, second = (
        p.resize((side, side), box=tuple(np.multiply(box, p.size * 2)))
        for p, box in zip((one, other), boxes)
    )
    return first, second


@cache
def _framings() -> list[tuple[Box, Box]]:
    """Which part of each shows the same: all; either one cropped, at a grid of places; or both without a caption."""
    boxes = []
    for across, down, steps in [
        (0.9, 0.9, 3),
        (0.8, 0.8, 5),
        (0.7, 0.7, 3),
        (0.8, 1, 3),
        (1, 0.8, 3),
    ]:
        for left, top in itertools.product(
            np.linspace(0, 1 - across, steps), np.linspace(0, 1 - down, steps)
        ):
            boxes.append((left, top, min(1, left + across), min(1, top + down)))
    cropped = [pair for box in dict.fromkeys(boxes) for pair in [(WHOLE, box), (box, WHOLE)]]
    return [(WHOLE, WHOLE), *cropped, *((box, box) for box in [(0, 0, 1, 0.75), (0, 0.25, 1, 1)])]


@cache
def _resampling(low: float, high: float) -> np.ndarray:
    """Averages that part of a fine axis into a coarse one: (_COARSE, _FINE)."""
    edges, cells = np.linspace(low, high, _COARSE + 1)[:, None] * _FINE, np.arange(_FINE)
    shares = (np.minimum(edges[1:], cells + 1) - np.maximum(edges[:-1], cells)).clip(0)
    return (shares / shares.sum(axis=1, keepdims=True)).astype(np.float32)
