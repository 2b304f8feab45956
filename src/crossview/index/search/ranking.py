"""From cosines to one ranked list of photos and videos. Shapes: R frames, I items, D width."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crossview.models.encoder import unit

POOL_TEMPERATURE = 0.03
WINDOW_S = 10.0  # on each side of a moment
WINDOW_FRAMES = 5  # likewise; as many as the sampler keeps in that time
TOUCHING_S = 0.01  # spans that overlap by less only touch: their times were rounded
LONGEST_MOMENT_S = 10.0
SAME_MOMENT_DROP = (
    0.015  # a neighbouring frame that scores within this of the best is part of its moment
)
VERDICT_WEIGHT = 4  # more than any two scores differ by


@dataclass(frozen=True)
class Scale:
    """Puts videos on the photos' scale, for one kind of query. benchmarks/calibrate.py fits the numbers."""

    pooled: bool
    video_bonus: float = (
        0.0  # a frame of a video matches its description less well than a photo does
    )
    length_penalty: float = (
        0.0  # for each factor of e by which a video has more frames than one window
    )


TEXT_SCALE = Scale(pooled=True, video_bonus=0.005, length_penalty=0.004)
PICTURE_SCALE = Scale(pooled=False, length_penalty=0.004)


@dataclass(frozen=True)
class Item:
    """One file's vectors (T, D) and their spans (T, 3): time, start, end in seconds. A photo has T = 1."""

    vectors: np.ndarray
    spans: np.ndarray

    def rows_during(self, start_s: float | None, end_s: float | None) -> np.ndarray:
        """The frames that stand for some of that span, or else the nearest one."""
        end_s = np.inf if end_s is None else end_s
        gaps = np.maximum(
            self.spans[:, 1] - end_s, (start_s or 0) - self.spans[:, 2]
        )  # negative: overlap
        overlapping = np.flatnonzero(gaps < -TOUCHING_S)
        return overlapping if len(overlapping) else gaps.argmin(keepdims=True)

    def during(self, start_s: float | None, end_s: float | None) -> "Item":
        rows = self.rows_during(start_s, end_s)
        return Item(self.vectors[rows], self.spans[rows])

    def around(self, time_s: float) -> "Item":
        """The window of frames that a moment is judged by."""
        distances = np.abs(self.spans[:, 0] - time_s)
        rows = (distances <= WINDOW_S) & (
            np.abs(np.arange(len(distances)) - distances.argmin()) <= WINDOW_FRAMES
        )
        return Item(self.vectors[rows], self.spans[rows])

    @property
    def span(self) -> tuple[float, float]:
        return float(self.spans[0, 1]), float(self.spans[-1, 2])


