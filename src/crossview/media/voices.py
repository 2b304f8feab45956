"""Finding the stretches of a recording that may hold speech, and packing them for a transcriber.

A *frame* here is 10 ms of sound.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from crossview.media.recordings import Recording
from crossview.media.spectra import FRAMES_A_SECOND, HOP_SAMPLES, RATE, log_mel

_WINDOW_S = 30
_WINDOW_SAMPLES = _WINDOW_S * RATE
_END_WITHIN_S = 8  # a window ends at the quietest instant of these last seconds
_PAUSE_REACH_FRAMES = 15  # to each side of that instant, over which loudness is averaged

_VOICE_BANDS = slice(4, 44)  # from about 300 to 3,400 Hz
_SMOOTHING_REACH_FRAMES = 3
_DIP_REACH_FRAMES = 40  # from a syllable to the dips in loudness on either side of it
_MARGIN_FRAMES = 45  # what is kept on either side of a syllable
_MIN_SWELL = 0.25  # in the logarithm of the amplitude; hiss swells by half of that

_MIN_PERIODICITY = 0.45
_LOWEST_PITCH_HZ = 60
_HIGHEST_PITCH_HZ = 400
_BREATH_HZ = 2000  # above this, a voice is mostly breath
_PITCH_STRETCH_SAMPLES = 4 * HOP_SAMPLES
_PITCH_FFT_SAMPLES = 1024


@dataclass(frozen=True)
class SpeechWindow:
    """What may be speech in up to 30 seconds of a recording."""

    samples: np.ndarray  # those stretches, end to end; there may be none
    times_s: np.ndarray  # (frames,): where in the recording each frame of them is from
    end_s: float


def voice_windows(recording: Recording, from_s: float = 0) -> Iterator[SpeechWindow]:
    """Yield the recording's windows in order, holding only one at a time.

    To resume, pass the end of a window as `from_s`: that gives the windows after it.
    """
    start_s = from_s
    waiting_pieces = []
    waiting_samples = 0
    with recording.naming_errors():
        if not recording.has_sound:
            return
        for piece in recording.sound(from_s, np.inf, RATE, "mono"):
            waiting_pieces.append(piece[0])
            waiting_samples += piece.shape[1]
            while waiting_samples >= _WINDOW_SAMPLES:
                samples = np.concatenate(waiting_pieces)
                end = _quietest_end(samples[:_WINDOW_SAMPLES])
                window = _pack_speech(samples[:end], start_s)
                yield window
                waiting_pieces = [samples[end:]]
                waiting_samples -= end
                start_s = window.end_s

    if waiting_samples >= HOP_SAMPLES:
        yield _pack_speech(np.concatenate(waiting_pieces), start_s)


def _quietest_end(samples: np.ndarray) -> int:
    """Return the sample at which to end a full window, so that it is unlikely to split a word."""
    loudness = _neighbours(_loudness(samples), _PAUSE_REACH_FRAMES).mean(axis=1)
    earliest_frame = (_WINDOW_S - _END_WITHIN_S) * FRAMES_A_SECOND
    quietest_frame = earliest_frame + int(loudness[earliest_frame:].argmin())
    return quietest_frame * HOP_SAMPLES


def _pack_speech(samples: np.ndarray, start_s: float) -> SpeechWindow:
    """Keep only the frames that lie near a syllable."""
    frame_count = len(samples) // HOP_SAMPLES
    is_near_syllable = _neighbours(_find_syllables(samples), _MARGIN_FRAMES).max(axis=1)
    kept_frames = np.flatnonzero(is_near_syllable[:frame_count])
    samples_by_frame = samples[: frame_count * HOP_SAMPLES].reshape(-1, HOP_SAMPLES)
    return SpeechWindow(
        samples=samples_by_frame[kept_frames].ravel(),
        times_s=start_s + kept_frames / FRAMES_A_SECOND,
        end_s=start_s + len(samples) / RATE,
    )


def _find_syllables(samples: np.ndarray) -> np.ndarray:
    """Tell for each frame whether it is part of a syllable: (frames,)."""
    # A syllable rises and falls again, unlike hiss and hum.
    swell = _swell(samples)
    swelling_frames = np.flatnonzero(swell > _MIN_SWELL)
    # It has a pitch, unlike waves and wind.
    is_syllable = np.zeros(len(swell), bool)
    is_syllable[swelling_frames] = _periodicity(samples, swelling_frames) > _MIN_PERIODICITY
    # And it lasts three frames, which is longer than chance would have it.
    return _neighbours(is_syllable, 1).min(axis=1)


def _swell(samples: np.ndarray) -> np.ndarray:
    """Return how far each frame rises above both the dip before it and the dip after: (frames,)."""
    loudness = _loudness(samples)
    nearby = _neighbours(loudness, _DIP_REACH_FRAMES)
    dip_before = nearby[:, :_DIP_REACH_FRAMES].min(axis=1)
    dip_after = nearby[:, _DIP_REACH_FRAMES + 1 :].min(axis=1)
    return loudness - np.maximum(dip_before, dip_after)


def _periodicity(samples: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Return how well the 40 ms from each of these frames repeat at a voice's pitch, up to 1."""
    padded = np.pad(samples, (0, _PITCH_STRETCH_SAMPLES + HOP_SAMPLES))
    stretches = sliding_window_view(padded, _PITCH_STRETCH_SAMPLES)[frames * HOP_SAMPLES]
    differences = np.diff(stretches)  # or any rumble would seem to repeat

    spectra = np.abs(np.fft.rfft(differences, _PITCH_FFT_SAMPLES))  # (frames, frequencies)
    voiced_bins = _PITCH_FFT_SAMPLES * _BREATH_HZ // RATE
    power = spectra[:, :voiced_bins] ** 2
    autocorrelation = np.fft.irfft(power, _PITCH_FFT_SAMPLES)  # (frames, lags in samples)

    shortest_period = RATE // _HIGHEST_PITCH_HZ
    longest_period = RATE // _LOWEST_PITCH_HZ
    strongest_repeat = autocorrelation[:, shortest_period:longest_period].max(axis=1)
    energy = autocorrelation[:, 0]
    return strongest_repeat / (energy + 1e-9)


def _loudness(samples: np.ndarray) -> np.ndarray:
    """Return the smoothed loudness of each frame in the bands of a voice: (frames,)."""
    loudness = log_mel(samples)[:, _VOICE_BANDS].mean(axis=1)
    return _neighbours(loudness, _SMOOTHING_REACH_FRAMES).mean(axis=1)


def _neighbours(values: np.ndarray, reach: int) -> np.ndarray:
    """Return each value amid its neighbours on both sides: (frames,) → (frames, 2 reach + 1)."""
    padded = np.pad(values, reach, mode="edge")
    return sliding_window_view(padded, 2 * reach + 1)
