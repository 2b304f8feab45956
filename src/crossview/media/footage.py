"""Laying one stretch of video over another, to find whether and where they show the same frames.

Each frame is shrunk to a small grey *sketch*, which ignores brightness and contrast. The *probe*
is then slid along the *target* frame by frame, once for each of a fixed set of crops. The best
shift and crop are those at which the sketches look most alike and change most alike.

Shapes: P frames of the probe, N frames of the target, S shifts, K values of a sketch.
"""

import itertools
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from crossview.media.videos import Video

FPS = 8  # frames that are read for each second of footage
_PICTURE_SIDE_PIXELS = 224
_GREY_SIDE_PIXELS = 48  # of a frame before it is cropped
_SKETCH_SIDE_PIXELS = 16
_BLANK_SPREAD = 4  # of 255: the standard deviation of a frame that shows nothing

_MOTION_LAG_FRAMES = 3  # motion is the difference between two frames this far apart
_COMPRESSION_NOISE = 0.03  # the distance between two sketches that compression alone makes
_CLEARLY_ALIKE_MOTION = 0.4
_MIN_OVERLAP_FRAMES = 12
_OVERLAP_BONUS = 0.01  # decides between shifts that agree equally well
_MIN_GAIN = 1e-3  # by which a crop has to beat those that were tried before it

Box = tuple[float, float, float, float]  # left, top, right and bottom, as shares of the frame
WHOLE: Box = (0, 0, 1, 1)

# The crops to try: the share of the width and of the height, and how many offsets along each.
_CROP_GRIDS = [
    (0.9, 0.9, 3),
    (0.8, 0.8, 5),
    (0.7, 0.7, 3),
    (0.8, 1, 3),
    (1, 0.8, 3),
]
_WITHOUT_CAPTION: list[Box] = [(0, 0, 1, 0.75), (0, 0.25, 1, 1)]


@dataclass(frozen=True)
class Footage:
    """A stretch of a video, as small pictures at even times."""

    start_s: float
    pictures: list[Image.Image]  # FPS a second

    @classmethod
    def read(cls, path: Path, start_s: float, end_s: float, length_s: float) -> "Footage":
        """Read the part of a span that lies within a video of `length_s`: at least one frame."""
        start_s = max(0.0, min(start_s, length_s - 1 / FPS))
        end_s = min(end_s, length_s)
        frame_count = max(1, round((end_s - start_s) * FPS))
        times_s = start_s + (np.arange(frame_count) + 0.5) / FPS
        with Video(path, length_s) as video:
            pictures = list(video.pictures_at(times_s, _PICTURE_SIDE_PIXELS))
        return cls(start_s, pictures)

    def held_around(self, time_s: float) -> tuple[float, float]:
        """Return the start and the end of the span for which the picture at that time stays."""
        sketches = self.sketches(WHOLE)
        frame = round((time_s - self.start_s) * FPS)
        distances = np.linalg.norm(sketches - sketches[frame], axis=1)
        different_frames = np.flatnonzero(distances > 3 * _COMPRESSION_NOISE)
        first = different_frames[different_frames < frame].max(initial=-1) + 1
        stop = different_frames[different_frames > frame].min(initial=len(sketches))
        return float(self.start_s + first / FPS), float(self.start_s + stop / FPS)

    def sketches(self, box: Box) -> np.ndarray:
        """Return a sketch of that part of each frame: (frames, K).

        A sketch has a mean of 0 and a length of 1. That of a blank frame is all zeros.
        """
        left, top, right, bottom = box
        cropped = _crop_matrix(top, bottom) @ self._greys @ _crop_matrix(left, right).T
        values = cropped.reshape(len(self.pictures), -1)  # (frames, K)
        centred = values - values.mean(axis=1, keepdims=True)
        spread = values.std(axis=1, keepdims=True)
        length = spread * _SKETCH_SIDE_PIXELS
        shows_something = spread > _BLANK_SPREAD
        return centred * shows_something / (length + 1e-6)

    @cached_property
    def _greys(self) -> np.ndarray:
        """The frames in grey: (frames, 48, 48)."""
        size = (_GREY_SIDE_PIXELS, _GREY_SIDE_PIXELS)
        greys = [frame.convert("L").resize(size, Image.Resampling.BOX) for frame in self.pictures]
        return np.array(greys, np.float32)


