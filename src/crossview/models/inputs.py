"""What a network reads of a text or of a file, as its configuration asks."""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crossview.configs import FinalTokens, NetworkConfig
from crossview.configs.networks import BLANK_ID, JsFusionConfig, MultiLevelConfig
from crossview.data.questions import BLANK, BLANK_MARK
from crossview.errors import UnreadableError, UsageError
from crossview.media.files import content_id
from crossview.media.recordings import Recording
from crossview.media.spectra import BANDS, RATE, log_mel
from crossview.methods.jsfusion.sequences import kept_frames, read_sequence
from crossview.methods.multilevel.inputs import read_window, spans_of
from crossview.models.cache import FeatureCache
from crossview.models.encoder import Encoder, unit
from crossview.models.text import clean_text
from crossview.storage import digest

FROM_FILE = ("sound", "sequence", "windows")  # inputs that an index does not hold

SOUND_STEP, LONGEST_SOUND_S = (
    10,
    30,
)  # frames of the spectrum that are averaged; and how much of a span is heard
_SPANS_KEPT = 4096


@dataclass(frozen=True)
class Candidate:
    """A photo, or a span of a video."""

    pictures: (
        np.ndarray | None
    )  # the photo's final tokens (R, W), or the span's frame vectors (T, D)
    path: Path
    start_s: float | None = None
    end_s: float | None = None
    times_s: np.ndarray | None = None  # of the frames


def plain_words(text: str) -> list[str]:
    return clean_text(text).split()


