"""What a dictionary does to a query.

The text tower knows the grammar of many languages, but few of their words. It also puts all of a
language's texts a little to one side, towards pictures of that language's writing. So the tower's
unit vector for a text gets an *offset*:

    offset = shift + strength * (the sum of the vectors of the text's English glosses)

The *shift* leads from the language's mean vector towards that of English. Both it and the strength
are kept for each language, once for a name and once for a sentence. In a language that the tower
knows poorly, it also reads a sentence's gloss, and `Encoder.text_offsets` adds that vector too. An
English text is left exactly as it is.

Shapes: L languages, K English words, D the width of the vectors. An axis of 2 holds the value for a
name and then that for a sentence.
"""

import functools
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from crossview.models.dictionary.identifier import ENGLISH, Identifier
from crossview.models.dictionary.segmenter import SOUND_TRUST, Match, Segmenter
from crossview.models.dictionary.table import PackedStrings, Table, position_of
from crossview.models.dictionary.words import (
    LATIN,
    is_spelt_in_letters,
    script_of,
    without_symbols,
    words_of,
)

SENTENCE_WORDS = 4  # from one word up to so many, a text turns from a name into a sentence

_MAX_WORDS = 64  # no text tower reads more
_ENGLISH_FROM = 0.3  # the probability from which a text in Latin letters is left as it is
_SURE_WEIGHT = 0.9  # of an entry's glosses together
_MAX_NAME_LETTERS = 6
_MIN_COVERAGE_OF_PLAIN_LETTERS = 0.2
_MAX_LEVEL = 127
_REMEMBERED_TEXTS = 1024


@dataclass(frozen=True)
class WordVectors:
    """A vector for each common English word, in the space that texts share with pictures."""

    words: Sequence[str]  # (K,), sorted
    levels: np.ndarray  # (K, D), whole numbers
    steps: np.ndarray  # (K,), by which a word's levels are multiplied

    @classmethod
    def rounded(cls, words: Sequence[str], vectors: np.ndarray) -> Self:
        """Keep the vectors (K, D) of sorted words in one byte a number."""
        steps = np.abs(vectors).max(axis=1).clip(min=1e-9) / _MAX_LEVEL
        return cls(words, np.rint(vectors / steps[:, None]).astype(np.int8), steps)

    def of_words(self, words: Sequence[str]) -> tuple[list[str], np.ndarray]:
        """Return those of the words that have a vector, and their vectors (words, D)."""
        positions = [position_of(word, self.words) for word in words]
        numbers = [position for position in positions if position is not None]
        vectors = self.levels[numbers] * self.steps[numbers, None]
        return [self.words[number] for number in numbers], vectors.astype(np.float32)

    def direction(self, weights: Mapping[int, float]) -> np.ndarray:
        """Return the weighted sum (D,) of the vectors of the words so numbered, at unit length."""
        numbers = list(weights)
        factors = np.array(list(weights.values()), np.float32) * self.steps[numbers]
        total = np.einsum("k,kd->d", factors, self.levels[numbers].astype(np.float32))
        return total / max(np.linalg.norm(total), 1e-9)


class Translation(NamedTuple):
    """A text's meaning, word by word."""

    probabilities: np.ndarray  # (L,), of each language
    gloss: list[str]  # the likeliest English for each entry that the text has
    word_weights: dict[int, float]  # by the number of each word of any gloss that has a vector
    coverage: float  # the share of the text that those words stand for
    foreign_share: float  # of its words

    @property
    def sentence_share(self) -> float:
        """0 for one word, 1 for a sentence, and between those for a few words."""
        return float(np.clip((len(self.gloss) - 1) / (SENTENCE_WORDS - 1), 0, 1))


@dataclass(frozen=True)
class Tuning:
    """How each language is helped."""

    shifts: np.ndarray  # (L, 2, D)
    strengths: np.ndarray  # (L, 2)
    gloss_weights: np.ndarray  # (L,), of the tower's vector for a sentence's gloss