@dataclass(frozen=True)
class Gallery:
    """Many items in one array. Item i has the rows from bounds[i] to bounds[i + 1], in order of time."""

    vectors: np.ndarray  # (R, D), unit rows
    spans: np.ndarray  # (R, 3)
    bounds: np.ndarray  # (I + 1,)
    whole_counts: np.ndarray | None = (
        None  # (I,): how many frames the items have, if only some are here
    )

    @classmethod
    def of(cls, items: Sequence[Item]) -> "Gallery":
        return cls(
            np.concatenate([item.vectors for item in items]),
            np.concatenate([item.spans for item in items]),
            np.cumsum([0, *(len(item.vectors) for item in items)]),
        )

    def item(self, number: int) -> Item:
        rows = slice(*self.bounds[number : number + 2])
        return Item(self.vectors[rows], self.spans[rows])

    def part(self, rows: np.ndarray) -> tuple[np.ndarray, "Gallery"]:
        """The items that own these rising rows, and a gallery of just those rows."""
        items, firsts = np.unique(
            np.searchsorted(self.bounds, rows, "right") - 1, return_index=True
        )
        counts = self.bounds[items + 1] - self.bounds[items]
        return items, Gallery(
            self.vectors[rows], self.spans[rows], np.append(firsts, len(rows)), counts
        )

    def row_at(self, item: int, time_s: float | None) -> int:
        """The row of the frame that stands for a time, or else the nearest; with no time, the middle one."""
        times, starts, ends = self.spans[slice(*self.bounds[item : item + 2])].T
        if time_s is None:
            return int(self.bounds[item] + len(times) // 2)
        is_outside = (time_s < starts) | (time_s >= ends)
        return int(self.bounds[item] + np.lexsort((np.abs(times - time_s), is_outside))[0])

    @cached_property
    def counts(self) -> np.ndarray:
        return np.diff(self.bounds) if self.whole_counts is None else self.whole_counts

    @cached_property
    def owners(self) -> np.ndarray:
        """The item of each row: (R,)."""
        return np.repeat(np.arange(len(self.counts)), np.diff(self.bounds))


class Ranking:
    """One query against a gallery. verdicts (R,) puts a row above all others with 1, and below them with -1."""

    def __init__(
        self,
        gallery: Gallery,
        query: np.ndarray,
        scale: Scale = TEXT_SCALE,
        verdicts: np.ndarray | None = None,
    ) -> None:
        self.gallery, self.query, self.scale = gallery, query, scale
        # Not `@`: BLAS leaves its threads spinning, and they would slow the model's next query.
        self.cosines = np.einsum("rd,d->r", gallery.vectors, query)  # (R,)
        self.verdicts = np.zeros(len(self.cosines), np.int8) if verdicts is None else verdicts
        self._standing = self.cosines + VERDICT_WEIGHT * self.verdicts  # (R,)
        best = np.maximum.reduceat(self._standing, gallery.bounds[:-1])  # (I,)
        rows = np.flatnonzero(self._standing == best[gallery.owners])
        self.best_rows = rows[np.unique(gallery.owners[rows], return_index=True)[1]]  # (I,)

    def scores(self) -> np.ndarray:
        """Every item at its best moment: (I,)."""
        return self.score_at(self.best_rows)

    def top(self, allowed: np.ndarray, k: int, bonus: np.ndarray | None = None) -> np.ndarray:
        """The best k of the allowed items (I,), in order. Only those that stand a chance are pooled."""
        items, bonus = np.flatnonzero(allowed), np.zeros(len(allowed)) if bonus is None else bonus
        order = np.argsort(-self._standing[self.best_rows[items]] - bonus[items], kind="stable")
        is_clip = self.gallery.counts[items[order]] > 1
        items = items[np.concatenate([order[~is_clip][:k], order[is_clip][: max(4 * k, 200)]])]
        rows = self.best_rows[items]
        standings = self.score_at(rows) + bonus[items] + VERDICT_WEIGHT * self.verdicts[rows]
        return items[np.argsort(-standings, kind="stable")[:k]]

    def score_at(self, rows: np.ndarray) -> np.ndarray:
        """The score of the moment around each row. An item of one frame scores its cosine."""
        scores = self.cosines[rows]
        counts = self.gallery.counts[self.gallery.owners[rows]]
        if self.scale.pooled and (many := counts > 1).any():
            scores[many] = self._pool(rows[many]) + self.scale.video_bonus
        # The best of many windows is higher by chance alone, by about the logarithm of their number.
        return scores - self.scale.length_penalty * np.log(
            np.maximum(counts / (2 * WINDOW_FRAMES + 1), 1)
        )

    def moments(self, item: int, limit: int) -> list[tuple[int, float, float]]:
        """An item's best frames, each with the span of its moment: (row, start, end). They do not touch."""
        first, stop = self.gallery.bounds[item : item + 2]
        cosines, spans = self._standing[first:stop], self.gallery.spans[first:stop]
        if stop - first == 1:
            return [(int(first), float(spans[0, 1]), float(spans[0, 2]))]
        taken = np.zeros(stop - first, bool)
        found: list[tuple[int, float, float]] = []
        for peak in np.argsort(-cosines, kind="stable"):
            if len(found) == limit:
                break
            if taken[peak]:
                continue
            low = high = peak
            for step in (-1, 1):
                edge = peak + step
                while (
                    0 <= edge < len(cosines)
                    and not taken[edge]
                    and cosines[edge] >= cosines[peak] - SAME_MOMENT_DROP
                ):
                    if spans[max(high, edge), 2] - spans[min(low, edge), 1] > LONGEST_MOMENT_S:
                        break
                    low, high, edge = min(low, edge), max(high, edge), edge + step
            taken[max(low - 1, 0) : high + 2] = True
            found.append((int(first + peak), float(spans[low, 1]), float(spans[high, 2])))
        return found

    def _pool(self, rows: np.ndarray) -> np.ndarray:
        """Sum the frames near each row, weighted by how well they match, and take the cosine of the sum."""
        gallery, centres = self.gallery, rows[:, None]
        reach = centres + np.arange(-WINDOW_FRAMES, WINDOW_FRAMES + 1)  # (n, K)
        near = reach.clip(0, len(self.cosines) - 1)
        inside = (near == reach) & (gallery.owners[near] == gallery.owners[centres])
        inside &= np.abs(gallery.spans[near, 0] - gallery.spans[centres, 0]) <= WINDOW_S
        inside &= self.verdicts[near] >= np.minimum(
            self.verdicts[centres], 0
        )  # a wrong frame lends nothing
        cosines = np.where(inside, self.cosines[near], -np.inf)
        weights = np.exp((cosines - cosines.max(axis=1, keepdims=True)) / POOL_TEMPERATURE)
        summed = np.einsum("nk,nkd->nd", weights.astype(np.float32), gallery.vectors[near])
        return np.einsum("nd,d->n", unit(summed), self.query)


def score_matrix(gallery: Gallery, queries: np.ndarray) -> np.ndarray:
    """What search would score every item, for text queries (Q, D) → (Q, I)."""
    return np.stack([Ranking(gallery, query).scores() for query in queries])
