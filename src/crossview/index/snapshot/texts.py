"""The words that a snapshot holds: the cues of subtitles and speech, and the files' names.

Shapes: C cues, N names.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from crossview.index.snapshot.arrays import Arrays, section
from crossview.index.snapshot.inverted_index import InvertedIndex, distinct, ranges

NEXT_CUE_S = 2.0  # a sentence may run on into a cue that starts this soon


@dataclass(frozen=True)
class Cues:
    """Every line of subtitles and speech, sorted by item."""

    items: np.ndarray  # (C,)
    starts_s: np.ndarray  # (C,)
    ends_s: np.ndarray  # (C,)
    texts: pa.Array  # (C,), as they were written
    is_spoken: np.ndarray  # (C,)
    index: InvertedIndex

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """Take what `build.py` saved."""
        return cls(
            items=arrays["item"],
            starts_s=arrays["start_s"],
            ends_s=arrays["end_s"],
            texts=arrays["text"],
            is_spoken=arrays["is_spoken"],
            index=InvertedIndex(**section("index", arrays)),
        )

    def __len__(self) -> int:
        return len(self.items)

    @cached_property
    def runs_on(self) -> np.ndarray:
        """Whether each cue is followed at once by another of the same file: (C,)."""
        is_same_file = self.items[1:] == self.items[:-1]
        gaps_s = self.starts_s[1:] - self.ends_s[:-1]
        runs_on = np.zeros(len(self), bool)
        runs_on[:-1] = is_same_file & (np.abs(gaps_s) < NEXT_CUE_S)
        return runs_on


@dataclass(frozen=True)
class Names:
    """The distinct names of files and folders, and the texts in tags, such as keywords.

    Name n is borne by the items from bearers[bounds[n]] up to bearers[bounds[n + 1]].
    """

    texts: pa.Array  # (N,)
    bounds: np.ndarray  # (N + 1,)
    bearers: np.ndarray
    is_tag: np.ndarray  # for each bearer, whether it has the name in its tags and not in its path
    is_caption: np.ndarray  # for each bearer, whether that tag is its title or its caption
    caption_count: int
    index: InvertedIndex
    item_count: int

    @classmethod
    def from_arrays(cls, arrays: Arrays, item_count: int) -> Self:
        """Take what `build.py` saved."""
        return cls(
            texts=arrays["text"],
            bounds=arrays["bounds"],
            bearers=arrays["bearers"],
            is_tag=arrays["is_tag"],
            is_caption=arrays["is_caption"],
            caption_count=arrays["caption_count"],
            index=InvertedIndex(**section("index", arrays)),
            item_count=item_count,
        )

    def items_bearing(self, names: np.ndarray) -> np.ndarray:
        """Return, in ascending order, the items that bear any of these names."""
        return distinct(self.bearers[ranges(self.bounds, names)], self.item_count)

    def items_tagged(self, names: np.ndarray) -> np.ndarray:
        """Do what `items_bearing` does, for the items that have such a name in their tags."""
        positions = ranges(self.bounds, names)
        return distinct(self.bearers[positions[self.is_tag[positions]]], self.item_count)

    def items_captioned(self, names: np.ndarray) -> np.ndarray:
        """Do what `items_bearing` does, for the items whose title or caption is such a name."""
        positions = ranges(self.bounds, names)
        return distinct(self.bearers[positions[self.is_caption[positions]]], self.item_count)

    def of_item(self, item: int) -> np.ndarray:
        """Return the names that an item bears."""
        positions = np.flatnonzero(self.bearers == item)
        return np.searchsorted(self.bounds, positions, "right") - 1