class Dictionary:
    """Helps one text tower with many languages. Its methods take cleaned texts."""

    def __init__(
        self,
        languages: Sequence[str],
        identifier: Identifier,
        table: Table,
        vectors: WordVectors,
        tuning: Tuning,
    ) -> None:
        self.languages = languages
        self.identifier = identifier
        self.table = table
        self.vectors = vectors
        self.tuning = tuning
        self._segmenter = Segmenter(table.headwords)
        self.translation = functools.lru_cache(_REMEMBERED_TEXTS)(self._translate)
        self._word_number = functools.cache(lambda word: position_of(word, vectors.words))

    @classmethod
    def read(cls, languages: Sequence[str], tensors: Mapping[str, np.ndarray]) -> Self:
        """Return the dictionary that `tensors` stored."""
        table = Table.read(tensors)
        scripts = json.loads(tensors["scripts"].tobytes())
        identifier = Identifier(table.headwords, tensors["spelling"], scripts)
        words = PackedStrings.read(tensors, "words")
        vectors = WordVectors(words, tensors["words/levels"], tensors["words/steps"])
        tuning = Tuning(tensors["shifts"], tensors["strengths"], tensors["gloss_weights"])
        return cls(languages, identifier, table, vectors, tuning)

    def tensors(self) -> dict[str, np.ndarray]:
        """Return it as tensors to store."""
        scripts_as_json = json.dumps(self.identifier.languages_by_script).encode()
        return {
            **self.table.tensors(),
            **PackedStrings.pack(self.languages, "languages"),
            **PackedStrings.pack(self.vectors.words, "words"),
            "scripts": np.frombuffer(scripts_as_json, np.uint8),
            "spelling": self.identifier.log_frequencies,
            "words/levels": self.vectors.levels,
            "words/steps": self.vectors.steps.astype(np.float32),
            "shifts": self.tuning.shifts.astype(np.float16),
            "strengths": self.tuning.strengths.astype(np.float32),
            "gloss_weights": self.tuning.gloss_weights.astype(np.float32),
        }

    def language(self, text: str) -> str | None:
        """Return the code of a text's likeliest language, or None if it is left as it is."""
        translation = self.translation(text)
        if translation is None:
            return None
        return self.languages[int(translation.probabilities.argmax())]

    def english(self, text: str) -> str:
        """Return a text's gloss, or the text itself if it has none."""
        translation = self.translation(text)
        if translation is None or not translation.gloss:
            return text
        return " ".join(translation.gloss)

    def needs_gloss(self, text: str) -> bool:
        """Tell whether a text is in a language that the tower knows poorly, and has a gloss."""
        translation = self.translation(text)
        if translation is None or not translation.gloss:
            return False
        return bool(self.tuning.gloss_weights[translation.probabilities.argmax()] > 0)

    def gloss_weight(self, text: str) -> float:
        """Return how much the tower's vector for `english(text)` counts. Mostly it does not."""
        translation = self.translation(text)
        if translation is None or translation.sentence_share < 1:
            return 0.0
        return float(self.tuning.gloss_weights[translation.probabilities.argmax()])

    def offset(self, text: str) -> np.ndarray:
        """Return what to add to the tower's unit vector for a text: (D,)."""
        translation = self.translation(text)
        if translation is None:
            return np.zeros(self.vectors.levels.shape[1], np.float32)
        by_length = [1 - translation.sentence_share, translation.sentence_share]
        mixture = np.outer(translation.probabilities, by_length).astype(np.float32)  # (L, 2)
        shift = np.einsum("ln,lnd->d", mixture, self.tuning.shifts)
        strength = (mixture * self.tuning.strengths).sum()
        # Even one foreign word among English ones draws the tower's vector much of the way.
        shift_share = np.sqrt(translation.foreign_share)
        offset = shift_share * shift + strength * self.meaning(translation)
        return offset.astype(np.float32)

    def meaning(self, translation: Translation) -> np.ndarray:
        """Return the vector (D,) of the glosses. It is the shorter, the less they are sure."""
        return translation.coverage * self.vectors.direction(translation.word_weights)

    def translation_from(self, text: str, lang: str) -> Translation:
        """Return the translation of a text whose language is known."""
        language = self.languages.index(lang)
        probabilities = np.eye(len(self.languages))[language]
        matches = self._segmenter.matches(words_of(text), language)
        return self._translation_of(matches, probabilities, foreign_share=1.0)

    def _translate(self, text: str) -> Translation | None:
        """Return None for a text in English, or in no script that the dictionary has."""
        all_words = words_of(without_symbols(text))[:_MAX_WORDS]
        words = [word for word in all_words if self._has_script_of(word)]
        if not words:
            return None
        # Latin letters beside another script are a name or an English word, and tell nothing.
        foreign_words = [word for word in words if script_of(word) != LATIN]
        if not foreign_words:
            foreign_words = words
        if all(self.identifier.is_english(word) for word in foreign_words):
            return None
        probabilities = self.identifier.probabilities(foreign_words)
        if probabilities[ENGLISH] >= _ENGLISH_FROM:
            return None

        language = int(probabilities.argmax())
        matches = self._segmenter.matches(words, language)
        if len(matches) > 1 and all(match.trust == SOUND_TRUST for match in matches):
            matches = []  # an unknown word that is spelt by its sounds, such as ねこ
        translation = self._translation_of(matches, probabilities, len(foreign_words) / len(words))
        if text.isascii():  # it may well be a name, such as Bori or Machu Picchu
            is_understood = translation.coverage >= _MIN_COVERAGE_OF_PLAIN_LETTERS
            if not is_understood or not self._proves_language(text, matches, language):
                return None
        return translation

    def _proves_language(self, text: str, matches: Sequence[Match], language: int) -> bool:
        """Tell whether a text has a word of the language, and does not just resemble one."""
        for entry, trust in matches:
            is_whole_word = trust == 1
            is_own = self.table.headwords.languages[entry] == language
            sureness = sum(weight for _, weight in self.table.glosses_of(entry))
            if is_whole_word and (is_own or sureness >= _SURE_WEIGHT):
                return True
            if is_own and len(text) > _MAX_NAME_LETTERS:
                return True
        return False

    def _has_script_of(self, word: str) -> bool:
        return is_spelt_in_letters(word) and script_of(word) in self.identifier.languages_by_script

    def _translation_of(
        self, matches: Sequence[Match], probabilities: np.ndarray, foreign_share: float
    ) -> Translation:
        gloss: list[str] = []
        word_weights: dict[int, float] = defaultdict(float)
        covered = 0.0
        for entry, trust in matches:
            for rank, (english, weight) in enumerate(self._glosses_of(entry)):
                numbers = [self._word_number(word) for word in words_of(english)]
                known_numbers = [number for number in numbers if number is not None]
                for number in known_numbers:  # a word that is said twice counts once
                    word_weights[number] = min(word_weights[number] + trust * weight, 1)
                covered += trust * weight * len(known_numbers) / max(len(numbers), 1)

                if rank == 0 and english not in gloss[-1:]:
                    gloss.append(english)
        coverage = covered / max(len(matches), 1)
        return Translation(probabilities, gloss, word_weights, coverage, foreign_share)

    def _glosses_of(self, entry: int) -> list[tuple[str, float]]:
        headwords = self.table.headwords
        if headwords.languages[entry] == ENGLISH:
            return [(headwords.phrases[entry], 1.0)]
        return self.table.glosses_of(entry)
