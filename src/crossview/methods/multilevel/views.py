"""The examples of the `multi-level` recipe: from a video to two short views and a long one."""

import math
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np
from PIL import Image

from crossview.data.rows import Row
from crossview.errors import UnreadableError
from crossview.evaluation.row_inputs import RowInputs
from crossview.media.videos import Video
from crossview.methods.multilevel.config import MultiLevelConfig
from crossview.methods.multilevel.settings import MultiLevelSettings

CROP_AREA, CROP_SHAPES = (0.5, 1.0), (3 / 4, 4 / 3)
KEPT_BYTES, LONGEST_KEPT_S = 2 << 30, 20  # short clips are decoded once, as far as memory allows


def three_views(frames: Sequence[object] | np.ndarray) -> list[slice]:
    """The first half, the second half, and every second frame."""
    return [slice(len(frames) // 2), slice(len(frames) // 2, None), slice(None, None, 2)]


class LevelViews:
    """The levels were computed once, so a view differs only in which frames it takes."""

    def __init__(self, inputs: RowInputs) -> None:
        self._inputs = inputs

    def window(self, row: Row, random: np.random.Generator) -> np.ndarray:
        windows = self._inputs.example(row)["windows"]
        return windows[random.integers(len(windows))]

    def views(self, row: Row, random: np.random.Generator) -> np.ndarray:
        """(3, T, 1 + 2 n², W)"""
        first, second, _ = three_views(window := self.window(row, random))
        return np.stack([window[first], window[second], window[random.integers(2) :: 2]])


@dataclass(frozen=True)
class _Timing:
    length_s: float
    step_s: float  # between frames


class PixelViews:
    """Seeks to the frames that are drawn, and scales them as they are decoded."""

    def __init__(self, settings: MultiLevelSettings, config: MultiLevelConfig) -> None:
        self._settings, self._config, self._side = settings, config, config.size * 8 // 7
        self._timings: dict[Path, _Timing] = {}
        self._kept: dict[Path, list[Image.Image]] = {}
        self._kept_bytes, self._lock = 0, threading.Lock()

    def check(self, path: Path) -> None:
        """Raises UnreadableError now, and not in the middle of training."""
        with Video(path) as video:
            next(video.pictures_at([0], 16))
            self._timings[path] = _Timing(
                video.length_s(), float(1 / Fraction(video.facts.frame_rate or 25))
            )

    def window(self, row: Row, random: np.random.Generator) -> np.ndarray:
        """(T, S, S, 3), at the pace at which windows are described"""
        step_s = self._config.window_s / self._config.frames
        return self._augmented(self._frames(row, self._config.frames, step_s, random), random)

    def views(self, row: Row, random: np.random.Generator) -> np.ndarray:
        """(3, T, S, S, 3)"""
        step_s = self._timings[row.media].step_s * random.integers(1, self._settings.max_stride + 1)
        frames = self._frames(row, 2 * self._config.frames, step_s, random)
        return np.stack([self._augmented(frames[view], random) for view in three_views(frames)])

    def _frames(
        self, row: Row, count: int, step_s: float, random: np.random.Generator
    ) -> list[Image.Image]:
        """In a clip that is too short, they lie closer together and may repeat."""
        timing, first_s = self._timings[row.media], row.start or 0.0
        length_s = max(min(row.end or math.inf, timing.length_s) - first_s, timing.step_s)
        step_s = min(step_s, length_s / count)
        times_s = (
            first_s
            + random.uniform(0, max(0, length_s - count * step_s))
            + step_s * (np.arange(count) + 0.5)
        )
        numbers = (times_s / timing.step_s).astype(int)
        if (
            row.media not in self._kept
            and timing.length_s <= LONGEST_KEPT_S
            and self._kept_bytes < KEPT_BYTES
        ):
            every = self._decode(row.media, range(math.ceil(timing.length_s / timing.step_s)))
            with self._lock:
                self._kept[row.media] = every
                self._kept_bytes += 4 * len(every) * every[0].width * every[0].height
        if kept := self._kept.get(row.media):
            return [kept[number] for number in numbers.clip(max=len(kept) - 1)]
        return self._decode(row.media, numbers)

    def _decode(self, path: Path, numbers: Iterable[int]) -> list[Image.Image]:
        with Video(path) as video:
            pictures = list(
                video.pictures_at(
                    ((n + 0.5) * self._timings[path].step_s for n in numbers), self._side
                )
            )
        if not pictures:
            raise UnreadableError(path, "it has no frames")
        return pictures

    def _augmented(self, frames: Sequence[Image.Image], random: np.random.Generator) -> np.ndarray:
        """One crop and one flip for all of them."""
        area, shape = random.uniform(*CROP_AREA), math.exp(random.uniform(*np.log(CROP_SHAPES)))
        across, down = min(1, math.sqrt(area * shape)), min(1, math.sqrt(area / shape))
        left, top = random.uniform(0, 1 - across), random.uniform(0, 1 - down)
        size, shares = (
            (self._config.size,) * 2,
            np.array([left, top, left + across, top + down]).clip(0, 1),
        )
        clip = np.array(
            [
                f.resize(size, Image.Resampling.BILINEAR, tuple(shares * (f.size * 2)))
                for f in frames
            ]
        )
        return clip[:, :, ::-1] if self._settings.flip and random.random() < 0.5 else clip
