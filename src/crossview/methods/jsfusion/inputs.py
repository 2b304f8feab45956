"""A sentence and a clip as JSFusion reads them.

In the form "own", which is the paper's, words are ids in the network's vocabulary and a clip is a
"sequence" of extracted features. In the other forms, both come from the towers.

Shapes: M words, F features of a word.
"""

from pathlib import Path

import numpy as np

from crossview.configs import NetworkConfig
from crossview.data.questions import BLANK, BLANK_MARK
from crossview.errors import UnreadableError, UsageError
from crossview.media import DECODER_VERSION
from crossview.media.files import content_id
from crossview.media.spectra import BANDS
from crossview.methods.jsfusion.config import BLANK_ID, JsFusionConfig
from crossview.methods.jsfusion.sequences import kept_frames, read_sequence, read_spectra
from crossview.models.cache import FeatureCache
from crossview.models.encoder import Encoder
from crossview.models.inputs import Candidate, Inputs, noise
from crossview.models.text import clean_text
from crossview.storage import digest


def plain_words(text: str) -> list[str]:
    """Split a text into the words that a network's own vocabulary is made of."""
    return clean_text(text).split()


class JsFusionInputs(Inputs):
    """The towers' inputs, and also a vocabulary of its own, blanks, and "sequence"."""

    config: JsFusionConfig

    def __init__(self, encoder: Encoder, config: JsFusionConfig) -> None:
        super().__init__(encoder, config)
        self._has_vocabulary = config.form == "own"
        self._has_blanks = config.task == "fill-in-the-blank"
        self._word_ids = {word: word_id for word_id, word in enumerate(config.vocabulary)}
        self._frame_width = config.picture_width  # 0 in training, until the first file tells it

    @property
    def needs_vector(self) -> bool:
        """Whether `words` begins with the text's vector. A sentence with a blank does not."""
        return super().needs_vector and not self._has_blanks

    def knows(self, text: str) -> bool:
        """Tell whether any word is left: a vocabulary of its own drops those that it lacks."""
        return not self._has_vocabulary or len(self._known_ids(text)) > 0

    def words(self, text: str, vector: np.ndarray | None = None) -> np.ndarray:
        """Return the input "words": ids (M,) in the vocabulary, or else embeddings (M, F)."""
        if self._has_blanks:
            return self._words_around_blank(text)
        if not self._has_vocabulary:
            return super().words(text, vector)
        if not self.knows(text):
            return np.zeros(1, np.int64)  # the first of the reserved words
        return self._known_ids(text)[: self.config.max_words]

    def word_names(self, text: str) -> list[str]:
        """Return what each row of `words` stands for."""
        if not self._has_vocabulary:
            return super().word_names(text)
        return [self.config.vocabulary[word_id] for word_id in self.words(text)]

    def media(self, candidate: Candidate) -> dict[str, np.ndarray]:
        """Return a clip's inputs. Its "sound" has a row for each of its "frames"."""
        if "sound" not in self.config.reads or candidate.pictures is None:
            return super().media(candidate)
        frames = candidate.pictures.astype(np.float32)
        return {"frames": frames, "sound": self._sound_of_frames(candidate, len(frames))}

    def _sound_of_frames(self, candidate: Candidate, frame_count: int) -> np.ndarray:
        """Return a spectrum for each frame. A clip whose drive is away counts as silent."""
        if candidate.times_s is None:
            return np.zeros((frame_count, BANDS), np.float32)
        start_s = candidate.start_s or 0.0
        try:
            spectra = self._cached_read("sound", candidate.path, start_s, candidate.end_s)
        except UnreadableError:
            return np.zeros((frame_count, BANDS), np.float32)
        seconds = (candidate.times_s - start_s).astype(int)
        return spectra[seconds.clip(0, len(spectra) - 1)]

    def read_file(
        self, name: str, path: Path, start_s: float | None, end_s: float | None
    ) -> np.ndarray:
        """Return the input "sequence": a row of features for each frame that is kept.

        For "sound", return a spectrum for each second of the span.
        """
        if name == "sound":
            return read_spectra(path, start_s or 0.0, end_s or 0.0)
        features = self._features(path, start_s, end_s)
        if not len(features):
            raise UnreadableError(path, "it has no frame in that span")
        width = features.shape[1]
        if self._frame_width == 0:
            self._frame_width = width
        if width != self._frame_width:
            raise UnreadableError(
                path, f"its frames have {width} features, and the others {self._frame_width}"
            )
        return features[kept_frames(len(features))]

    @classmethod
    def stand_in(cls, name: str, config: NetworkConfig, length: int) -> np.ndarray:
        """Return made-up values in the shape of an input. Word ids have to be in the table."""
        if name == "words" and config.form == "own":
            return np.arange(length) % len(config.vocabulary)
        if name == "sound":
            return noise(length, BANDS)
        return super().stand_in(name, config, length)

    def _known_ids(self, text: str) -> np.ndarray:
        word_ids = [self._word_ids[word] for word in plain_words(text) if word in self._word_ids]
        return np.array(word_ids, np.int64)

    def _bare_words(self, text: str) -> np.ndarray:
        """Return each word's id or each token's embedding, with no special row around them."""
        if self._has_vocabulary:
            return self._known_ids(text)
        token_ids = self.encoder.tokenizer.ids(text)[:-1]  # without the end-of-text token
        embeddings = self.embed(token_ids)
        missing_width = self.config.word_width - embeddings.shape[1]
        return np.pad(embeddings, [(0, 0), (0, missing_width)])

    def _words_around_blank(self, text: str) -> np.ndarray:
        halves = BLANK_MARK.split(text)
        if len(halves) != 2:
            raise UsageError(f"Write the missing word as {BLANK}, once: {text!r}")
        before = self._bare_words(halves[0])
        after = self._bare_words(halves[1])
        if self._has_vocabulary:
            blank = np.array([BLANK_ID])
        else:
            blank = np.zeros((1, self.config.word_width), np.float32)
        words = np.concatenate([before, blank, after])

        # A long sentence loses its beginning as well, if it would otherwise lose the blank.
        first = max(0, len(before) + 1 - self.config.max_words)
        return words[first : first + self.config.max_words]

    def _features(self, path: Path, start_s: float | None, end_s: float | None) -> np.ndarray:
        """Read a span's features, through the cache on disk if an extractor has to compute them."""
        config = self.config
        is_costly = config.frame_extractor and path.suffix.lower() != ".npy"
        if not (is_costly and self.encoder.remember):
            return read_sequence(config, path, start_s, end_s)

        # Without audio, the cache's name has False in the extractor's position.
        sound_extractor = config.sound_extractor if config.audio else False
        cache = FeatureCache(digest("sequence", config.frame_extractor, sound_extractor))
        key = digest(content_id(path), DECODER_VERSION, start_s, end_s)
        return cache.fetch([key], lambda _: read_sequence(config, path, start_s, end_s)[None])[0]
