"""From a query to hits, seen and worded, in one list; and the library by date."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from crossview.hits import Hit, Moment
from crossview.index.marks.marks import Mark
from crossview.index.search.query import Query
from crossview.index.search.ranking import VERDICT_WEIGHT, Ranking
from crossview.index.search.shortlist import shortlist
from crossview.index.search.words import Matches
from crossview.index.snapshot.approximate import largest
from crossview.index.snapshot.filters import Filters
from crossview.index.snapshot.hit_maker import HitMaker
from crossview.index.snapshot.inverted_index import ranges
from crossview.index.snapshot.snapshot import Snapshot

OTHER_MOMENTS = 8
NEAR_BEST = (
    0.02  # a moment that is not confident is listed only if it scores this close to the best
)
FEEDBACK_WEIGHT = (
    0.1  # moves pictures like a marked one by about a standard deviation of the scores
)
TIE_WEIGHT = 0.01  # among files whose words match alike, what is seen decides


class Ranked(NamedTuple):
    """Item n of the ranking's gallery is the snapshot's items[n]."""

    items: np.ndarray
    ranking: Ranking


class Search:
    """One query. With a text, what is said, written and named counts beside what is seen.

    Marked frames go to the top or the bottom, and pull what looks like them along (Rocchio's feedback).
    Where marks disagree about a frame, the last of them wins.
    """

    def __init__(self, snapshot: Snapshot, query: Query, marks: Sequence[Mark], text: str) -> None:
        self.snapshot, self.query, self.text = snapshot, query, text
        gallery, verdicts = snapshot.gallery, dict[int, int]()
        for mark in marks:
            if (item := snapshot.items.get(mark.content_id)) is not None:
                rows = gallery.bounds[item] + gallery.item(item).rows_during(mark.start, mark.end)
                verdicts |= dict.fromkeys(rows.tolist(), 1 if mark.relevant else -1)
        self._marked, self._verdicts = (
            np.array(list(verdicts), int),
            np.array(list(verdicts.values()), np.int8),
        )
        # A side without marks is the library's mean, which takes out what all pictures have in common.
        sides = (self._marked[self._verdicts == verdict] for verdict in (1, -1))
        right, wrong = (
            gallery.vectors[rows].mean(axis=0) if len(rows) else snapshot.mean for rows in sides
        )
        self._vector = query.vector + FEEDBACK_WEIGHT * (right - wrong)

    def hits(self, filters: Filters, k: int) -> list[Hit]:
        snapshot, maker = self.snapshot, HitMaker(self.snapshot, filters)
        allowed, is_visible = filters.allowed(snapshot), ~snapshot.of_kind("audio")
        items, ranking = ranked = self._candidates([allowed & is_visible], k)
        best_seen = ranking.score_at(ranking.best_rows[ranking.top(is_visible[items], 1)]).max(
            initial=-1
        )
        matches = snapshot.words.match(self.text, self.query.confident_from, best_seen)
        counts_as_seen, by_words = (
            is_visible & matches.named,
            np.maximum(matches.by_line, matches.by_name),
        )
        is_matched, is_worded = np.zeros_like(allowed), np.zeros_like(allowed)
        is_matched[matches.items], is_worded[matches.items] = True, np.isfinite(by_words)
        allowed &= counts_as_seen | is_worded

        hits: list[Hit] = []
        wanted = k
        while len(hits) < k and allowed.any():
            if len(matches.items) or wanted > k:
                left = allowed[matches.items] & np.isfinite(by_words)
                best_worded = matches.items[left][largest(by_words[left], wanted)]
                ranked = self._candidates(
                    [allowed & counts_as_seen, allowed & is_matched], wanted, best_worded
                )
            for item, moments in _Round(self, ranked, matches, is_visible).best(allowed, wanted):
                allowed[item] = False
                if len(hits) < k and (hit := maker.hit(item, *moments)):
                    hits.append(hit)
            wanted *= (
                2  # files were deleted since the last scan, or a few videos filled the shortlist
            )
        return hits

    def curve(self, item: int) -> list[Moment]:
        items, ranking = self._ranked(np.arange(*self.snapshot.gallery.bounds[item : item + 2]))
        rows, spans = (
            ranges(ranking.gallery.bounds, np.flatnonzero(items == item)),
            ranking.gallery.spans,
        )
        return [
            _moment(ranking, self.query, row, spans[row, 1], spans[row, 2], ranking.cosines[row])
            for row in rows
        ]

    def _candidates(
        self, groups: list[np.ndarray], k: int, whole: np.ndarray | None = None
    ) -> Ranked:
        """All of a small library. Of a large one, the shortlist of each group of items, and some items whole."""
        if not self.snapshot.codes:
            return self._everything
        rows = [shortlist(self.snapshot, self._vector, group, k) for group in groups]
        rows += [] if whole is None else [ranges(self.snapshot.gallery.bounds, whole)]
        return self._ranked(np.concatenate(rows))

    @cached_property
    def _everything(self) -> Ranked:
        gallery = self.snapshot.gallery
        (verdicts := np.zeros(len(gallery.vectors), np.int8))[self._marked] = self._verdicts
        return Ranked(
            np.arange(len(gallery.counts)),
            Ranking(gallery, self._vector, self.query.scale, verdicts),
        )

    def _ranked(self, rows: np.ndarray) -> Ranked:
        rows = np.union1d(rows, self._marked)
        (verdicts := np.zeros(len(rows), np.int8))[rows.searchsorted(self._marked)] = self._verdicts
        items, gallery = self.snapshot.gallery.part(rows)
        return Ranked(items, Ranking(gallery, self._vector, self.query.scale, verdicts))


class _Round:
    """Merges what is seen and what is worded, for some candidates. `own` is a number among those."""

    def __init__(
        self, search: Search, ranked: Ranked, matches: Matches, is_visible: np.ndarray
    ) -> None:
        self._query, self._text, self._words = search.query, search.text, search.snapshot.words
        self._items, self._ranking = items, ranking = ranked
        self._matches = matches.among(items)
        self._counts_as_seen = is_visible[items] & matches.named[items]
        self._ties = TIE_WEIGHT * ranking.cosines[ranking.best_rows].clip(0) * is_visible[items]

    def best(
        self, allowed: np.ndarray, count: int
    ) -> list[tuple[int, tuple[Moment, tuple[Moment, ...]]]]:
        """Items of the snapshot in order, each with its best moment and the others that are worth listing."""
        matches, allowed = self._matches, allowed[self._items]
        worded = np.maximum(matches.by_line, matches.by_name) + self._ties
        by_words = np.flatnonzero(allowed & np.isfinite(worded))
        by_words = by_words[np.argsort(-worded[by_words], kind="stable")[:count]]
        by_sight = self._ranking.top(allowed & self._counts_as_seen, count, matches.bonus)
        found = [
            (self._items[own], self._moments(own)) for own in dict.fromkeys([*by_sight, *by_words])
        ]
        return sorted(found, key=lambda entry: -_standing(entry[1][0]))[:count]

    def _moments(self, own: int) -> tuple[Moment, tuple[Moment, ...]]:
        kept: list[Moment] = []
        for moment in sorted(
            [*self._seen(own), *self._worded(own)], key=lambda moment: -_standing(moment)
        ):
            if not any(other.start < moment.end and moment.start < other.end for other in kept):
                kept.append(moment)
        best, *others = kept
        others = [
            m
            for m in others
            if m.confident or (m.marked is None and m.score >= best.score - NEAR_BEST)
        ]
        return best, tuple(others[:OTHER_MOMENTS])

    def _seen(self, own: int) -> Iterator[Moment]:
        """A name lends its score to the frame that fits best."""
        ranking, matches = self._ranking, self._matches
        if not self._counts_as_seen[own] and not np.isfinite(matches.by_name[own]):
            return
        peaks = ranking.moments(own, 1 + OTHER_MOMENTS)
        rows = np.array([row for row, _, _ in peaks])
        scores, is_unmarked = (
            ranking.score_at(rows) + matches.bonus[own],
            ranking.verdicts[rows] == 0,
        )
        # A lesser peak pools the best frame too, if that is near, and must not pass it on the strength of that.
        scores[is_unmarked] = np.minimum(scores[is_unmarked], scores[is_unmarked][:1])
        for number, (peak, score) in enumerate(zip(peaks, scores)):
            by_name = matches.by_name[own] + self._ties[own] if number == 0 else -np.inf
            if by_name > score or not self._counts_as_seen[own]:
                moment = _moment(ranking, self._query, *peak, by_name)
                yield replace(
                    moment,
                    words=self._words.names_holding(self._items[own], self._text),
                    found_by="name",
                )
            elif number == 0 or not matches.has_phrases:
                yield _moment(ranking, self._query, *peak, score)

    def _worded(self, own: int) -> Iterator[Moment]:
        words, scores = self._words, self._matches.lines
        lines = words.lines_of(self._items[own])
        for line in lines[np.argsort(-scores[lines], kind="stable")[: 1 + OTHER_MOMENTS]]:
            if np.isfinite(scores[line]):
                span, score = (words.starts[line], words.ends[line]), scores[line] + self._ties[own]
                row = self._ranking.gallery.row_at(own, sum(span) / 2)
                moment = _moment(self._ranking, self._query, row, *span, score)
                kind = "spoken" if words.is_spoken[line] else "written"
                yield replace(moment, words=words.texts[line].as_py(), found_by=kind)


def newest_hits(snapshot: Snapshot, filters: Filters, k: int, offset: int) -> list[Hit]:
    items = snapshot.newest_first[filters.allowed(snapshot)[snapshot.newest_first]]
    hits = filter(None, map(HitMaker(snapshot, filters).whole, items[offset:]))
    return list(itertools.islice(hits, min(k, len(items))))


def _standing(moment: Moment) -> float:
    return moment.score + VERDICT_WEIGHT * {True: 1, None: 0, False: -1}[moment.marked]


def _moment(
    ranking: Ranking, query: Query, row: int, start: float, end: float, score: float
) -> Moment:
    marked = bool(ranking.verdicts[row] > 0) if ranking.verdicts[row] else None
    confident = bool(score >= query.confident_from) if marked is None else marked
    return Moment(
        float(start),
        float(end),
        float(ranking.gallery.spans[row, 0]),
        float(score),
        confident,
        marked,
    )
