"""Which frames of a video are worth encoding, and for what span each one stands."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

SAMPLER = "2s-v2"  # stored with the vectors; rename it when the choice of frames changes

INTERVAL_S = 2.0  # under three seconds, so that no event of that length falls between two samples
LONGEST_STEP = 1.22  # intervals from one decoded frame to the next, with which that still holds
MIN_SAMPLES = 4  # a short clip is sampled more densely
LOOKS_PER_INTERVAL = 4  # cheap looks between samples place the cuts
BLACK_LEVEL = 20  # of 255, in the brightest cell of the sketch
CHANGE_LEVEL, CHANGED_CELLS = (
    16,
    4,
)  # local, so that a small figure entering a still scene is a change


@dataclass(frozen=True)
class Shown:
    """A decoded frame while it is on screen. Converting it to a picture costs time, so that waits."""

    start_s: float
    end_s: float
    picture: Callable[[], Image.Image]


@dataclass(frozen=True)
class View:
    """A picture, and for a frame of a video, its time and the span that it stands for."""

    picture: Image.Image
    time_s: float = 0.0
    start_s: float = 0.0
    end_s: float = 0.0


@dataclass(frozen=True)
class _Look:
    view: View
    sketch: np.ndarray  # (32, 32, 3)
    is_sample: bool

    @property
    def is_black(self) -> bool:
        return bool(self.sketch.max() <= BLACK_LEVEL)

    def change_from(self, other: "_Look") -> np.ndarray:
        return np.abs(self.sketch - other.sketch).max(axis=2)  # (32, 32)


def sample_views(timeline: Iterator[Shown], duration_s: float | None) -> Iterator[View]:
    """One frame for each interval, less the black ones and those that barely changed. At least one."""
    kept: _Look | None = None  # held back until its span is known
    previous = first = None
    start_s = end_s = 0.0  # of the span that is open
    cut_s, cut_size = 0.0, -1.0  # the largest change since the last sample
    sample_due = in_black = False
    for look in _looks(timeline, duration_s):
        first = first or look
        change = float(look.change_from(previous).mean()) if previous else 0.0
        previous, sample_due = look, sample_due or look.is_sample
        if look.is_black:  # the sample stays due, and goes to the first frame after the black
            in_black = True
            continue
        if in_black or change > cut_size:
            cut_s, cut_size = look.view.start_s, np.inf if in_black else change
        if sample_due:
            after_black = cut_size == np.inf
            if (
                kept is None
                or after_black
                or (look.change_from(kept) > CHANGE_LEVEL).sum() >= CHANGED_CELLS
            ):
                if kept:
                    yield replace(kept.view, start_s=start_s, end_s=min(cut_s, end_s))
                kept, start_s = look, cut_s if kept or after_black else first.view.start_s
            sample_due, cut_size = False, -1.0
        in_black, end_s = False, look.view.end_s
    if kept:
        yield replace(kept.view, start_s=start_s, end_s=end_s)
    elif first and previous:  # black throughout, or over before its first sample
        yield replace(first.view, end_s=previous.view.end_s)


def interval_for(duration_s: float | None) -> float:
    return min(INTERVAL_S, max(0.5, (duration_s or np.inf) / MIN_SAMPLES))


def _looks(timeline: Iterator[Shown], duration_s: float | None) -> Iterator[_Look]:
    """The frames on screen at even steps. Each spans from just after the previous look to its own end."""
    interval_s = interval_for(duration_s)
    step_s, sampled_s = interval_s / LOOKS_PER_INTERVAL, 0.0
    due, last_end_s, shown = 0, None, None  # look number n is due at n * step_s
    for shown in timeline:
        passed = int(
            np.ceil(shown.end_s / step_s - 1e-6)
        )  # the looks before this one are on screen by now
        if passed > due:
            # Samples sit in the middle of their intervals, away from fades at the start of a clip.
            is_sample = any(
                n % LOOKS_PER_INTERVAL == LOOKS_PER_INTERVAL // 2 for n in range(due, passed)
            )
            is_sample |= (
                shown.end_s - sampled_s > LONGEST_STEP * INTERVAL_S
            )  # the next frame would come too late
            sampled_s = shown.start_s if is_sample else sampled_s
            yield _look(shown, last_end_s, is_sample)
            due, last_end_s = passed, shown.end_s
    if shown and shown.end_s != last_end_s:
        yield _look(shown, last_end_s, is_sample=False)


def _look(shown: Shown, start_s: float | None, is_sample: bool) -> _Look:
    picture = shown.picture()
    view = View(picture, shown.start_s, shown.start_s if start_s is None else start_s, shown.end_s)
    return _Look(
        view, np.asarray(picture.resize((32, 32), Image.Resampling.BOX), np.int16), is_sample
    )
