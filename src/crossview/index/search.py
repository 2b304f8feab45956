"""From a query to hits, seen and worded, in one list; and the library by date."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from crossview.index.filters import Filters
from crossview.index.hits import Hit, HitMaker, Moment
from crossview.index.marks import Mark
from crossview.index.query import Query
from crossview.index.ranking import VERDICT_WEIGHT, Ranking
from crossview.index.snapshot import Snapshot
from crossview.index.words import Words

OTHER_MOMENTS = 8
NEAR_BEST = 0.02  # a moment that is not confident is listed only if it scores this close to the best
FEEDBACK_WEIGHT = 0.1  # moves pictures like a marked one by about a standard deviation of the scores
TIE_WEIGHT = 0.01  # among files whose words match alike, what is seen decides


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


class Search:
    """One query. With a text and the library's words, what is said, written and named counts beside what is seen."""

    def __init__(self, snapshot: Snapshot, query: Query, marks: Sequence[Mark], words: Words, text: str) -> None:
        self._snapshot, self._query, self._words, self._text = snapshot, query, words, text
        self._ranking = ranking = rank(snapshot, query, marks)
        is_visible = snapshot.kinds != "audio"
        best_seen = ranking.score_at(ranking.best_rows[ranking.top(is_visible, 1)]).max(initial=-1)
        self._matches = matches = words.match(text, query.confident_from, best_seen)
        self._counts_as_seen = is_visible & matches.named
        self._ties = TIE_WEIGHT * ranking.cosines[ranking.best_rows].clip(0) * is_visible

    def hits(self, filters: Filters, k: int) -> list[Hit]:
        matches, maker = self._matches, HitMaker(self._snapshot, filters)
        worded = np.maximum(matches.by_line, matches.by_name) + self._ties
        allowed = filters.allowed(self._snapshot) & (self._counts_as_seen | np.isfinite(worded))
        hits: list[Hit] = []
        wanted = k
        while len(hits) < k and allowed.any():
            by_words = np.flatnonzero(allowed & np.isfinite(worded))
            by_words = by_words[np.argsort(-worded[by_words], kind="stable")[:wanted]]
            by_sight = self._ranking.top(allowed & self._counts_as_seen, wanted, matches.bonus)
            found = {item: self._moments(item) for item in dict.fromkeys([*by_sight, *by_words])}
            for item in sorted(found, key=lambda item: -standing(found[item][0]))[:wanted]:
                allowed[item] = False
                if len(hits) < k and (hit := maker.hit(item, *found[item])):
                    hits.append(hit)
            wanted *= 2  # another round is needed only if files were deleted since the last scan
        return hits

    def _moments(self, item: int) -> tuple[Moment, tuple[Moment, ...]]:
        """The best one, and the others that are worth listing."""
        kept: list[Moment] = []
        for moment in sorted([*self._seen(item), *self._worded(item)], key=lambda moment: -standing(moment)):
            if not any(other.start < moment.end and moment.start < other.end for other in kept):
                kept.append(moment)
        best, *others = kept
        others = [m for m in others if m.confident or (m.marked is None and m.score >= best.score - NEAR_BEST)]
        return best, tuple(others[:OTHER_MOMENTS])

    def _seen(self, item: int) -> Iterator[Moment]:
        """A name lends its score to the frame that fits best."""
        ranking, matches = self._ranking, self._matches
        if not self._counts_as_seen[item] and not np.isfinite(matches.by_name[item]):
            return
        peaks = ranking.moments(item, 1 + OTHER_MOMENTS)
        scores = ranking.score_at(np.array([row for row, _, _ in peaks])) + matches.bonus[item]
        for number, (peak, score) in enumerate(zip(peaks, scores)):
            by_name = matches.by_name[item] + self._ties[item] if number == 0 else -np.inf
            if by_name > score or not self._counts_as_seen[item]:
                moment = moment_at(ranking, self._query, *peak, by_name)
                yield replace(moment, words=self._words.names_holding(item, self._text), found_by="name")
            elif number == 0 or not matches.has_phrases:
                yield moment_at(ranking, self._query, *peak, score)

    def _worded(self, item: int) -> Iterator[Moment]:
        words, scores = self._words, self._matches.lines
        lines = words.lines_of(item)
        for line in lines[np.argsort(-scores[lines], kind="stable")[: 1 + OTHER_MOMENTS]]:
            if np.isfinite(scores[line]):
                span, score = (words.starts[line], words.ends[line]), scores[line] + self._ties[item]
                moment = moment_at(self._ranking, self._query, self._snapshot.row_at(item, sum(span) / 2), *span, score)
                kind = "spoken" if words.is_spoken[line] else "written"
                yield replace(moment, words=words.texts[line].as_py(), found_by=kind)


def standing(moment: Moment) -> float:
    return moment.score + VERDICT_WEIGHT * {True: 1, None: 0, False: -1}[moment.marked]


def newest_hits(snapshot: Snapshot, filters: Filters, k: int, offset: int) -> list[Hit]:
    items = snapshot.newest_first[filters.allowed(snapshot)[snapshot.newest_first]]
    return list(itertools.islice(filter(None, map(HitMaker(snapshot, filters).whole, items[offset:])), k))


def moment_at(ranking: Ranking, query: Query, row: int, start: float, end: float, score: float) -> Moment:
    marked = bool(ranking.verdicts[row] > 0) if ranking.verdicts[row] else None
    confident = bool(score >= query.confident_from) if marked is None else marked
    return Moment(float(start), float(end), float(ranking.gallery.spans[row, 0]), float(score), confident, marked)
