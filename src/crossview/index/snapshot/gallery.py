"""The vectors of many files in one array. Shapes: R frames, I items, T frames of one item, D width.

An *item* is a distinct file. A photo has one frame, a video several, and an audio file none.
A frame's *span* is three times in seconds: when it is shown, and the start and end of the stretch
that it stands for.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

WINDOW_S = 10.0  # on each side of a frame, within which its neighbours count for its moment
WINDOW_FRAMES = 5  # likewise; the sampler keeps about as many in that time
TOUCHING_S = 0.01  # spans that overlap by less only touch, as their times were rounded
LONGEST_MOMENT_S = 10.0


@dataclass(frozen=True)
class Item:
    """One file's frames, in order of time."""

    vectors: np.ndarray  # (T, D)
    spans: np.ndarray  # (T, 3)

    @property
    def span(self) -> tuple[float, float]:
        """The start and end of all its frames together."""
        return float(self.spans[0, 1]), float(self.spans[-1, 2])

    def rows_during(self, start_s: float | None, end_s: float | None) -> np.ndarray:
        """Return the frames that stand for some of a span, or else the nearest one."""
        return rows_during(self.spans, start_s, end_s)

    def during(self, start_s: float | None, end_s: float | None) -> "Item":
        """Return an item of just those frames."""
        rows = self.rows_during(start_s, end_s)
        return Item(self.vectors[rows], self.spans[rows])

    def around(self, time_s: float) -> "Item":
        """Return the window of frames by which the moment at this time is judged."""
        distances_s = np.abs(self.spans[:, 0] - time_s)
        steps_away = np.abs(np.arange(len(distances_s)) - distances_s.argmin())
        is_inside = (distances_s <= WINDOW_S) & (steps_away <= WINDOW_FRAMES)
        return Item(self.vectors[is_inside], self.spans[is_inside])


@dataclass(frozen=True)
class Gallery:
    """Many items. Item i has the rows from bounds[i] up to bounds[i + 1]."""

    vectors: np.ndarray  # (R, D), each of length one
    spans: np.ndarray  # (R, 3)
    bounds: np.ndarray  # (I + 1,)
    # (I,): how many frames the items have in all, if only some of them are here.
    whole_counts: np.ndarray | None = None
    _kept_cosines: dict[bytes, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, items: Sequence[Item]) -> "Gallery":
        """Put items together."""
        return cls(
            vectors=np.concatenate([item.vectors for item in items]),
            spans=np.concatenate([item.spans for item in items]),
            bounds=np.cumsum([0, *(len(item.vectors) for item in items)]),
        )

    @cached_property
    def counts(self) -> np.ndarray:
        """How many frames each item has: (I,)."""
        if self.whole_counts is not None:
            return self.whole_counts
        return np.diff(self.bounds)

    @cached_property
    def owners(self) -> np.ndarray:
        """The item of each row: (R,)."""
        return np.repeat(np.arange(len(self.counts)), np.diff(self.bounds))

    @cached_property
    def window_counts(self) -> np.ndarray:
        """How many windows each item's frames would fill, and at least one: (I,)."""
        return np.maximum(self.counts / (2 * WINDOW_FRAMES + 1), 1)

    @cached_property
    def photo_and_window_counts(self) -> tuple[int, float]:
        """The number of photos, and that of all the videos' windows."""
        photo_count = int((self.counts == 1).sum())
        return photo_count, float(self.window_counts[self.counts > 1].sum())

    def cosines_to(self, vector: np.ndarray) -> np.ndarray:
        """Return each frame's cosine (R,) to a vector that every search asks about, and keep it."""
        key = vector.tobytes()
        if key not in self._kept_cosines:
            self._kept_cosines[key] = np.einsum("rd,d->r", self.vectors, vector)
        return self._kept_cosines[key]

    def rows_of(self, item: int) -> slice:
        """Return where an item's frames are."""
        return slice(self.bounds[item], self.bounds[item + 1])

    def item(self, item: int) -> Item:
        """Return one item's frames."""
        rows = self.rows_of(item)
        return Item(self.vectors[rows], self.spans[rows])

    def part(self, rows: np.ndarray) -> tuple[np.ndarray, "Gallery"]:
        """Return the items that own these ascending rows, and a gallery of just those rows."""
        owners = np.searchsorted(self.bounds, rows, "right") - 1
        items, first_rows = np.unique(owners, return_index=True)
        whole_counts = self.bounds[items + 1] - self.bounds[items]
        bounds = np.append(first_rows, len(rows))
        return items, Gallery(self.vectors[rows], self.spans[rows], bounds, whole_counts)

    @cached_property
    def with_frames(self) -> tuple[np.ndarray, "Gallery"]:
        """The items that have any frame, and a gallery of just those. It copies no vectors."""
        items = np.flatnonzero(self.counts)
        bounds = np.append(self.bounds[items], self.bounds[-1])
        return items, Gallery(self.vectors, self.spans, bounds)

    def row_at(self, item: int, time_s: float | None) -> int:
        """Return the row of the frame that stands for a time, or else of the nearest one.

        With no time, return that of the item's middle frame.
        """
        first_row = int(self.bounds[item])
        times, starts, ends = self.spans[self.rows_of(item)].T
        if time_s is None:
            return first_row + len(times) // 2
        is_outside = (time_s < starts) | (time_s >= ends)
        distances_s = np.abs(times - time_s)
        return first_row + int(np.lexsort((distances_s, is_outside))[0])


def rows_during(spans: np.ndarray, start_s: float | None, end_s: float | None) -> np.ndarray:
    """Return which of these spans (T, 3) overlap a stretch of time, or else the nearest one."""
    start_s = start_s or 0
    end_s = np.inf if end_s is None else end_s
    gaps_s = np.maximum(spans[:, 1] - end_s, start_s - spans[:, 2])  # negative where they overlap
    overlapping = np.flatnonzero(gaps_s < -TOUCHING_S)
    if len(overlapping):
        return overlapping
    return gaps_s.argmin(keepdims=True)