@cache
def _crop_matrix(start_share: float, end_share: float) -> np.ndarray:
    """Return the weights (16, 48) that average this part of a frame's axis into a sketch's."""
    edges = np.linspace(start_share, end_share, _SKETCH_SIDE_PIXELS + 1) * _GREY_SIDE_PIXELS
    cell_starts = edges[:-1, None]
    cell_ends = edges[1:, None]
    pixels = np.arange(_GREY_SIDE_PIXELS)
    overlaps = (np.minimum(cell_ends, pixels + 1) - np.maximum(cell_starts, pixels)).clip(0)
    weights = overlaps / overlaps.sum(axis=1, keepdims=True)
    return weights.astype(np.float32)


@dataclass(frozen=True)
class Overlay:
    """The best way to lay a probe over a target, and how well they then agree."""

    shift_s: float  # from a time in the probe's video to the same frame in the target's
    likeness: float  # of the sketches, up to 1
    motion: float  # how alike they change, up to 1; about 0 for a still or another time of a scene
    probe_motion: float  # what `motion` would be if they changed exactly alike
    moving_s: float  # for how long they clearly change alike
    pairs: list[tuple[Image.Image, Image.Image]]  # a few frames of each, cropped to show the same


def overlay(probe: Footage, target: Footage) -> Overlay | None:
    """Find the shift, and the crop of either one, at which the two agree best.

    Return None if either is blank throughout, or both are blank wherever they meet.
    """
    slider = _Slider(probe, target)
    if slider.is_either_blank:
        return None

    best = slider.best_placement(WHOLE, WHOLE)
    for probe_box, target_box in _crop_pairs():
        placement = slider.best_placement(probe_box, target_box)
        if placement.score > best.score + _MIN_GAIN:
            best = placement

    probe_frames, target_frames = slider.compared_frames(best.shift)
    if len(probe_frames) == 0:
        return None

    pairs = []
    for sample in _spread_out(len(probe_frames)):
        probe_picture = probe.pictures[probe_frames[sample]]
        target_picture = target.pictures[target_frames[sample]]
        pairs.append(_matching_squares(probe_picture, target_picture, best))

    shift_frames = target_frames[0] - probe_frames[0]
    return Overlay(
        shift_s=float(target.start_s - probe.start_s + shift_frames / FPS),
        likeness=float(best.likeness),
        motion=float(best.motion),
        probe_motion=slider.probe_motion(probe_frames),
        moving_s=best.moving_frames / FPS,
        pairs=pairs,
    )


@dataclass(frozen=True)
class _Placement:
    """One shift and pair of crops, and how well the probe and the target agree there."""

    shift: int  # which of the S shifts
    probe_box: Box
    target_box: Box
    score: float
    likeness: float
    motion: float
    moving_frames: int


