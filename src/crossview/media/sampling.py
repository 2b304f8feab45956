"""Choosing the frames of a video that are worth encoding, and the span that each one stands for.

The video is divided into intervals of two seconds, and one frame of each is a *sample*. A sample
is kept unless it is black or has barely changed since the last one that was kept. To find where
the span of one kept sample ends and the next begins, several frames of each interval are shrunk to
tiny *sketches*. The cut is taken to lie where two neighbouring sketches differ most.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

SAMPLER = "2s-v2"  # stored with the vectors; rename it when the choice of frames changes

INTERVAL_S = 2.0  # under three seconds, so that no event of that length falls between two samples
_MAX_GAP_INTERVALS = 1.22  # that still holds with this much from one decoded frame to the next
MIN_SAMPLES = 4  # a short clip is sampled more densely
_MIN_INTERVAL_S = 0.5

_SKETCHES_PER_INTERVAL = 4
_SKETCH_SIZE = (32, 32)  # in cells
BLACK_LEVEL = 20  # of 255, in the brightest cell of the sketch
# A change is measured cell by cell, so that a small figure entering a still scene counts as one.
_CHANGE_LEVEL = 16  # of 255
_MIN_CHANGED_CELLS = 4


@dataclass(frozen=True)
class TimedFrame:
    """A decoded frame, and the span for which it is on screen."""

    start_s: float
    end_s: float
    picture: Callable[[], Image.Image]  # converting a frame costs time, so it is done on demand


@dataclass(frozen=True)
class View:
    """A picture to encode. A frame of a video also has its time and the span that it stands for."""

    picture: Image.Image
    time_s: float = 0.0
    start_s: float = 0.0
    end_s: float = 0.0


def sample_views(timeline: Iterator[TimedFrame], duration_s: float | None) -> Iterator[View]:
    """Yield one frame for each interval, less the black ones and those that barely changed.

    A timeline that has any frame gives at least one view.
    """
    sampler = _Sampler()
    for frame in _sketched_frames(timeline, duration_s):
        yield from sampler.add(frame)
    yield from sampler.finish()


def longest_gap_s(duration_s: float | None) -> float:
    """Return how far apart the decoded frames of a video of this length may lie."""
    return _MAX_GAP_INTERVALS * _interval_s(duration_s)


def _interval_s(duration_s: float | None) -> float:
    if not duration_s:
        return INTERVAL_S
    return min(INTERVAL_S, max(_MIN_INTERVAL_S, duration_s / MIN_SAMPLES))


@dataclass(frozen=True)
class _SketchedFrame:
    """A frame with its sketch. Its view spans from the end of the previous one to its own end."""

    view: View
    sketch: np.ndarray  # (32, 32, 3)
    is_sample: bool

    @property
    def is_black(self) -> bool:
        return bool(self.sketch.max() <= BLACK_LEVEL)

    def change_from(self, other: "_SketchedFrame") -> np.ndarray:
        """Return the change of each cell (32, 32), in the channel that changed most."""
        return np.abs(self.sketch - other.sketch).max(axis=2)

    def differs_from(self, other: "_SketchedFrame") -> bool:
        changed_cells = (self.change_from(other) > _CHANGE_LEVEL).sum()
        return bool(changed_cells >= _MIN_CHANGED_CELLS)


def _sketched_frames(
    timeline: Iterator[TimedFrame], duration_s: float | None
) -> Iterator[_SketchedFrame]:
    """Sketch the frames that are on screen at even ticks of the clock, and the very last frame."""
    tick_s = _interval_s(duration_s) / _SKETCHES_PER_INTERVAL
    next_tick = 0  # tick number n falls at n * tick_s
    last_sample_s = 0.0
    sketched_until_s = None
    shown = None
    for shown in timeline:
        ticks_passed = math.ceil(shown.end_s / tick_s - 1e-6)
        if ticks_passed <= next_tick:
            continue

        covers_middle = any(_is_middle_tick(tick) for tick in range(next_tick, ticks_passed))
        next_frame_is_late = shown.end_s - last_sample_s > _MAX_GAP_INTERVALS * INTERVAL_S
        is_sample = covers_middle or next_frame_is_late
        if is_sample:
            last_sample_s = shown.start_s
        yield _sketch(shown, sketched_until_s, is_sample)
        next_tick = ticks_passed
        sketched_until_s = shown.end_s

    if shown is not None and shown.end_s != sketched_until_s:
        yield _sketch(shown, sketched_until_s, is_sample=False)


def _is_middle_tick(tick: int) -> bool:
    """Samples sit in the middle of their intervals, away from a fade at the start of a clip."""
    return tick % _SKETCHES_PER_INTERVAL == _SKETCHES_PER_INTERVAL // 2


def _sketch(shown: TimedFrame, start_s: float | None, is_sample: bool) -> _SketchedFrame:
    if start_s is None:
        start_s = shown.start_s
    picture = shown.picture()
    view = View(picture, time_s=shown.start_s, start_s=start_s, end_s=shown.end_s)
    sketch = np.asarray(picture.resize(_SKETCH_SIZE, Image.Resampling.BOX), np.int16)
    return _SketchedFrame(view, sketch, is_sample)


@dataclass(frozen=True)
class _LikelyCut:
    """The largest change between two neighbouring sketches since the last sample."""

    time_s: float
    change: float  # infinite where a black stretch ends, as that is certainly a cut

    @property
    def ends_black(self) -> bool:
        return self.change == math.inf


class _Sampler:
    """Takes the sketched frames in order, and gives out each kept sample once its span is known."""

    def __init__(self) -> None:
        self._first: _SketchedFrame | None = None
        self._previous: _SketchedFrame | None = None
        self._is_sample_due = False
        self._cut: _LikelyCut | None = None
        # The sample that is held back, and its span so far.
        self._kept: _SketchedFrame | None = None
        self._start_s = 0.0
        self._end_s = 0.0

    def add(self, frame: _SketchedFrame) -> Iterator[View]:
        """Take the next frame. If it starts a new span, yield the view of the span before."""
        previous = self._previous
        self._previous = frame
        if self._first is None:
            self._first = frame
        if frame.is_sample:
            self._is_sample_due = True
        if frame.is_black:
            return  # the sample stays due, and goes to the first frame after the black

        cut = self._update_cut(previous, frame)
        if self._is_sample_due:
            yield from self._take_sample(frame, cut)
            self._is_sample_due = False
            self._cut = None
        self._end_s = frame.view.end_s

    def finish(self) -> Iterator[View]:
        """Yield the view of the last span."""
        if self._kept is not None:
            yield replace(self._kept.view, start_s=self._start_s, end_s=self._end_s)
        elif self._first is not None and self._previous is not None:
            # The video is black throughout, or over before its first sample.
            yield replace(self._first.view, end_s=self._previous.view.end_s)

    def _update_cut(self, previous: _SketchedFrame | None, frame: _SketchedFrame) -> _LikelyCut:
        """Move the likely cut to this frame if it brings the largest change yet, and return it."""
        if previous is None:
            self._cut = _LikelyCut(frame.view.start_s, 0.0)
        elif previous.is_black:
            self._cut = _LikelyCut(frame.view.start_s, math.inf)
        else:
            change = float(frame.change_from(previous).mean())
            if self._cut is None or change > self._cut.change:
                self._cut = _LikelyCut(frame.view.start_s, change)
        return self._cut

    def _take_sample(self, frame: _SketchedFrame, cut: _LikelyCut) -> Iterator[View]:
        """Start a new span with this sample, unless the kept one can stand for it too."""
        if self._kept is None:
            assert self._first is not None
            self._kept = frame
            self._start_s = cut.time_s if cut.ends_black else self._first.view.start_s
        elif cut.ends_black or frame.differs_from(self._kept):
            end_s = min(cut.time_s, self._end_s)  # a black stretch belongs to neither span
            yield replace(self._kept.view, start_s=self._start_s, end_s=end_s)
            self._kept = frame
            self._start_s = cut.time_s
