"""Turning sound into a log-mel spectrogram, with the windows and bands of VGGish."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

RATE = 16_000  # samples a second
BANDS = 64
FRAMES_A_SECOND = 100
HOP_SAMPLES = RATE // FRAMES_A_SECOND  # from the start of one frame to the start of the next

_WINDOW_SAMPLES = 400  # 25 ms
_FFT_SAMPLES = 512
_LOWEST_HZ = 125
_HIGHEST_HZ = 7500
_QUIET_MAGNITUDE = 0.01  # the scale is logarithmic above this, and nearly linear below


def log_mel(samples: np.ndarray) -> np.ndarray:
    """Return the spectrogram (frames, BANDS) of mono samples at RATE. Silence gives 0.

    There is a frame every 10 ms, and at least one.
    """
    missing_samples = max(0, _WINDOW_SAMPLES - len(samples))
    samples = np.pad(samples, (0, missing_samples))
    frames = sliding_window_view(samples, _WINDOW_SAMPLES)[::HOP_SAMPLES]  # (frames, window)
    taper = np.hanning(_WINDOW_SAMPLES).astype(np.float32)
    magnitudes = np.abs(np.fft.rfft(frames * taper, _FFT_SAMPLES))  # (frames, frequencies)
    bands = np.einsum("tf,fb->tb", magnitudes, _mel_filters())  # (frames, BANDS)
    return np.log1p(bands / _QUIET_MAGNITUDE).astype(np.float32)


def _mel_filters() -> np.ndarray:
    """Return overlapping triangles, evenly spaced in mels, as weights (frequencies, BANDS)."""
    lowest, highest = _mel(np.array([_LOWEST_HZ, _HIGHEST_HZ]))
    edges = np.linspace(lowest, highest, BANDS + 2)
    centres = edges[1:-1]
    spacing = edges[1] - edges[0]
    frequencies = _mel(np.fft.rfftfreq(_FFT_SAMPLES, 1 / RATE))
    distances = np.abs(frequencies[:, None] - centres) / spacing
    return np.maximum(1 - distances, 0).astype(np.float32)


def _mel(hertz: np.ndarray) -> np.ndarray:
    return 1127 * np.log1p(hertz / 700)
