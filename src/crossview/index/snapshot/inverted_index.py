"""Which lines hold a word: an inverted index over folded text."""

import bisect
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crossview.index.terms import Term, large

_LAST = "\U0010ffff"


@dataclass(frozen=True)
class InvertedIndex:
    lines: pa.Array  # folded
    words: pa.Array  # distinct and sorted, with a space on each side
    bounds: np.ndarray  # word w occurs in the lines occurrences[bounds[w] : bounds[w + 1]]
    occurrences: np.ndarray

    @classmethod
    def of(cls, lines: pa.Array) -> Self:
        split = pc.split_pattern(pc.utf8_trim(lines, " "), " ")
        spaced = pc.binary_join_element_wise(
            large(""), pc.list_flatten(split), large(""), large(" ")
        )
        words = pc.unique(spaced).sort()
        numbers = pc.index_in(spaced, words).to_numpy()
        order = np.argsort(numbers, kind="stable")
        bounds = np.searchsorted(numbers[order], np.arange(len(words) + 1))
        return cls(lines, words, bounds, pc.list_parent_indices(split).to_numpy()[order])

    def with_term(self, term: Term) -> np.ndarray:
        """The numbers of the lines, rising."""
        limits = (
            (term.prefix, term.prefix + _LAST) if term.prefix else (" \x80", _LAST)
        )  # else all but ASCII
        low, high = (bisect.bisect_left(self.words, limit, key=str) for limit in limits)
        numbers = low + matching(self.words[low:high], term.pattern)
        return distinct(self.occurrences[ranges(self.bounds, numbers)], len(self.lines))


def matching(lines: pa.Array, pattern: str) -> np.ndarray:
    return np.from_dlpack(pc.indices_nonzero(pc.match_substring_regex(lines, pattern))).astype(
        np.int64
    )


def ranges(bounds: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """From bounds[n] up to bounds[n + 1], for each of the numbers, in one array."""
    starts, lengths = bounds[numbers], bounds[numbers + 1] - bounds[numbers]
    return np.repeat(starts - lengths.cumsum() + lengths, lengths) + np.arange(lengths.sum())


def distinct(numbers: np.ndarray, limit: int) -> np.ndarray:
    """As np.unique, but quick also when most numbers below the limit are there."""
    if len(numbers) < limit // 100:
        return np.unique(numbers)
    (is_there := np.zeros(limit, bool))[numbers] = True
    return is_there.nonzero()[0]
