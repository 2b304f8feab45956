"""Telling a text's language, from the words that each language has and from their spelling.

It is naive Bayes. Shapes: L languages, of which English is the first, and B buckets into which
sequences of characters are hashed.
"""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from crossview.models.dictionary.table import ANY_LANGUAGE, Headwords
from crossview.models.dictionary.words import script_of

ENGLISH = 0  # its number among the languages
BUCKETS = 1 << 13

# All evidence is in units of log probability.
_LONGEST_SEQUENCE = 3
_SPELLING_WEIGHT = 0.3  # sequences overlap, so each tells less than naive Bayes supposes
_KNOWN_WORD_EVIDENCE = 3.0  # to which the logarithm of the word's count is added
_ENGLISH_PRIOR = 2.5  # the tower reads English best as it is, so it has the benefit of the doubt
_SURELY_ENGLISH_COUNT = 3


def buckets_of(word: str) -> list[int]:
    """Return the bucket of each short sequence of a word's characters, its ends included."""
    padded = f" {word} "
    buckets = []
    for length in range(1, _LONGEST_SEQUENCE + 1):
        for start in range(len(padded) - length + 1):
            sequence = padded[start : start + length]
            buckets.append(zlib.crc32(sequence.encode()) % BUCKETS)
    return buckets


@dataclass(frozen=True)
class Identifier:
    """Gives the probability of each language."""

    headwords: Headwords
    log_frequencies: np.ndarray  # (B, L), of each bucket in each language
    languages_by_script: Mapping[str, Sequence[int]]

    def probabilities(self, words: Sequence[str]) -> np.ndarray:
        """Return (L,) for some words, each of which is in a script of `languages_by_script`."""
        evidence = np.zeros(self.log_frequencies.shape[1])
        evidence[ENGLISH] = _ENGLISH_PRIOR
        is_possible = np.zeros(len(evidence), bool)
        for word in words:
            evidence += self._evidence_of(word)
            is_possible[self.languages_by_script[script_of(word)]] = True
        evidence[~is_possible] = -np.inf
        odds = np.exp(evidence - evidence.max())
        return odds / odds.sum()

    def is_english(self, word: str) -> bool:
        """Tell whether English texts use a word, however foreign it looks, as with "kayak"."""
        entry = self.headwords.find(word, ENGLISH)
        if entry is None or self.headwords.languages[entry] != ENGLISH:
            return False
        return self.headwords.counts[entry] >= _SURELY_ENGLISH_COUNT

    def _evidence_of(self, word: str) -> np.ndarray:
        spelling = self.log_frequencies[buckets_of(word)].sum(axis=0, dtype=np.float64)
        evidence = _SPELLING_WEIGHT * spelling
        for entry in self.headwords.entries_of(word):
            language = self.headwords.languages[entry]
            if language != ANY_LANGUAGE:
                count = int(self.headwords.counts[entry])
                evidence[language] += _KNOWN_WORD_EVIDENCE + np.log(count)
        return evidence
