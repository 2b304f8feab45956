"""A video as windows of frames: as pixels, or as levels of the image tower.

Shapes: T frames in a window, S the side of a frame, n regions along a side, W the tower's width.
"""

import math
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from crossview.hits import Span
from crossview.media.files import content_id
from crossview.media.videos import Video
from crossview.methods.multilevel.config import MultiLevelConfig
from crossview.models.encoder import batches
from crossview.models.inputs import WindowInputs
from crossview.storage import digest

MAX_WINDOWS = 10  # of a span that is described as a whole
_UNREAD_SHARE = 0.25  # of a window: so much may be left over at the end without adding a window
_FRAMES_PER_BATCH = 32


class MultiLevelInputs(WindowInputs):
    """The windows that a clip network reads."""

    config: MultiLevelConfig

    @property
    def cached_spans(self) -> int:
        """How many videos' windows are kept in memory."""
        if self.config.backbone == "frozen":
            return super().cached_spans
        return 1  # pixels are too large to keep

    def all_spans(self, length_s: float) -> list[Span]:
        """Return the windows that cover a whole video."""
        return self._spread(self._window_count(length_s), 0.0, length_s)

    def sampled_spans(self, path: Path, start_s: float | None, end_s: float | None) -> list[Span]:
        """Return up to MAX_WINDOWS windows, spread evenly over a span of a video."""
        with Video(path) as video:
            length_s = video.length_s()
        start_s = min(start_s or 0.0, length_s)
        end_s = min(end_s or np.inf, length_s)
        count = min(self._window_count(end_s - start_s), MAX_WINDOWS)
        return self._spread(count, start_s, end_s)

    def read_window(self, path: Path, span: Span) -> np.ndarray:
        """Return the centres of the window's frames (T, S, S, 3), or levels (T, 1 + 2n², W)."""
        if self.config.backbone != "frozen":
            return self._centre_crops(path, span)
        if not self.encoder.remember:
            return self._levels(path, span)
        cache = self.encoder.cache(self.encoder.model.image, self.config.levels)
        key = digest(content_id(path), span, self.config.frames)
        return cache.fetch([key], lambda _: self._levels(path, span)[None])[0]

    def _window_count(self, length_s: float) -> int:
        return max(1, math.ceil(length_s / self.config.window_s - _UNREAD_SHARE))

    def _spread(self, count: int, start_s: float, end_s: float) -> list[Span]:
        """Spread windows evenly over a span.

        A span that is shorter than a window is one window, with its frames closer together.
        """
        window_s = self.config.window_s
        last_start_s = max(start_s, end_s - window_s)
        starts_s = np.linspace(start_s, last_start_s, count).tolist()
        return [(first_s, min(first_s + window_s, end_s)) for first_s in starts_s]

    def _centre_crops(self, path: Path, span: Span) -> np.ndarray:
        size = self.config.size
        pictures = window_pictures(path, span, self.config.frames, self.config.decode_side)
        return np.array([ImageOps.fit(picture, (size, size)) for picture in pictures])

    def _levels(self, path: Path, span: Span) -> np.ndarray:
        encoder = self.encoder
        pictures = window_pictures(path, span, self.config.frames, encoder.decode_side)
        levels = []
        for batch in batches(pictures, _FRAMES_PER_BATCH):
            pixels = np.stack([encoder.pixels(picture) for picture in batch])
            levels.append(encoder.image_features(pixels, self.config.levels))
        return np.concatenate(levels)


def window_pictures(path: Path, span: Span, count: int, short_side: int) -> list[Image.Image]:
    """Decode the frame in the middle of each of `count` equal parts of a span."""
    start_s, end_s = span
    shares = (np.arange(count) + 0.5) / count
    times_s = start_s + shares * (end_s - start_s)
    with Video(path) as video:
        return list(video.pictures_at(times_s, short_side))
