"""What a network reads of a text or of a file, as its configuration asks."""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crossview.architecture import FinalTokens, NetworkConfig
from crossview.media.recordings import Recording
from crossview.media.spectra import BANDS, RATE, log_mel
from crossview.models.encoder import Encoder, unit

FROM_FILE = ("sound",)  # inputs that an index does not hold

SOUND_STEP, LONGEST_SOUND_S = 10, 30  # frames of the spectrum that are averaged; and how much of a span is heard
_SPANS_KEPT = 4096


@dataclass(frozen=True)
class Candidate:
    """A photo, or a span of a video."""

    pictures: np.ndarray | None  # the photo's final tokens (R, W), or the span's frame vectors (T, D)
    path: Path
    start_s: float | None = None
    end_s: float | None = None


class Inputs:
    def __init__(self, encoder: Encoder, config: NetworkConfig) -> None:
        self.encoder, self.config = encoder, config
        self._from_file = functools.lru_cache(_SPANS_KEPT)(self._read)

    def words(self, text: str, vector: np.ndarray | None = None) -> np.ndarray:
        """(N, F). vector is the text's, if it is at hand."""
        encoder, config, part = self.encoder, self.config, self.encoder.model.text
        if config.form == "states":
            ids = encoder.tokenizer.ids(text, config.max_words)
            embedded = part.weights["tokens"].read(np.pad(ids, (0, part.config.length - len(ids))))
            return encoder.runtime(part, FinalTokens())(embedded[None], np.array([len(ids) - 1]))[0, : len(ids)]
        vector = encoder.encode_text([text])[0] if vector is None else vector
        embedded = part.weights["tokens"].read(encoder.tokenizer.ids(text, config.max_words - 1))
        words = np.zeros((1 + len(embedded), config.word_width), np.float32)  # as wide as the wider of the two
        words[0, : len(vector)], words[1:, : embedded.shape[1]] = vector, embedded
        return words

    def media(self, candidate: Candidate) -> dict[str, np.ndarray]:
        """All else that it reads of one file, each (N, F). May raise UnreadableError."""
        found = {}
        for name in self.config.reads:
            if name in FROM_FILE:
                found[name] = self._from_file(name, candidate.path, candidate.start_s, candidate.end_s)
            elif name in ("regions", "frames") and candidate.pictures is not None:
                pictures = candidate.pictures.astype(np.float32)
                is_raw = name == "regions" and self.config.form == "vectors"
                found[name] = unit(self.encoder.model.image.project(pictures)) if is_raw else pictures
        return found

    def _read(self, name: str, path: Path, start_s: float | None, end_s: float | None) -> np.ndarray:
        """A file without sound is silent."""
        start_s = start_s or 0.0
        with Recording(path) as recording:
            spectra = log_mel(recording.mono(start_s, min(end_s or np.inf, start_s + LONGEST_SOUND_S), RATE))
        steps = np.arange(0, len(spectra), SOUND_STEP)
        return (np.add.reduceat(spectra, steps) / np.diff([*steps, len(spectra)])[:, None]).astype(np.float32)


def stand_in(name: str, config: NetworkConfig, length: int) -> np.ndarray:
    """Noise in the shape of an input, to trace a network with."""
    width = {"words": config.word_width, "sound": BANDS}.get(name, config.picture_width)
    return np.random.default_rng(length).standard_normal((length, width), np.float32)
