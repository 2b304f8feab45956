"""The examples of the `multi-level` recipe: from a video to two short views and a long one.

Of a run of 2T frames, the short views are the first half and the second half, and the long view is
every second frame. Fine-tuning takes a single window instead.

Shapes: T frames in a view, S the side of a frame, F the numbers in a step of two streams.
"""

import functools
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
from crossview.media.videos import Video
from crossview.methods.multilevel.config import MultiLevelConfig
from crossview.methods.multilevel.crops import FLIP_CHANCE, draw_crop
from crossview.methods.multilevel.inputs import MultiLevelInputs
from crossview.methods.multilevel.settings import MultiLevelSettings

AUGMENTED_STEP_CHANCE = 1 / 3  # the second view has a third of the frames that a tower encodes

# Short videos are decoded once and kept, as far as memory allows.
_LONGEST_KEPT_S = 20
_MAX_KEPT_BYTES = 2 * 1024**3
_BYTES_PER_PIXEL = 4  # as Pillow stores RGB

_ASSUMED_FPS = 25  # of a video that states no rate
_CHECK_SHORT_SIDE_PX = 16


class TowerViews:
    """Views of what an image tower has made of the frames.

    A tower is too slow to read new crops at every step. So each window and its augmented second
    view are encoded once, and the views are mixtures of the two.
    """

    def __init__(self, inputs: MultiLevelInputs) -> None:
        self._inputs = inputs
        self.pairs = functools.lru_cache(inputs.cached_spans)(self._read_pairs)

    def check(self, row: Row) -> None:
        """Encode the row's windows, or raise UnreadableError now and not in training."""
        self.pairs(row)

    def window(self, row: Row, random: np.random.Generator) -> np.ndarray:
        """Return one of the row's windows (2T, …) at random, with some of its steps augmented."""
        return _mixed(self._draw_pair(row, random), random)

    def example(self, row: Row, random: np.random.Generator) -> dict[str, np.ndarray]:
        """Return the three "views" (3, T, F) of one of the row's windows, and two "excerpts".

        One excerpt is of the window and one of its second view. One lacks the first quarter of the
        steps and the other the last, as two takes of a movement seldom begin at the same moment.
        """
        pair = self._draw_pair(row, random)
        first, second = np.split(_mixed(pair, random), 2)
        even_or_odd = random.integers(2)
        long = _mixed(pair, random)[even_or_odd::2]

        early, late = random.permutation(pair)
        quarter = len(early) // 4
        return {
            "views": np.stack([first, second, long]),
            "excerpts": np.stack([early[:-quarter], late[quarter:]]),
        }

    def _read_pairs(self, row: Row) -> np.ndarray:
        """Return each of the row's windows with its second view: (windows, 2, 2T, …)."""
        pairs = []
        for span in self._inputs.sampled_spans(row.media, row.start, row.end):
            window = self._inputs.read_window(row.media, span)
            second_view = self._inputs.read_second_view(row.media, span)
            pairs.append([window, second_view])
        return np.array(pairs)

    def _draw_pair(self, row: Row, random: np.random.Generator) -> np.ndarray:
        pairs = self.pairs(row)
        return pairs[random.integers(len(pairs))]


