"""The sound of a clip, as the fusion network reads it beside the towers' words and frames."""

from pathlib import Path

import numpy as np

from crossview.configs import NetworkConfig
from crossview.media.recordings import Recording
from crossview.media.spectra import BANDS, RATE, log_mel
from crossview.models.inputs import Inputs, noise

SPECTRA_PER_STEP = 10  # these are averaged into one row of the input
LONGEST_SOUND_S = 30  # of a longer span, only the beginning is heard


class FusionInputs(Inputs):
    """The towers' inputs, and "sound"."""

    def read_file(
        self, name: str, path: Path, start_s: float | None, end_s: float | None
    ) -> np.ndarray:
        """Return the span's log-mel spectra (steps, BANDS). A file without sound is silent."""
        start_s = start_s or 0.0
        end_s = min(end_s or np.inf, start_s + LONGEST_SOUND_S)
        with Recording(path) as recording:
            spectra = log_mel(recording.mono(start_s, end_s, RATE))

        step_starts = np.arange(0, len(spectra), SPECTRA_PER_STEP)
        step_lengths = np.diff([*step_starts, len(spectra)])  # the last may be short
        means = np.add.reduceat(spectra, step_starts) / step_lengths[:, None]
        return means.astype(np.float32)

    @classmethod
    def stand_in(cls, name: str, config: NetworkConfig, length: int) -> np.ndarray:
        """Return noise in the shape of an input that has `length` rows."""
        if name == "sound":
            return noise(length, BANDS)
        return super().stand_in(name, config, length)
