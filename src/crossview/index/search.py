"""From a query to hits, and the library by date."""

import itertools
from collections.abc import Sequence

import numpy as np

from crossview.index.filters import Filters
from crossview.index.hits import Hit, HitMaker, Moment
from crossview.index.marks import Mark
from crossview.index.query import Query
from crossview.index.ranking import Ranking
from crossview.index.snapshot import Snapshot

OTHER_MOMENTS = 8
NEAR_BEST = 0.02  # a moment that is not confident is listed only if it scores this close to the best
FEEDBACK_WEIGHT = 0.1  # moves pictures like a marked one by about a standard deviation of the scores


def rank(snapshot: Snapshot, query: Query, marks: Sequence[Mark]) -> Ranking:
    """Marked frames go to the top or the bottom, and pull what looks like them along (Rocchio's feedback)."""
    gallery, marks = snapshot.gallery, [mark for mark in marks if mark.content_id in snapshot.items]
    if not marks:
        return Ranking(gallery, query.vector, query.scale)
    verdicts = np.zeros(len(gallery.vectors), np.int8)
    for mark in marks:
        item = snapshot.items[mark.content_id]
        verdicts[gallery.bounds[item] + gallery.item(item).rows_during(mark.start, mark.end)] = (
            1 if mark.relevant else -1
        )
    # A side without marks is the library's mean, which takes out what all pictures have in common.
    right, wrong = (gallery.vectors[verdicts == v].mean(axis=0) if v in verdicts else gallery.mean for v in (1, -1))
    return Ranking(gallery, query.vector + FEEDBACK_WEIGHT * (right - wrong), query.scale, verdicts)


def find_hits(snapshot: Snapshot, query: Query, marks: Sequence[Mark], filters: Filters, k: int) -> list[Hit]:
    allowed = filters.allowed(snapshot)
    if not allowed.any():
        return []
    ranking, maker = rank(snapshot, query, marks), HitMaker(snapshot, filters)
    hits: list[Hit] = []
    wanted = k
    while len(hits) < k and allowed.any():
        for item in ranking.top(allowed, wanted):
            allowed[item] = False
            if len(hits) < k and (hit := maker.hit(item, *_moments(ranking, query, item))):
                hits.append(hit)
        wanted *= 2  # another round is needed only if files were deleted since the last scan
    return hits


def newest_hits(snapshot: Snapshot, filters: Filters, k: int, offset: int) -> list[Hit]:
    items = snapshot.newest_first[filters.allowed(snapshot)[snapshot.newest_first]]
    return list(itertools.islice(filter(None, map(HitMaker(snapshot, filters).whole, items[offset:])), k))


def moment_at(ranking: Ranking, query: Query, row: int, start: float, end: float, score: float) -> Moment:
    marked = bool(ranking.verdicts[row] > 0) if ranking.verdicts[row] else None
    confident = bool(score >= query.confident_from) if marked is None else marked
    return Moment(float(start), float(end), float(ranking.gallery.spans[row, 0]), float(score), confident, marked)


def _moments(ranking: Ranking, query: Query, item: int) -> tuple[Moment, tuple[Moment, ...]]:
    """The best one, and the others that are worth listing."""
    if ranking.gallery.counts[item] == 1:
        row = ranking.best_rows[item]
        _, start, end = ranking.gallery.spans[row]
        return moment_at(ranking, query, row, start, end, ranking.cosines[row]), ()
    peaks = ranking.moments(item, 1 + OTHER_MOMENTS)
    scores = ranking.score_at(np.array([row for row, _, _ in peaks]))
    best, *others = (moment_at(ranking, query, *peak, score) for peak, score in zip(peaks, scores))
    others = [m for m in others if m.confident or (m.marked is None and m.score >= best.score - NEAR_BEST)]
    return best, tuple(sorted(others, key=lambda moment: -moment.score))