class _Slider:
    """Compares a probe with a target at every shift at which they overlap enough."""

    def __init__(self, probe: Footage, target: Footage) -> None:
        self._probe = probe
        self._target = target
        self._whole_probe = probe.sketches(WHOLE)  # (P, K)
        self._whole_target = target.sketches(WHOLE)  # (N, K)
        probe_length = len(probe.pictures)
        target_length = len(target.pictures)
        self._motion_frames = max(1, probe_length - _MOTION_LAG_FRAMES)

        # Which frame of the target lies under each frame of the probe, at each shift.
        min_overlap = min(_MIN_OVERLAP_FRAMES, probe_length, target_length)
        offsets = np.arange(min_overlap - probe_length, target_length - min_overlap + 1)  # (S,)
        self._probe_frames = np.arange(probe_length)  # (P,)
        target_frames = offsets[:, None] + self._probe_frames  # (S, P)
        self._is_inside = (target_frames >= 0) & (target_frames < target_length)  # (S, P)
        self._target_frames = target_frames.clip(0, target_length - 1)  # (S, P)

        # Two blank frames say nothing for or against a shift.
        probe_shows = np.any(self._whole_probe, axis=1)  # (P,)
        target_shows = np.any(self._whole_target, axis=1)  # (N,)
        either_shows = probe_shows | target_shows[self._target_frames]  # (S, P)
        self._is_compared = self._is_inside & either_shows  # (S, P)
        self.is_either_blank = not probe_shows.any() or not target_shows.any()

    def best_placement(self, probe_box: Box, target_box: Box) -> _Placement:
        """Return the shift at which these parts of the two agree best."""
        probe = self._whole_probe  # (P, K)
        if probe_box != WHOLE:
            probe = self._probe.sketches(probe_box)
        target = self._whole_target  # (N, K)
        if target_box != WHOLE:
            target = self._target.sketches(target_box)

        frame_likeness = self._products(probe, target) * self._is_compared  # (S, P)
        likeness = frame_likeness.sum(axis=1) / self._is_compared.sum(axis=1).clip(1)  # (S,)
        # A short overlap agrees by chance more easily, so motion is divided by the whole probe's
        # length and not by the overlap's.
        frame_motion = self._products(_motion(probe), _motion(target)) * self._is_inside  # (S, P)
        motion = frame_motion.sum(axis=1) / self._motion_frames  # (S,)
        scores = likeness + motion + _OVERLAP_BONUS * self._is_inside.mean(axis=1)  # (S,)

        shift = int(scores.argmax())
        return _Placement(
            shift,
            probe_box,
            target_box,
            score=scores[shift],
            likeness=likeness[shift],
            motion=motion[shift],
            moving_frames=(frame_motion[shift] > _CLEARLY_ALIKE_MOTION).sum(),
        )

    def compared_frames(self, shift: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the frames of the probe that count at this shift, and the target's under them."""
        probe_frames = np.flatnonzero(self._is_compared[shift])
        return probe_frames, self._target_frames[shift, probe_frames]

    def probe_motion(self, probe_frames: np.ndarray) -> float:
        """Return how the motion of these frames of the probe would score against itself."""
        motion = _motion(self._whole_probe)[probe_frames]
        return float((motion**2).sum() / self._motion_frames)

    def _products(self, probe: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Return the dot products of the frames that meet: (P, K) and (N, K) → (S, P)."""
        all_products = probe @ target.T  # (P, N)
        return all_products[self._probe_frames, self._target_frames]


def _motion(sketches: np.ndarray) -> np.ndarray:
    """Return each frame's change (frames, K), of nearly unit length unless it is faint."""
    earlier = sketches[:-_MOTION_LAG_FRAMES]
    later = sketches[_MOTION_LAG_FRAMES:]
    # A cut to or from a blank frame is no motion.
    both_show = later.any(axis=1, keepdims=True) & earlier.any(axis=1, keepdims=True)
    changes = np.zeros_like(sketches)
    changes[:-_MOTION_LAG_FRAMES] = (later - earlier) * both_show
    squared_lengths = (changes**2).sum(axis=1, keepdims=True)
    return changes / np.sqrt(squared_lengths + _COMPRESSION_NOISE**2)


@cache
def _crop_pairs() -> list[tuple[Box, Box]]:
    """Return the parts of the probe and the target that may show the same, if the wholes do not."""
    pairs = []
    for box in _crops():
        pairs.append((WHOLE, box))  # the probe was cropped from the target
        pairs.append((box, WHOLE))  # or the other way round
    for box in _WITHOUT_CAPTION:
        pairs.append((box, box))
    return pairs


def _crops() -> list[Box]:
    boxes = []
    for width, height, offset_count in _CROP_GRIDS:
        lefts = np.linspace(0, 1 - width, offset_count)
        tops = np.linspace(0, 1 - height, offset_count)
        for left, top in itertools.product(lefts, tops):
            boxes.append((left, top, min(1, left + width), min(1, top + height)))
    return list(dict.fromkeys(boxes))  # a crop of the full width or height comes several times


def _spread_out(count: int) -> list[int]:
    """Return up to three positions out of `count`: the middle of each third."""
    return sorted({count // 6, count // 2, count * 5 // 6})


def _matching_squares(
    probe_picture: Image.Image, target_picture: Image.Image, placement: _Placement
) -> tuple[Image.Image, Image.Image]:
    """Crop both pictures, to squares with no more detail than the poorer of the two has."""
    probe_side = _cropped_side(probe_picture, placement.probe_box)
    target_side = _cropped_side(target_picture, placement.target_box)
    side = max(8, min(probe_side, target_side))
    probe_square = _square(probe_picture, placement.probe_box, side)
    target_square = _square(target_picture, placement.target_box, side)
    return probe_square, target_square


def _cropped_side(picture: Image.Image, box: Box) -> int:
    _, top, _, bottom = box
    return int(min(picture.size) * (bottom - top))


def _square(picture: Image.Image, box: Box, side: int) -> Image.Image:
    left, top, right, bottom = box
    width, height = picture.size
    box_in_pixels = (left * width, top * height, right * width, bottom * height)
    return picture.resize((side, side), box=box_in_pixels)
