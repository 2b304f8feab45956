"""A video as windows of frames, for a clip network: as pixels, or as levels of the image tower."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from crossview.configs.networks import MultiLevelConfig
from crossview.media.files import content_id
from crossview.media.videos import Video
from crossview.models.encoder import Encoder, batches
from crossview.storage import digest

MAX_WINDOWS = 10  # of a span that is described as a whole
_SHORT_OF_WINDOW = 0.25  # the share of a window that may be left over at the end, unread


def window_spans(
    config: MultiLevelConfig, start_s: float, end_s: float, limit: int | None = MAX_WINDOWS
) -> list[tuple[float, float]]:
    """Spread evenly over the span. One that is shorter than a window is a window, with its frames closer together."""
    count = max(1, int(np.ceil((end_s - start_s) / config.window_s - _SHORT_OF_WINDOW)))
    starts = np.linspace(start_s, max(start_s, end_s - config.window_s), min(count, limit or count))
    return [(first, min(first + config.window_s, end_s)) for first in starts.tolist()]


def frame_times(span: tuple[float, float], count: int) -> np.ndarray:
    return span[0] + (np.arange(count) + 0.5) / count * (span[1] - span[0])


def spans_of(
    config: MultiLevelConfig, path: Path, start_s: float | None, end_s: float | None
) -> list[tuple[float, float]]:
    with Video(path) as video:
        length_s = video.length_s()
    return window_spans(config, min(start_s or 0.0, length_s), min(end_s or np.inf, length_s))


def window_pictures(
    path: Path, span: tuple[float, float], count: int, short_side: int
) -> list[Image.Image]:
    with Video(path) as video:
        return list(video.pictures_at(frame_times(span, count), short_side))


def read_window(
    encoder: Encoder, config: MultiLevelConfig, path: Path, span: tuple[float, float]
) -> np.ndarray:
    """The centres of its frames (T, S, S, 3), or their levels (T, 1 + 2 n², W)."""
    if config.backbone != "frozen":
        pictures = window_pictures(path, span, config.frames, config.size * 8 // 7)
        return np.array([ImageOps.fit(picture, (config.size, config.size)) for picture in pictures])

    def levels(_: object) -> np.ndarray:
        pixels = map(
            encoder.pixels, window_pictures(path, span, config.frames, encoder.decode_side)
        )
        return np.concatenate(
            [encoder.image_features(np.stack(b), config.levels) for b in batches(pixels, 32)]
        )[None]

    if not encoder.remember:
        return levels(None)[0]
    return encoder.cache(encoder.model.image, config.levels).fetch(
        [digest(content_id(path), span, config.frames)], levels
    )[0]
