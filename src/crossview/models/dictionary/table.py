"""The entries of a dictionary: phrases, each with its likeliest English glosses.

They are kept in sorted arrays that are searched where they lie on the disk, so a search from the
shell loads nothing. Shapes: E entries, G glosses of each.
"""

import bisect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

ANY_LANGUAGE = 255  # the language of an entry that no language's own texts have
FULL_WEIGHT = 255


class PackedStrings(Sequence[str]):
    """Strings as UTF-8, end to end. Each is decoded only when it is asked for."""

    def __init__(self, data: np.ndarray, bounds: np.ndarray) -> None:
        self._data = data.data
        self._bounds = bounds.data

    @classmethod
    def read(cls, tensors: Mapping[str, np.ndarray], name: str) -> Self:
        """Return the strings that `pack` stored under this name."""
        return cls(tensors[f"{name}/bytes"], tensors[f"{name}/bounds"])

    @staticmethod
    def pack(strings: Sequence[str], name: str) -> dict[str, np.ndarray]:
        """Return strings as tensors to store."""
        encoded = [string.encode() for string in strings]
        bounds = np.cumsum([0, *map(len, encoded)], dtype=np.uint32)
        data = np.frombuffer(b"".join(encoded), np.uint8)
        return {f"{name}/bytes": data, f"{name}/bounds": bounds}

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def __getitem__(self, number: Any) -> Any:
        return str(self._data[self._bounds[number] : self._bounds[number + 1]], "utf-8")


def position_of(string: str, sorted_strings: Sequence[str]) -> int | None:
    """Return where a string first stands among sorted ones, or None if it is not among them."""
    position = bisect.bisect_left(sorted_strings, string)
    if position < len(sorted_strings) and sorted_strings[position] == string:
        return position
    return None


@dataclass(frozen=True)
class Headwords:
    """What can be looked up. A phrase has an entry for each language whose texts have it."""

    phrases: Sequence[str]  # (E,), sorted
    languages: np.ndarray  # (E,), the number of each entry's language
    counts: np.ndarray  # (E,), how often that language's texts have the phrase, up to 255

    def entries_of(self, phrase: str) -> list[int]:
        """Return a phrase's entries in all languages."""
        entries = []
        entry = bisect.bisect_left(self.phrases, phrase)
        while entry < len(self.phrases) and self.phrases[entry] == phrase:
            entries.append(entry)
            entry += 1
        return entries

    def find(self, phrase: str, language: int) -> int | None:
        """Return a phrase's entry in this language, or else in the one that uses it most."""
        entries = self.entries_of(phrase)
        for entry in entries:
            if self.languages[entry] == language:
                return entry
        return max(entries, key=self.counts.__getitem__, default=None)

    def beginning_with(self, prefix: str, limit: int) -> list[int]:
        """Return the first entries whose phrases begin with the prefix, and at most `limit`."""
        first = bisect.bisect_left(self.phrases, prefix)
        entries = []
        for entry in range(first, min(first + limit, len(self.phrases))):
            if not self.phrases[entry].startswith(prefix):
                break
            entries.append(entry)
        return entries


@dataclass(frozen=True)
class Table:
    """The headwords with their glosses."""

    headwords: Headwords
    english: Sequence[str]  # every phrase that is a gloss
    glosses: np.ndarray  # (E, G), positions in `english`, the likeliest first
    weights: np.ndarray  # (E, G), which sum to FULL_WEIGHT for a sure entry, and to less otherwise

    @classmethod
    def read(cls, tensors: Mapping[str, np.ndarray]) -> Self:
        """Return the table that `tensors` stored."""
        phrases = PackedStrings.read(tensors, "phrases")
        headwords = Headwords(phrases, tensors["phrases/languages"], tensors["phrases/counts"])
        english = PackedStrings.read(tensors, "english")
        return cls(headwords, english, tensors["phrases/glosses"], tensors["phrases/weights"])

    def tensors(self) -> dict[str, np.ndarray]:
        """Return it as tensors to store."""
        return {
            **PackedStrings.pack(self.headwords.phrases, "phrases"),
            **PackedStrings.pack(self.english, "english"),
            "phrases/languages": self.headwords.languages,
            "phrases/counts": self.headwords.counts,
            "phrases/glosses": self.glosses,
            "phrases/weights": self.weights,
        }

    def glosses_of(self, entry: int) -> list[tuple[str, float]]:
        """Return an entry's glosses, each with its weight from 0 to 1."""
        glosses = []
        for gloss, weight in zip(self.glosses[entry].tolist(), self.weights[entry].tolist()):
            if weight:
                glosses.append((self.english[gloss], weight / FULL_WEIGHT))
        return glosses
