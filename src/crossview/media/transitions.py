"""Telling, from tiny copies of consecutive frames, where one shot gives way to the next.

Three detectors run in turn, each on the frames that the earlier ones left:

- A fade passes through a blank frame, and the contrast falls or rises steadily beside it.
- A hard cut is one step that no motion explains, and that is much larger than the steps around it.
  In a fast pan every step is large, and after a flash the earlier picture comes back.
- In a dissolve the frames are mixtures of two unlike pictures. A mixture has less detail than
  either of them, which a moving picture has not.

Shapes: T frames, H and W the height and width of a sketch, N windows.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

CutKind = Literal["hard", "dissolve", "fade"]

SKETCH_WIDTH = 48
SKETCH_HEIGHT = 32
MAX_DISSOLVE_S = 3.0

_BLOCK_PIXELS = 8
_MAX_SHIFT_ACROSS_PIXELS = 8
_MAX_SHIFT_DOWN_PIXELS = 4
_NOISE_LEVELS = 6  # out of 255; keeps the noise of a dark picture from counting as its content

# A mismatch is what motion leaves unexplained, as a share of the pictures' contrast.
_MIN_CUT_MISMATCH = 0.28
_MIN_CUT_PROMINENCE = 0.85  # a cut's squared mismatch, over that of the motion around it
_MAX_MOTION_JUMP = 3  # a step that is this many times the next largest is no motion
_MAX_CALM_MISMATCH = 0.12
_MIN_JOLT_MISMATCH = 0.4
_MIN_JOLT_PROMINENCE = 1.25
_MIN_NEW_PALETTE_CHANGE = 0.55
_MIN_PALETTE_PROMINENCE = 1.6
_NEIGHBOURHOOD_S = 0.3
_MAX_FLASH_S = 0.35
_MAX_MISMATCH_ACROSS_FLASH = 0.7  # as a share of the mismatch of the flash itself
_MAX_MISMATCH_ACROSS_BLANK = 0.4
_MIN_RELIGHTING_LEVELS = 25
_MIN_RELIT_CORRELATION = 0.8

_MAX_BLANK_CONTRAST_LEVELS = 5
_MIN_FADED_CONTRAST_LEVELS = 12
_MIN_BLANK_CHANGE_LEVELS = 20
_MIN_FADE_SLOPE = 0.4  # as a share of the fade's mean slope so far
_MAX_FIRST_FADE_STEP = 0.75  # as a share of the full contrast
_MAX_FADE_STEP_S = 0.5  # a frame that is held for longer is a slide
_MAX_PAUSE_IN_FADE_S = 1.0  # a longer blank is a shot of its own

_MIN_DISSOLVE_STEPS = 3
_MIN_DISSOLVE_MISMATCH = 0.25
_MIN_DISSOLVE_CHANGE = 3 * SKETCH_WIDTH * SKETCH_HEIGHT * 12**2  # 12 levels in every value
_MAX_COLOUR_ERROR = 0.3
_MAX_DETAIL_ERROR = 0.5
_MAX_BLACK_LEVELS = 20
_MIN_PIXEL_CHANGE_LEVELS = 12
_MIN_CHANGED_SHARE = 0.55
_HISTOGRAM_LEVELS = 8  # for each of red, green and blue
_DISSOLVE_FRAME_RATE = 15  # a higher rate adds frames, but no evidence
# A logistic regression on the logarithms of these, fitted to the films of benchmarks/shots.py.
_DISSOLVE_WEIGHTS = {
    "edge_error": -2.6,
    "detail_error": -3.0,
    "mismatch": 2.3,
    "palette_change": 3.6,
    "steps": 2.8,
}
_DISSOLVE_BIAS = -10.0
_MEASURE_FLOOR = 0.03  # is added before the logarithm, so that no one measure decides alone


@dataclass(frozen=True)
class Transition:
    """The frames from `start` up to `end` belong to neither shot. A hard cut has none."""

    start: int
    end: int
    kind: CutKind

    def touches(self, start: int, end: int) -> bool:
        """Tell whether it overlaps these frames, or borders on them."""
        return self.start <= end and start <= self.end


def find_transitions(pixels: np.ndarray, times_s: np.ndarray) -> list[Transition]:
    """Return the transitions in order, given sketches (T, H, W, 3) and when each appears (T,)."""
    sketches = _Sketches(pixels, times_s)
    transitions = list(_fades(sketches))
    transitions += _hard_cuts(sketches, transitions)
    transitions += _dissolves(sketches, transitions)
    return sorted(transitions, key=lambda transition: transition.start)


class _Sketches:
    """Consecutive frames, and how unlike any two of them are."""

    def __init__(self, pixels: np.ndarray, times_s: np.ndarray) -> None:
        self.pixels = pixels.astype(np.float32)
        self.times_s = times_s
        self.count = len(pixels)
        planes = np.ascontiguousarray(self.pixels.transpose(0, 3, 1, 2))  # (T, 3, H, W)
        self.contrasts = planes.std(axis=(2, 3)).mean(axis=1)  # (T,)
        self.is_blank = self.contrasts < _MAX_BLANK_CONTRAST_LEVELS

        # With brightness and contrast taken out, a change of light is no change of picture.
        centred = planes - planes.mean(axis=(1, 2, 3), keepdims=True)
        self._levelled = centred / (centred.std(axis=(1, 2, 3), keepdims=True) + _NOISE_LEVELS)
        self.is_light: dict[int, bool] = {}  # what `_is_light` has found, by frame
        self._mismatches: dict[tuple[int, int], float] = {}

    def within(self, frame: int, seconds: float) -> range:
        """Return the frames that appear at most this long before or after a frame."""
        first = np.searchsorted(self.times_s, self.times_s[frame] - seconds, "left")
        end = np.searchsorted(self.times_s, self.times_s[frame] + seconds, "right")
        return range(first, end)

    def differ(self, earlier: int, later: int, min_mismatch: float) -> bool:
        """Tell whether two frames have this mismatch, without looking for motion if they cannot."""
        plain_difference = np.abs(self._levelled[earlier] - self._levelled[later]).mean()
        if plain_difference < min_mismatch and not self.is_blank[earlier]:
            return False
        return self.mismatch(earlier, later) >= min_mismatch

    def mismatch(self, earlier: int, later: int) -> float:
        """Return how much of the difference between two frames is not explained by motion."""
        if (earlier, later) not in self._mismatches:
            self._mismatches[earlier, later] = self._measure_mismatch(earlier, later)
        return self._mismatches[earlier, later]

    def palette_change(self, earlier: int, later: int) -> float:
        """Return the Hellinger distance of two frames' colour histograms, from 0 to 1."""
        shared = np.sqrt(self._histogram(earlier) * self._histogram(later)).sum()
        return math.sqrt(max(1 - shared, 0))

    def _histogram(self, frame: int) -> np.ndarray:
        colours = self.pixels[frame].reshape(-1, 3)
        counts, _ = np.histogramdd(colours, _HISTOGRAM_LEVELS, [(0, 256)] * 3)
        return counts / len(colours)

    def _measure_mismatch(self, earlier: int, later: int) -> float:
        if self.is_blank[earlier] and self.is_blank[later]:
            change = np.abs(self.pixels[earlier] - self.pixels[later]).mean()
            return float(change > _MIN_BLANK_CHANGE_LEVELS)
        # Parts of a plain picture can be found in a busy one, so the busy one's are looked for.
        busy, plain = sorted([earlier, later], key=lambda frame: -self.contrasts[frame])
        return _block_mismatch(self._levelled[busy], self._levelled[plain])


