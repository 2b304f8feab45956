"""A clip as JSFusion's paper reads it: five frames a second, at most forty, each with features of sight and sound."""

from pathlib import Path

import numpy as np
from PIL import Image

from crossview.errors import UnreadableError
from crossview.media.recordings import Recording
from crossview.media.spectra import FRAMES_A_SECOND, RATE, log_mel
from crossview.media.videos import Video
from crossview.methods.jsfusion.config import JsFusionConfig

FPS, MAX_FRAMES, SOUND_WIDTH = 5, 40, 128
PUBLISHED_WIDTH = 2048 + SOUND_WIDTH  # precomputed features of any other width are taken whole
RAW_SIDE = 8  # with no extractor, a frame is its pixels at this size


def kept_frames(count: int) -> np.ndarray:
    return np.arange(min(count, MAX_FRAMES)) * count // min(count, MAX_FRAMES)


def read_sequence(
    config: JsFusionConfig, path: Path, start_s: float | None, end_s: float | None
) -> np.ndarray:
    """(N, F), from a video or from a .npy file with a row for each fifth of a second. No sound track is silence."""
    start_s = start_s or 0.0
    if path.suffix.lower() == ".npy":
        return _precomputed(config, path)[
            round(start_s * FPS) : None if end_s is None else round(end_s * FPS) or 1
        ]
    with Video(path) as video:
        end_s = min(end_s or np.inf, video.length_s())
        times_s = (kept_frames(max(1, round((end_s - start_s) * FPS))) + 0.5) / FPS
        pictures = list(video.pictures_at(start_s + times_s, 256 if config.frame_extractor else 32))
    features = _seen(config.frame_extractor, pictures)
    if not config.audio:
        return features
    with Recording(path) as recording:
        samples = recording.mono(start_s, end_s, RATE)
    return np.concatenate([features, _heard(config.sound_extractor, samples, times_s)], axis=1)


def _seen(extractor: str | None, pictures: list[Image.Image]) -> np.ndarray:
    if extractor is None:
        small = np.array(
            [picture.resize((RAW_SIDE, RAW_SIDE), Image.Resampling.BOX) for picture in pictures],
            np.float32,
        )
        return (
            np.abs(small - np.median(small, axis=(1, 2), keepdims=True)).reshape(len(small), -1)
            / 64
        )
    from crossview.models.transformers_models import resnet_stages

    return resnet_stages(extractor, pictures)[-1].mean(dim=(2, 3)).cpu().numpy()


def _heard(extractor: str | None, samples: np.ndarray, times_s: np.ndarray) -> np.ndarray:
    if extractor is None:
        spectra = log_mel(samples)
        return (
            spectra[(times_s * FRAMES_A_SECOND).astype(int).clip(max=len(spectra) - 1)].repeat(
                2, axis=1
            )
            / 4
        )
    from crossview.models.transformers_models import heard_features

    return heard_features(extractor, samples, times_s, SOUND_WIDTH)


def _precomputed(config: JsFusionConfig, path: Path) -> np.ndarray:
    try:
        features = np.load(path, allow_pickle=False).astype(np.float32)
    except (OSError, ValueError, EOFError, AttributeError):
        raise UnreadableError(path, "it is not an array of numbers") from None
    if features.ndim != 2 or not features.size or not np.isfinite(features).all():
        raise UnreadableError(path, "it has to hold finite numbers, a row for each frame")
    return (
        features[:, :-SOUND_WIDTH]
        if features.shape[1] == PUBLISHED_WIDTH and not config.audio
        else features
    )
