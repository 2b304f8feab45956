"""Finding the stretches of a recording that may hold speech, and packing them for a transcriber."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from crossview.media.recordings import Recording
from crossview.media.spectra import FRAMES_A_SECOND, RATE, log_mel

WINDOW_S, CUT_WITHIN_S = 30, 8  # a window ends at the quietest instant of its last seconds
VOICE_BANDS = slice(4, 44)  # from about 300 to 3,400 Hz
MIN_SWELL = 0.25  # in the logarithm of the amplitude; hiss swells by half of that
MIN_PERIODICITY = 0.45
_REACH, _MARGIN = 40, 45  # frames: to the dips around a syllable, and kept around one
_HOP = RATE // FRAMES_A_SECOND


@dataclass(frozen=True)
class Window:
    samples: np.ndarray  # its lively stretches, end to end; there may be none
    times_s: np.ndarray  # where in the recording each 10 ms of them is from
    end_s: float


def voice_windows(recording: Recording, from_s: float = 0) -> Iterator[Window]:
    """Holds one window at a time. Starting from a window's end gives the windows after it."""
    waiting, count = [], 0
    with recording.naming_errors():
        for piece in recording.sound(from_s, np.inf, RATE, "mono") if recording.has_sound else []:
            waiting.append(piece[0])
            count += piece.shape[1]
            while count >= WINDOW_S * RATE:
                samples = np.concatenate(waiting)
                loudness = _loudness(samples[: WINDOW_S * RATE])
                earliest = (WINDOW_S - CUT_WITHIN_S) * FRAMES_A_SECOND
                cut = _HOP * (
                    earliest + int(_around(loudness, 15).mean(axis=1)[earliest:].argmin())
                )
                yield (window := _packed(samples[:cut], from_s))
                waiting, count, from_s = [samples[cut:]], count - cut, window.end_s
    if count >= _HOP:
        yield _packed(np.concatenate(waiting), from_s)


def _packed(samples: np.ndarray, start_s: float) -> Window:
    """A syllable rises and falls again, unlike hiss and hum; and it has a pitch, unlike waves and wind."""
    loudness = _loudness(samples)
    near = _around(loudness, _REACH)
    swell = loudness - np.maximum(near[:, :_REACH].min(axis=1), near[:, _REACH + 1 :].min(axis=1))
    is_syllable = swell > MIN_SWELL
    is_syllable[is_syllable] = _periodicity(samples, np.flatnonzero(is_syllable)) > MIN_PERIODICITY
    is_syllable = _around(is_syllable, 1).min(axis=1)  # for longer than chance would have it
    frames = np.flatnonzero(_around(is_syllable, _MARGIN).max(axis=1)[: len(samples) // _HOP])
    kept = samples[: len(samples) // _HOP * _HOP].reshape(-1, _HOP)[frames].ravel()
    return Window(kept, start_s + frames / FRAMES_A_SECOND, start_s + len(samples) / RATE)


def _periodicity(samples: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """How well the 40 ms at each frame repeat at a voice's pitch, from 60 to 400 Hz: up to 1."""
    stretches = sliding_window_view(np.pad(samples, (0, 5 * _HOP)), 4 * _HOP)[frames * _HOP]
    # Differences, or any rumble would seem to repeat. Above 2 kHz a voice is mostly breath.
    spectra = np.abs(np.fft.rfft(np.diff(stretches), 1024))[:, : 1024 * 2000 // RATE]
    echoes = np.fft.irfft(spectra**2, 1024)
    return echoes[:, RATE // 400 : RATE // 60].max(axis=1) / (echoes[:, 0] + 1e-9)


def _loudness(samples: np.ndarray) -> np.ndarray:
    return _around(log_mel(samples)[:, VOICE_BANDS].mean(axis=1), 3).mean(axis=1)


def _around(values: np.ndarray, reach: int) -> np.ndarray:
    """(T,) → (T, 2 reach + 1)"""
    return sliding_window_view(np.pad(values, reach, mode="edge"), 2 * reach + 1)
