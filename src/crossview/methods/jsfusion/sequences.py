"""A clip as JSFusion's paper reads it: five frames a second, and at most forty of them.

Each frame is a row of features: those of what is seen, and then those of what is heard.

Shapes: N frames, F features of a frame.
"""

import contextlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image

from crossview.errors import UnreadableError
from crossview.media.recordings import Recording
from crossview.media.spectra import BANDS, FRAMES_A_SECOND, RATE, log_mel
from crossview.media.videos import Video
from crossview.methods.jsfusion.config import JsFusionConfig

FPS = 5
MAX_FRAMES = 40
SOUND_WIDTH = 128
PUBLISHED_WIDTH = 2048 + SOUND_WIDTH  # ResNet-152's features, and then VGGish's

_RESNET_SHORT_SIDE_PX = 256

# With no extractor, a frame stands for itself by a few pixels, and its sound by its spectrum.
_RAW_SHORT_SIDE_PX = 32  # as it is decoded
_RAW_SIDE_PX = 8  # as it is read
_RAW_PIXEL_SCALE = 64
_RAW_SPECTRUM_SCALE = 4


def kept_frames(count: int) -> np.ndarray:
    """Return the numbers of the frames that are read of `count`: all, or floor(i count / 40)."""
    kept_count = min(count, MAX_FRAMES)
    return np.arange(kept_count) * count // kept_count


def read_sequence(
    config: JsFusionConfig, path: Path, start_s: float | None, end_s: float | None
) -> np.ndarray:
    """Return the features (N, F) of a span of a video, or of a .npy file of precomputed ones.

    None stands for either end of the file. A video without a sound track counts as silent.
    """
    start_s = start_s or 0.0
    if path.suffix.lower() == ".npy":
        features = _load_precomputed(path, config.audio)
        return features[_rows_during(start_s, end_s)]
    return _extract(config, path, start_s, end_s)


def has_any_sound(paths: Iterable[Path]) -> bool:
    """Tell whether any of these videos has a sound track."""
    for path in set(paths):
        with contextlib.suppress(UnreadableError), Recording(path) as recording:
            if recording.has_sound:
                return True
    return False


def read_spectra(path: Path, start_s: float, end_s: float) -> np.ndarray:
    """Return the mean log-mel spectrum (seconds, BANDS) of each second of a span of a video."""
    with Recording(path) as recording:
        spectra = log_mel(recording.mono(start_s, end_s, RATE))
    seconds = np.array_split(spectra, max(1, round(len(spectra) / FRAMES_A_SECOND)))
    return np.stack([second.mean(axis=0) for second in seconds]) / _RAW_SPECTRUM_SCALE


def _extract(config: JsFusionConfig, path: Path, start_s: float, end_s: float | None) -> np.ndarray:
    """Decode the kept frames of a span of a video, and return their features (N, F)."""
    short_side = _RESNET_SHORT_SIDE_PX if config.frame_extractor else _RAW_SHORT_SIDE_PX
    with Video(path) as video:
        end_s = min(end_s or np.inf, video.length_s())
        frame_count = max(1, round((end_s - start_s) * FPS))
        offsets_s = (kept_frames(frame_count) + 0.5) / FPS  # from the start of the span
        pictures = list(video.pictures_at(start_s + offsets_s, short_side))
    seen = _picture_features(config.frame_extractor, pictures)
    if not config.audio:
        return seen

    with Recording(path) as recording:
        samples = recording.mono(start_s, end_s, RATE)
    heard = _sound_features(config.sound_extractor, samples, offsets_s)
    return np.concatenate([seen, heard], axis=1)


def _picture_features(extractor: str | None, pictures: list[Image.Image]) -> np.ndarray:
    """Return a row for each picture: a ResNet's last stage averaged over space, its pool5."""
    if extractor is None:
        return _raw_pixels(pictures)
    from crossview.models.transformers_models import resnet_stages

    last_stage = resnet_stages(extractor, pictures)[-1]  # (N, channels, height, width)
    return last_stage.mean(dim=(2, 3)).cpu().numpy()


def _raw_pixels(pictures: list[Image.Image]) -> np.ndarray:
    """Return how far each pixel of a thumbnail is from its median colour: (N, 8 × 8 × 3)."""
    size = (_RAW_SIDE_PX, _RAW_SIDE_PX)
    thumbnails = [picture.resize(size, Image.Resampling.BOX) for picture in pictures]
    pixels = np.array(thumbnails, np.float32)  # (N, 8, 8, 3)
    backgrounds = np.median(pixels, axis=(1, 2), keepdims=True)
    distances = np.abs(pixels - backgrounds)
    return distances.reshape(len(pictures), -1) / _RAW_PIXEL_SCALE


def _sound_features(extractor: str | None, samples: np.ndarray, times_s: np.ndarray) -> np.ndarray:
    """Return the features (N, SOUND_WIDTH) of the sound at each of these times in the samples."""
    if extractor is None:
        return _raw_spectra(samples, times_s)
    from crossview.models.transformers_models import heard_features

    return heard_features(extractor, samples, times_s, SOUND_WIDTH)


def _raw_spectra(samples: np.ndarray, times_s: np.ndarray) -> np.ndarray:
    """Return the log-mel spectrum at each time, with its bands repeated to fill SOUND_WIDTH."""
    spectra = log_mel(samples)
    rows = (times_s * FRAMES_A_SECOND).astype(int)
    at_times = spectra[rows.clip(max=len(spectra) - 1)]  # (N, BANDS)
    return at_times.repeat(SOUND_WIDTH // BANDS, axis=1) / _RAW_SPECTRUM_SCALE


def _load_precomputed(path: Path, with_sound: bool) -> np.ndarray:
    """Return the features in a .npy file, which has a row for each fifth of a second.

    Only in features of the published width is it known which are the sound's. Those of any other
    width are taken whole.
    """
    try:
        features = np.load(path, allow_pickle=False).astype(np.float32)
    except (OSError, ValueError, EOFError, AttributeError):
        raise UnreadableError(path, "it is not an array of numbers") from None
    is_table = features.ndim == 2 and features.size > 0
    if not is_table or not np.isfinite(features).all():
        raise UnreadableError(path, "it has to hold finite numbers, a row for each frame")
    if features.shape[1] == PUBLISHED_WIDTH and not with_sound:
        return features[:, :-SOUND_WIDTH]
    return features


def _rows_during(start_s: float, end_s: float | None) -> slice:
    """Return the rows of precomputed features that lie in a span."""
    first_row = round(start_s * FPS)
    if end_s is None:
        return slice(first_row, None)
    end_row = round(end_s * FPS) or 1  # a span that ends within the first row still has it
    return slice(first_row, end_row)