class Inputs:
    def __init__(self, encoder: Encoder, config: NetworkConfig) -> None:
        self.encoder, self.config = encoder, config
        is_large = isinstance(config, MultiLevelConfig) and config.backbone != "frozen"
        self._from_file = functools.lru_cache(1 if is_large else _SPANS_KEPT)(self._read)
        self._ids = {word: id for id, word in enumerate(config.vocabulary)}
        self._width = config.picture_width  # 0 in training, until the first file tells it
        self.has_blanks = isinstance(config, JsFusionConfig) and config.task == "fill-in-the-blank"
        self.needs_vector = (
            "words" in config.reads and config.form == "vectors" and not self.has_blanks
        )

    def words(self, text: str, vector: np.ndarray | None = None) -> np.ndarray:
        """(N, F), or ids (N,) in a vocabulary of its own. vector is the text's, if it is at hand."""
        if self.has_blanks:
            return self._around_blank(text)
        if self.config.form == "own":
            return (
                self._plain(text)[: self.config.max_words]
                if self.knows(text)
                else np.zeros(1, np.int64)
            )
        encoder, config, part = self.encoder, self.config, self.encoder.model.text
        if config.form == "states":
            ids = encoder.tokenizer.ids(text, config.max_words)
            embedded = part.weights["tokens"].read(np.pad(ids, (0, part.config.length - len(ids))))
            return encoder.runtime(part, FinalTokens())(embedded[None], np.array([len(ids) - 1]))[
                0, : len(ids)
            ]
        vector = encoder.encode_text([text])[0] if vector is None else vector
        embedded = part.weights["tokens"].read(encoder.tokenizer.ids(text, config.max_words - 1))
        words = np.zeros(
            (1 + len(embedded), config.word_width), np.float32
        )  # as wide as the wider of the two
        words[0, : len(vector)], words[1:, : embedded.shape[1]] = vector, embedded
        return words

    def knows(self, text: str) -> bool:
        """Whether any of its words is left: a vocabulary of its own drops the others."""
        return self.config.form != "own" or len(self._plain(text)) > 0

    def word_names(self, text: str) -> list[str]:
        """What each row of `words` stands for; empty for a special one."""
        if self.config.form == "own":
            return [self.config.vocabulary[id] for id in self.words(text)]
        tokenizer = self.encoder.tokenizer
        return ["", *map(tokenizer.piece, tokenizer.ids(text, self.config.max_words - 1).tolist())]

    def media(self, candidate: Candidate) -> dict[str, np.ndarray]:
        """All else that it reads of one file, each (N, F). May raise UnreadableError."""
        found: dict[str, np.ndarray] = {}
        for name in self.config.reads:
            if name in FROM_FILE:
                found[name] = self._from_file(
                    name, candidate.path, candidate.start_s, candidate.end_s
                )
            elif name in ("regions", "frames") and candidate.pictures is not None:
                pictures = candidate.pictures.astype(np.float32)
                is_raw = name == "regions" and self.config.form == "vectors"
                found[name] = (
                    unit(self.encoder.model.image.project(pictures)) if is_raw else pictures
                )
        return found

    def _plain(self, text: str) -> np.ndarray:
        """Each word's id or each token's embedding, with nothing around them."""
        if self.config.form == "own":
            return np.array(
                [self._ids[word] for word in plain_words(text) if word in self._ids], np.int64
            )
        embedded = self.encoder.model.text.weights["tokens"].read(
            self.encoder.tokenizer.ids(text)[:-1]
        )
        return np.pad(embedded, [(0, 0), (0, self.config.word_width - embedded.shape[1])])

    def _around_blank(self, text: str) -> np.ndarray:
        if len(halves := BLANK_MARK.split(text)) != 2:
            raise UsageError(f"Write the missing word as {BLANK}, once: {text!r}")
        before, after = map(self._plain, halves)
        blank = (
            np.array([BLANK_ID])
            if self.config.form == "own"
            else np.zeros((1, self.config.word_width), np.float32)
        )
        first = max(0, len(before) + 1 - self.config.max_words)  # a cut never takes the blank
        return np.concatenate([before, blank, after])[first:][: self.config.max_words]

    def _sequence(self, path: Path, start_s: float | None, end_s: float | None) -> np.ndarray:
        config = self.config
        assert isinstance(config, JsFusionConfig)
        if self.encoder.remember and config.frame_extractor and path.suffix.lower() != ".npy":
            cache = FeatureCache(
                digest("sequence", config.frame_extractor, config.audio and config.sound_extractor)
            )
            key = digest(content_id(path), start_s, end_s)
            features = cache.fetch(
                [key], lambda _: read_sequence(config, path, start_s, end_s)[None]
            )[0]
        else:
            features = read_sequence(config, path, start_s, end_s)
        if not len(features):
            raise UnreadableError(path, "it has no frame in that span")
        self._width = self._width or features.shape[1]
        if features.shape[1] != self._width:
            raise UnreadableError(
                path, f"its frames have {features.shape[1]} features, and the others {self._width}"
            )
        return features[kept_frames(len(features))]

    def _read(
        self, name: str, path: Path, start_s: float | None, end_s: float | None
    ) -> np.ndarray:
        """A file without sound is silent."""
        if isinstance(config := self.config, MultiLevelConfig):
            return np.stack(
                [
                    read_window(self.encoder, config, path, s)
                    for s in spans_of(config, path, start_s, end_s)
                ]
            )
        if name == "sequence":
            return self._sequence(path, start_s, end_s)
        start_s = start_s or 0.0
        with Recording(path) as recording:
            spectra = log_mel(
                recording.mono(start_s, min(end_s or np.inf, start_s + LONGEST_SOUND_S), RATE)
            )
        steps = np.arange(0, len(spectra), SOUND_STEP)
        return (np.add.reduceat(spectra, steps) / np.diff([*steps, len(spectra)])[:, None]).astype(
            np.float32
        )


def stand_in(name: str, config: NetworkConfig, length: int) -> np.ndarray:
    """Noise in the shape of an input, to trace a network with."""
    if name == "words" and config.form == "own":
        return np.arange(length) % len(config.vocabulary)
    width = {"words": config.word_width, "sound": BANDS}.get(name, config.picture_width)
    return np.random.default_rng(length).standard_normal((length, width), np.float32)
