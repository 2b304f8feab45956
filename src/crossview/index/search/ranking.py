"""From cosines to one ranked list of photos and videos. Shapes: R frames, I items, D width.

A photo scores its cosine to the query. A video scores by the window of frames around its best one.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crossview.index.search.priors import Priors
from crossview.index.snapshot.gallery import LONGEST_MOMENT_S, WINDOW_FRAMES, WINDOW_S, Gallery
from crossview.models.encoder import unit

POOL_TEMPERATURE = 0.03
SAME_MOMENT_DROP = 0.015  # a neighbouring frame within this of the best is part of its moment
VERDICT_WEIGHT = 4  # more than any two scores differ by

# Pooling is the costly step, so it is done only for the videos with the best single frames.
_MIN_VIDEOS_POOLED = 200
_VIDEOS_POOLED_PER_HIT = 4


@dataclass(frozen=True)
class Scale:
    """Puts videos on the photos' scale, for one kind of query. benchmarks/calibrate.py fits it."""

    pooled: bool
    video_bonus: float = 0.0  # a video's frame matches its description less well than a photo does
    length_penalty: float = 0.0  # for each factor of e by which a video is longer than one window


TEXT_SCALE = Scale(pooled=True, video_bonus=0.005, length_penalty=0.004)
PICTURE_SCALE = Scale(pooled=False, length_penalty=0.004)


class Peak(NamedTuple):
    """A frame that matches better than its neighbours, with the span of its moment."""

    row: int
    start_s: float
    end_s: float


