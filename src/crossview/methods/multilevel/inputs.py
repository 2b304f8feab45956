"""A video as windows of frames, in the form that a backbone reads.

Each window also has a *second view*, which is made of other frames of the same span and is
augmented. Training learns from the two, and measures by them.

Shapes: T frames in a window, S the side of a frame, n regions along a side, W the tower's width,
D the width of its vectors.
"""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from crossview.hits import Span
from crossview.media import DECODER_VERSION
from crossview.media.files import content_id
from crossview.media.videos import Video
from crossview.methods.multilevel.config import MultiLevelConfig
from crossview.methods.multilevel.crops import augmented, cropped, draw_crop
from crossview.methods.multilevel.flow import (
    DECODE_SIDE_PX,
    FLOW_WIDTH,
    PICTURES_PER_STEP,
    window_flow,
)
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
        if self.config.reads_pixels:
            return 1  # they are too large to keep
        return super().cached_spans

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
        """Return a row for each of the window's frames.

        That is its centre (T, S, S, 3), its vector and its flow (T, D + FLOW_WIDTH), or its levels
        (T, 1 + 2n², W).
        """
        config = self.config
        if config.reads_pixels:
            return self._centre_crops(
                window_pictures(path, span, config.frames, config.decode_side)
            )

        def read() -> np.ndarray:
            pictures = window_pictures(path, span, config.frames, self.encoder.decode_side)
            return self._with_flow(self._tower_features(pictures), path, span, crop=None)

        return self._remembered(path, span, "window", read)

    def read_second_view(self, path: Path, span: Span) -> np.ndarray:
        """Return the window's second view, in the shape that `read_window` gives.

        Its augmentation depends on the footage alone, so that it can be cached as the window is.
        """
        config = self.config
        random = np.random.default_rng(int(digest(content_id(path), span), 16))
        if config.reads_pixels:
            start_s, end_s = span
            half_step_s = (end_s - start_s) / config.frames / 2
            later = (start_s + half_step_s, end_s + half_step_s)
            pictures = window_pictures(path, later, config.frames, config.decode_side)
            crop = draw_crop(random)
            return self._centre_crops([cropped(picture, crop) for picture in pictures])

        def read() -> np.ndarray:
            # The tower is slow, so it reads half as many frames, and each stands for two steps.
            pictures = window_pictures(path, span, config.frames // 2, self.encoder.decode_side)
            features = self._tower_features([augmented(picture, random) for picture in pictures])
            return self._with_flow(features.repeat(2, axis=0), path, span, draw_crop(random))

        return self._remembered(path, span, "second view", read)

    def backwards(self, window: np.ndarray) -> np.ndarray:
        """Return what a window would be if its footage were played backwards."""
        reversed_window = window[::-1].copy()
        if self.config.backbone == "two-stream":
            reversed_window[:, -FLOW_WIDTH:] *= -1
        return reversed_window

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

    def _remembered(
        self, path: Path, span: Span, name: str, read: Callable[[], np.ndarray]
    ) -> np.ndarray:
        """Return what `read` makes of a span, from the cache if the encoder keeps one."""
        encoder = self.encoder
        if not encoder.remember:
            return read()
        config = self.config
        form = (name, config.backbone, config.frames, config.depths, encoder.fingerprint)
        key = digest(content_id(path), DECODER_VERSION, span, form)
        return encoder.cache(encoder.model.image).fetch([key], lambda _: read()[None])[0]

    def _centre_crops(self, pictures: Sequence[Image.Image]) -> np.ndarray:
        size = self.config.size
        return np.array([ImageOps.fit(picture, (size, size)) for picture in pictures])

    def _tower_features(self, pictures: Sequence[Image.Image]) -> np.ndarray:
        """Return the pictures' vectors or, for the backbone "frozen", their levels."""
        encoder = self.encoder
        features = []
        for batch in batches(pictures, _FRAMES_PER_BATCH):
            pixels = np.stack([encoder.pixels(picture) for picture in batch])
            if self.config.backbone == "frozen":
                features.append(encoder.image_features(pixels, self.config.levels))
            else:
                features.append(encoder.encode_pixels(pixels))
        return np.concatenate(features)

    def _with_flow(
        self, features: np.ndarray, path: Path, span: Span, crop: np.ndarray | None
    ) -> np.ndarray:
        """Join each step's flow to the tower's features, if the backbone has a motion stream."""
        if self.config.backbone != "two-stream":
            return features
        picture_count = self.config.frames * PICTURES_PER_STEP
        pictures = window_pictures(path, span, picture_count, DECODE_SIDE_PX)
        return np.concatenate([features, window_flow(pictures, crop)], axis=1)


def window_pictures(path: Path, span: Span, count: int, short_side: int) -> list[Image.Image]:
    """Decode the frame in the middle of each of `count` equal parts of a span."""
    start_s, end_s = span
    shares = (np.arange(count) + 0.5) / count
    times_s = start_s + shares * (end_s - start_s)
    with Video(path) as video:
        return list(video.pictures_at(times_s, short_side))
