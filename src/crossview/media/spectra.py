"""Sound as log-mel spectra, with VGGish's windows and bands."""

import numpy as np

RATE = 16_000
BANDS, FRAMES_A_SECOND = 64, 100
_WINDOW, _FFT = 400, 512  # samples; the window is 25 ms


def _mel(hertz: np.ndarray) -> np.ndarray:
    return 1127 * np.log1p(hertz / 700)


def _filters() -> np.ndarray:
    """Overlapping triangles from 125 to 7,500 Hz → (frequencies, BANDS)."""
    low, high = _mel(np.array([125, 7500]))
    edges = np.linspace(low, high, BANDS + 2)
    distances = np.abs(_mel(np.fft.rfftfreq(_FFT, 1 / RATE))[:, None] - edges[1:-1]) / (
        edges[1] - edges[0]
    )
    return np.maximum(1 - distances, 0).astype(np.float32)


def log_mel(samples: np.ndarray) -> np.ndarray:
    """Mono samples (n,) at RATE → (T, BANDS), a frame each 10 ms and at least one. Silence is 0."""
    samples = np.pad(samples, (0, max(0, _WINDOW - len(samples))))
    frames = np.lib.stride_tricks.sliding_window_view(samples, _WINDOW)[:: RATE // FRAMES_A_SECOND]
    magnitudes = np.abs(np.fft.rfft(frames * np.hanning(_WINDOW).astype(np.float32), _FFT))
    return np.log1p(np.einsum("tf,fb->tb", magnitudes, _filters()) / 0.01).astype(np.float32)