def _block_mismatch(picture: np.ndarray, other: np.ndarray) -> float:
    """Return how far a picture's blocks are from their best matches nearby in another (3, H, W)."""
    margins = [(0, 0), (_MAX_SHIFT_DOWN_PIXELS,) * 2, (_MAX_SHIFT_ACROSS_PIXELS,) * 2]
    padded = np.pad(other, margins, mode="edge")
    shifted = sliding_window_view(padded, picture.shape)[0]  # (down, across, 3, H, W)
    differences = shifted - picture
    errors = np.abs(differences, out=differences).sum(axis=2)
    rows = errors.reshape(-1, SKETCH_HEIGHT // _BLOCK_PIXELS, _BLOCK_PIXELS, SKETCH_WIDTH)
    row_errors = rows.sum(axis=2)
    block_errors = row_errors.reshape(len(rows), -1, _BLOCK_PIXELS).sum(axis=2)  # (shifts, blocks)
    return float(block_errors.min(axis=0).sum() / picture.size)


# Fades


def _fades(sketches: _Sketches) -> Iterator[Transition]:
    """Yield the fades into and out of each run of blank frames."""
    edges = np.flatnonzero(np.diff(sketches.is_blank, prepend=False, append=False))
    for first_blank, blank_end in edges.reshape(-1, 2).tolist():
        start = first_blank - _fading_frames(sketches, slice(first_blank, None, -1))
        end = blank_end + _fading_frames(sketches, slice(blank_end - 1, None))
        fades_out = start < first_blank
        fades_in = end > blank_end
        if not fades_out and not fades_in:
            continue
        if _is_blank_flash(sketches, start, end):
            continue

        pause_s = sketches.times_s[blank_end - 1] - sketches.times_s[first_blank]
        if pause_s <= _MAX_PAUSE_IN_FADE_S:
            yield Transition(start, end, "fade")
            continue
        if fades_out:
            yield Transition(start, first_blank, "fade")
        if fades_in:
            yield Transition(blank_end, end, "fade")


def _fading_frames(sketches: _Sketches, frames: slice) -> int:
    """Count the frames between a blank one, which comes first, and the first at full contrast."""
    contrasts = sketches.contrasts[frames]
    steps_s = np.abs(np.diff(sketches.times_s[frames]))
    full = 1
    while full + 1 < len(contrasts) and steps_s[full] <= _MAX_FADE_STEP_S:
        mean_slope = (contrasts[full] - contrasts[0]) / full
        # Two steps are looked at, because a film may show each picture twice.
        rise = contrasts[full + 1 : full + 3].max() - contrasts[full]
        if rise < _MIN_FADE_SLOPE * mean_slope:
            break
        full += 1
    if full >= len(contrasts) or contrasts[full] < _MIN_FADED_CONTRAST_LEVELS:
        return 0
    if contrasts[1] > _MAX_FIRST_FADE_STEP * contrasts[full]:
        return 0
    return full - 1


def _is_blank_flash(sketches: _Sketches, start: int, end: int) -> bool:
    """Tell whether these frames are over in an instant, and have one picture on both sides."""
    if start == 0 or end == sketches.count:
        return False
    if sketches.times_s[end] - sketches.times_s[start] > _MAX_FLASH_S:
        return False
    return not sketches.differ(start - 1, end, _MAX_MISMATCH_ACROSS_BLANK)


# Hard cuts


def _hard_cuts(sketches: _Sketches, fades: list[Transition]) -> list[Transition]:
    cuts = []
    for frame in range(1, sketches.count):
        if any(fade.touches(frame, frame) for fade in fades):
            continue
        if not sketches.differ(frame - 1, frame, _MIN_CUT_MISMATCH):
            continue
        if not _is_light(sketches, frame) and _stands_out(sketches, frame):
            cuts.append(Transition(frame, frame, "hard"))
    return cuts


def _stands_out(sketches: _Sketches, frame: int) -> bool:
    """Tell whether the step to this frame is much larger than the motion around it."""
    moving = _moving_steps(sketches, frame)
    mismatch = sketches.mismatch(frame - 1, frame)
    mismatches = [sketches.mismatch(other - 1, other) for other in moving]
    second, largest = sorted([_MAX_CALM_MISMATCH, _MAX_CALM_MISMATCH, *mismatches])[-2:]
    motion = min(largest, _MAX_MOTION_JUMP * second)
    if mismatch**2 >= _MIN_CUT_PROMINENCE * motion:
        return True

    # A movement gathers speed and loses it, so its largest step does not border on a calm.
    borders_on_calm = not moving or not moving[0] < frame < moving[-1]
    if borders_on_calm and mismatch > max(_MIN_JOLT_MISMATCH, _MIN_JOLT_PROMINENCE * largest):
        return True

    # A movement that is too fast to follow still keeps its colours.
    palette_change = sketches.palette_change(frame - 1, frame)
    if palette_change < _MIN_NEW_PALETTE_CHANGE:
        return False
    limit = palette_change / _MIN_PALETTE_PROMINENCE
    return all(sketches.palette_change(other - 1, other) < limit for other in moving)


def _moving_steps(sketches: _Sketches, frame: int) -> list[int]:
    """Return the other frames nearby that are reached by a step of motion, in order."""
    moving = []
    for other in sketches.within(frame, _NEIGHBOURHOOD_S):
        if other in (0, frame) or not sketches.differ(other - 1, other, _MAX_CALM_MISMATCH):
            continue
        is_large = sketches.differ(other - 1, other, _MIN_CUT_MISMATCH)
        if not is_large or not _is_light(sketches, other):
            moving.append(other)
    return moving


def _is_light(sketches: _Sketches, frame: int) -> bool:
    """Tell whether the step to this frame is a flash or a lamp, and no change of picture."""
    if frame not in sketches.is_light:
        sketches.is_light[frame] = _is_relit(sketches, frame) or _picture_returns(sketches, frame)
    return sketches.is_light[frame]


def _is_relit(sketches: _Sketches, frame: int) -> bool:
    """Tell whether one of the two frames of a step is the other, overexposed."""
    darker, brighter = sorted(sketches.pixels[frame - 1 : frame + 1], key=np.ndarray.mean)
    if brighter.mean() - darker.mean() < _MIN_RELIGHTING_LEVELS:
        return False
    if sketches.is_blank[frame - 1 : frame + 1].any():
        return False
    # The darker picture is given the brighter one's values, rank for rank, and so clips as it does.
    relit = np.empty(darker.size)
    relit[np.argsort(darker, axis=None)] = np.sort(brighter, axis=None)
    return np.corrcoef(relit, brighter.ravel())[0, 1] > _MIN_RELIT_CORRELATION


def _picture_returns(sketches: _Sketches, frame: int) -> bool:
    """Tell whether the step to this frame is only the beginning or the end of a flash."""
    limit = _MAX_MISMATCH_ACROSS_FLASH * sketches.mismatch(frame - 1, frame)
    nearby = sketches.within(frame, _MAX_FLASH_S)
    pairs = [(frame - 1, later) for later in range(frame + 1, nearby.stop)]
    pairs += [(earlier, frame) for earlier in range(max(nearby.start - 1, 0), frame - 1)]
    for earlier, later in pairs:
        # Any dark picture is close to a blank one, which is no sign that it came back.
        is_comparable = sketches.is_blank[earlier] == sketches.is_blank[later]
        if is_comparable and not sketches.differ(earlier, later, limit):
            return True
    return False


# Dissolves


@dataclass(frozen=True)
class _Window:
    """A run of frames that look like mixtures of the frame before them and the frame after."""

    before: int
    after: int
    edge_error: float
    detail_error: float
    explained: float  # how much of a change the mixtures account for


def _dissolves(sketches: _Sketches, known: list[Transition]) -> list[Transition]:
    """Return the dissolves that lie clear of the known transitions."""
    dissolves = []
    judged = list(known)
    windows = _Mixtures(sketches).likely_windows()
    for window in sorted(windows, key=lambda window: -window.explained):
        if any(other.touches(window.before + 1, window.after) for other in judged):
            continue
        if not sketches.differ(window.before, window.after, _MIN_DISSOLVE_MISMATCH):
            continue
        dissolve = Transition(window.before + 1, window.after, "dissolve")
        judged.append(dissolve)  # of many tries at one fast movement, some would pass by chance
        if not _is_overlay(sketches, window) and _dissolve_log_odds(sketches, window) > 0:
            dissolves.append(dissolve)
    return dissolves


def _is_overlay(sketches: _Sketches, window: _Window) -> bool:
    """Tell whether most of the picture stays as it was, as when a title appears over it."""
    ends = sketches.pixels[[window.before, window.after]]
    is_lit = ends.max(axis=(0, 3)) > _MAX_BLACK_LEVELS  # black bars stay in a true dissolve too
    is_changed = np.abs(ends[0] - ends[1]).max(axis=2) > _MIN_PIXEL_CHANGE_LEVELS
    return is_changed.sum() < _MIN_CHANGED_SHARE * is_lit.sum()


def _dissolve_log_odds(sketches: _Sketches, window: _Window) -> float:
    """Weigh whether a window is a dissolve, or a blurred movement that resembles one."""
    length_s = sketches.times_s[window.after] - sketches.times_s[window.before]
    measures = {
        "edge_error": window.edge_error,
        "detail_error": window.detail_error,
        "mismatch": sketches.mismatch(window.before, window.after),
        "palette_change": sketches.palette_change(window.before, window.after),
        "steps": min(window.after - window.before, length_s * _DISSOLVE_FRAME_RATE),
    }
    log_odds = _DISSOLVE_BIAS
    for name, weight in _DISSOLVE_WEIGHTS.items():
        log_odds += weight * math.log(abs(measures[name]) + _MEASURE_FLOOR)
    return log_odds


class _Mixtures:
    """Tests every window of frames for being a mixture of the frames at its two ends.

    All that the tests need are the dot products of the frames, and of their edges, with each other.
    """

    def __init__(self, sketches: _Sketches) -> None:
        self._times_s = sketches.times_s
        count = sketches.count
        colours = sketches.pixels.reshape(count, -1)
        colours = colours - colours.mean(axis=0)  # keeps the products small, and so exact
        self._colour_products = colours @ colours.T  # (T, T)
        grey = sketches.pixels @ np.full(3, 1 / 3, np.float32)
        across = np.diff(grey, axis=2).reshape(count, -1)
        down = np.diff(grey, axis=1).reshape(count, -1)
        self._edge_products = across @ across.T + down @ down.T  # (T, T)

    def likely_windows(self) -> Iterator[_Window]:
        """Yield the windows of any length that are near enough to mixtures."""
        for steps in range(_MIN_DISSOLVE_STEPS, len(self._times_s)):
            lengths_s = self._times_s[steps:] - self._times_s[:-steps]
            befores = np.flatnonzero(lengths_s <= MAX_DISSOLVE_S)
            if not len(befores):
                return
            yield from self._likely_among(befores[:, None] + np.arange(steps + 1))

    def _likely_among(self, frames: np.ndarray) -> Iterator[_Window]:
        """Test windows of one length, each given by its frames with both ends: (N, steps + 1)."""
        changes = _squared_distance(self._colour_products, frames[:, 0], frames[:, -1])
        frames = frames[changes > _MIN_DISSOLVE_CHANGE]
        changes = changes[changes > _MIN_DISSOLVE_CHANGE]
        colour_errors = _mixture_errors(self._colour_products, frames)
        edge_errors = _mixture_errors(self._edge_products, frames)
        detail_errors = _detail_errors(self._edge_products, frames)
        explained = changes * (1 - colour_errors) * (1 - detail_errors)
        is_likely = (colour_errors < _MAX_COLOUR_ERROR) & (detail_errors < _MAX_DETAIL_ERROR)
        for row in np.flatnonzero(is_likely):
            before, after = frames[row, [0, -1]].tolist()
            yield _Window(before, after, edge_errors[row], detail_errors[row], explained[row])


def _mixture_errors(products: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Return how far the inner frames are from mixtures, over how far apart the ends are: (N,)."""
    before, inner, after = np.split(frames, [1, -1], axis=1)
    share = np.linspace(0, 1, frames.shape[1])[1:-1]  # of the later picture in each inner frame
    change = _squared_distance(products, before, after) + 1
    errors = (1 - share) * _squared_distance(products, before, inner)
    errors += share * _squared_distance(products, inner, after)
    errors -= share * (1 - share) * change
    return errors.mean(axis=1) / change[:, 0]


def _detail_errors(products: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Return how far the inner frames' loss of detail is from that of mixtures: (N,)."""
    before, inner, after = np.split(frames, [1, -1], axis=1)
    share = np.linspace(0, 1, frames.shape[1])[1:-1]
    unmixed = (1 - share) * products[before, before] + share * products[after, after]
    lost = unmixed - products[inner, inner]
    expected = share * (1 - share) * (_squared_distance(products, before, after) + 1)
    return np.abs(lost - expected).sum(axis=1) / expected.sum(axis=1)


def _squared_distance(products: np.ndarray, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Return the squared distances between frames, from the dot products of all frames (T, T)."""
    return products[one, one] + products[other, other] - 2 * products[one, other]