class Ranking:
    """One query against a gallery in which every item has frames.

    A verdict of 1 puts a row above all others, and one of -1 below them.
    """

    def __init__(
        self,
        gallery: Gallery,
        query: np.ndarray,
        scale: Scale = TEXT_SCALE,
        verdicts: np.ndarray | None = None,
        priors: Priors | None = None,
    ) -> None:
        self.gallery = gallery
        self.query = query  # (D,)
        self.scale = scale
        self.priors = priors
        # Not `@`: BLAS leaves its threads spinning, and they would slow the model's next query.
        self.cosines = np.einsum("rd,d->r", gallery.vectors, query)  # (R,)
        self.verdicts = np.zeros(len(self.cosines), np.int8) if verdicts is None else verdicts
        self._priorities = self.cosines + VERDICT_WEIGHT * self.verdicts  # (R,)
        if priors:  # so that a blank frame stands neither for its video nor among the best few
            all_rows = np.arange(len(self.cosines))
            self._priorities -= priors.blank_penalties(gallery, all_rows, self.cosines)
        self.best_rows = self._find_best_rows()  # (I,)

    def scores(self) -> np.ndarray:
        """Return the score of every item at its best moment: (I,)."""
        return self.score_at(self.best_rows)

    def top(self, allowed: np.ndarray, k: int, bonus: np.ndarray | None = None) -> np.ndarray:
        """Return the best k of the allowed items (I,), in order. `bonus` (I,) adds to scores."""
        if bonus is None:
            bonus = np.zeros(len(allowed))
        items = np.flatnonzero(allowed)
        by_best_frame = self._priorities[self.best_rows[items]] + bonus[items]
        items = items[np.argsort(-by_best_frame, kind="stable")]

        has_one_frame = self.gallery.counts[items] == 1
        pooled_count = max(_VIDEOS_POOLED_PER_HIT * k, _MIN_VIDEOS_POOLED)
        best_photos = items[has_one_frame][:k]
        best_videos = items[~has_one_frame][:pooled_count]
        contenders = np.concatenate([best_photos, best_videos])

        rows = self.best_rows[contenders]
        priorities = self.score_at(rows) + bonus[contenders] + VERDICT_WEIGHT * self.verdicts[rows]
        return contenders[np.argsort(-priorities, kind="stable")[:k]]

    def score_at(self, rows: np.ndarray) -> np.ndarray:
        """Return the score of the moment around each row. A lone frame scores its cosine."""
        scores = self.cosines[rows]
        items = self.gallery.owners[rows]
        has_neighbours = self.gallery.counts[items] > 1
        if self.scale.pooled and has_neighbours.any():
            scores[has_neighbours] = self._pool(rows[has_neighbours]) + self.scale.video_bonus
        # The best of many windows is higher by chance alone, by about the log of their number.
        scores = scores - self.scale.length_penalty * np.log(self.gallery.window_counts[items])
        if self.priors:
            scores -= self.priors.blank_penalties(self.gallery, rows, scores)
            scores += self.priors.lifts(scores, is_video=has_neighbours)
        return scores

    def peaks(self, item: int, limit: int) -> list[Peak]:
        """Return an item's best frames in order, each with its moment. The moments do not touch."""
        rows = self.gallery.rows_of(item)
        priorities = self._priorities[rows]
        spans = self.gallery.spans[rows]
        if len(spans) == 1:
            return [Peak(int(rows.start), float(spans[0, 1]), float(spans[0, 2]))]

        is_taken = np.zeros(len(spans), bool)
        peaks: list[Peak] = []
        for frame in np.argsort(-priorities, kind="stable"):
            if len(peaks) == limit:
                break
            if is_taken[frame]:
                continue
            first, last = _grow_moment(frame, priorities, spans, is_taken)
            is_taken[max(first - 1, 0) : last + 2] = True  # with one frame on each side
            start_s = float(spans[first, 1])
            end_s = float(spans[last, 2])
            peaks.append(Peak(int(rows.start + frame), start_s, end_s))
        return peaks

    def _find_best_rows(self) -> np.ndarray:
        owners = self.gallery.owners
        best_of_item = np.maximum.reduceat(self._priorities, self.gallery.bounds[:-1])  # (I,)
        tied_rows = np.flatnonzero(self._priorities == best_of_item[owners])
        _, first_of_each_item = np.unique(owners[tied_rows], return_index=True)
        return tied_rows[first_of_each_item]

    def _pool(self, rows: np.ndarray) -> np.ndarray:
        """Sum the frames near each row, weighted by how well they match, and score that sum."""
        window_rows, is_inside = self._windows(rows)  # both (n, window)
        cosines = np.where(is_inside, self.cosines[window_rows], -np.inf)
        weights = np.exp((cosines - cosines.max(axis=1, keepdims=True)) / POOL_TEMPERATURE)
        vectors = self.gallery.vectors[window_rows]  # (n, window, D)
        sums = np.einsum("nw,nwd->nd", weights.astype(np.float32), vectors)
        return np.einsum("nd,d->n", unit(sums), self.query)

    def _windows(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows around each row, and which of those belong to its window."""
        gallery = self.gallery
        centres = rows[:, None]
        reached = centres + np.arange(-WINDOW_FRAMES, WINDOW_FRAMES + 1)
        near = reached.clip(0, len(self.cosines) - 1)

        is_same_item = (near == reached) & (gallery.owners[near] == gallery.owners[centres])
        is_close = np.abs(gallery.spans[near, 0] - gallery.spans[centres, 0]) <= WINDOW_S
        # A frame that was marked as wrong lends nothing to the others.
        may_lend = self.verdicts[near] >= np.minimum(self.verdicts[centres], 0)
        return near, is_same_item & is_close & may_lend


def _grow_moment(
    peak: int, priorities: np.ndarray, spans: np.ndarray, is_taken: np.ndarray
) -> tuple[int, int]:
    """Return the first and last frame of a peak's moment. It grows backwards, then forwards."""

    def can_span(first: int, last: int, new_frame: int) -> bool:
        if not 0 <= new_frame < len(priorities) or is_taken[new_frame]:
            return False
        is_nearly_as_good = priorities[new_frame] >= priorities[peak] - SAME_MOMENT_DROP
        return is_nearly_as_good and spans[last, 2] - spans[first, 1] <= LONGEST_MOMENT_S

    first = peak
    while can_span(first - 1, peak, new_frame=first - 1):
        first -= 1
    last = peak
    while can_span(first, last + 1, new_frame=last + 1):
        last += 1
    return first, last


def score_matrix(gallery: Gallery, queries: np.ndarray) -> np.ndarray:
    """Return what a search would score every item, for Q text queries: (Q, D) → (Q, I)."""
    return np.stack([Ranking(gallery, query).scores() for query in queries])