def _mixed(pair: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Return a window in which some steps, drawn at random, are those of its second view."""
    window, second_view = pair
    is_augmented = random.random(len(window)) < AUGMENTED_STEP_CHANCE
    mixed = window.copy()
    mixed[is_augmented] = second_view[is_augmented]
    return mixed


@dataclass(frozen=True)
class _VideoTiming:
    """How long a video is, and how far apart its frames are."""

    length_s: float
    frame_interval_s: float


class PixelViews:
    """Views of a video's pixels. It seeks to the frames that are drawn, and decodes them small.

    Call `check` on each video first. After that, several threads may draw from it at once.
    """

    def __init__(self, settings: MultiLevelSettings, config: MultiLevelConfig) -> None:
        self._settings = settings
        self._config = config
        self._timings: dict[Path, _VideoTiming] = {}
        self._kept_frames: dict[Path, list[Image.Image]] = {}
        self._kept_bytes = 0
        self._lock = threading.Lock()

    def check(self, row: Row) -> None:
        """Note a video's timing, or raise UnreadableError now and not in the middle of training."""
        with Video(row.media) as video:
            next(video.pictures_at([0], _CHECK_SHORT_SIDE_PX))
            length_s = video.length_s()
            fps = Fraction(video.facts.frame_rate or _ASSUMED_FPS)
        self._timings[row.media] = _VideoTiming(length_s, frame_interval_s=float(1 / fps))

    def window(self, row: Row, random: np.random.Generator) -> np.ndarray:
        """Return one clip (T, S, S, 3), at the pace at which windows are described."""
        step_s = self._config.window_s / self._config.frames
        frames = self._draw_frames(row, self._config.frames, step_s, random)
        return self._crop_and_flip(frames, random)

    def example(self, row: Row, random: np.random.Generator) -> dict[str, np.ndarray]:
        """Return the three "views" (3, T, S, S, 3) of a run of frames, each with its own crop."""
        stride = random.integers(1, self._settings.max_stride + 1)
        step_s = self._timings[row.media].frame_interval_s * stride
        view_length = self._config.frames
        frames = self._draw_frames(row, 2 * view_length, step_s, random)
        first = self._crop_and_flip(frames[:view_length], random)
        second = self._crop_and_flip(frames[view_length:], random)
        long = self._crop_and_flip(frames[::2], random)
        return {"views": np.stack([first, second, long])}

    def _draw_frames(
        self, row: Row, count: int, step_s: float, random: np.random.Generator
    ) -> list[Image.Image]:
        """Return `count` frames that lie `step_s` apart, from a random start in the row's span.

        In a span that is too short for that, they lie closer together and may repeat.
        """
        timing = self._timings[row.media]
        start_s = row.start or 0.0
        end_s = min(row.end or math.inf, timing.length_s)
        span_s = max(end_s - start_s, timing.frame_interval_s)
        step_s = min(step_s, span_s / count)

        spare_s = max(0, span_s - count * step_s)
        first_s = start_s + random.uniform(0, spare_s)
        times_s = first_s + step_s * (np.arange(count) + 0.5)
        frame_numbers = (times_s / timing.frame_interval_s).astype(int)
        return self._frames_by_number(row.media, frame_numbers)

    def _frames_by_number(self, path: Path, frame_numbers: np.ndarray) -> list[Image.Image]:
        if path not in self._kept_frames:
            self._keep_if_short(path)
        kept = self._kept_frames.get(path)
        if kept is None:
            return self._decode(path, frame_numbers)
        return [kept[number] for number in frame_numbers.clip(max=len(kept) - 1)]

    def _keep_if_short(self, path: Path) -> None:
        """Decode and keep all of a short video's frames, unless the memory for that is used up."""
        timing = self._timings[path]
        if timing.length_s > _LONGEST_KEPT_S or self._kept_bytes >= _MAX_KEPT_BYTES:
            return
        frame_count = math.ceil(timing.length_s / timing.frame_interval_s)
        frames = self._decode(path, range(frame_count))
        width, height = frames[0].size
        with self._lock:
            self._kept_frames[path] = frames
            self._kept_bytes += len(frames) * width * height * _BYTES_PER_PIXEL

    def _decode(self, path: Path, frame_numbers: Iterable[int]) -> list[Image.Image]:
        interval_s = self._timings[path].frame_interval_s
        times_s = ((number + 0.5) * interval_s for number in frame_numbers)
        with Video(path) as video:
            pictures = list(video.pictures_at(times_s, self._config.decode_side))
        if not pictures:
            raise UnreadableError(path, "it has no frames")
        return pictures

    def _crop_and_flip(
        self, frames: Sequence[Image.Image], random: np.random.Generator
    ) -> np.ndarray:
        """Return the frames as a clip (T, S, S, 3), with one crop and one flip for all of them."""
        crop_shares = draw_crop(random)
        size = (self._config.size, self._config.size)
        crops = []
        for frame in frames:
            box = crop_shares * (frame.width, frame.height, frame.width, frame.height)
            crops.append(frame.resize(size, Image.Resampling.BILINEAR, tuple(box)))
        clip = np.array(crops)
        if self._settings.flip and random.random() < FLIP_CHANCE:
            return clip[:, :, ::-1]
        return clip
