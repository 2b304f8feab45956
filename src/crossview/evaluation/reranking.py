"""Retrieval in two stages for the rows of a manifest, by the same `rerank` that a search uses.

Shapes: Q texts, I items.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from crossview.data.rows import Row
from crossview.evaluation.items import Items
from crossview.evaluation.measures import Scores
from crossview.evaluation.previews import FilePreviews, best_frame_of
from crossview.evaluation.row_inputs import RowInputs
from crossview.index.search.ranking import score_matrix
from crossview.index.snapshot.gallery import Gallery
from crossview.index.store.store import Store
from crossview.media.files import media_kind
from crossview.models.closer_look import CloserLook
from crossview.models.encoder import Encoder
from crossview.models.large_encoder import LargeEncoder
from crossview.models.rerankers import (
    ANY_KIND,
    KINDS,
    NetworkReranker,
    Reranker,
    best_positions,
    rerank,
)
from crossview.progress import Bar

_ABOVE_ANY_COSINE = 2


class TwoStages:
    """A scorer for `measure_retrieval`. A model that is only a reranker scores every pair."""

    def __init__(
        self,
        encoder: Encoder,
        store: Store | None,
        candidates: int | None = None,
        both_ways: bool = False,
        runtime: str | None = None,
        closer: bool = False,
    ) -> None:
        """Get a model's two stages ready.

        candidates: how many the rerankers read, in place of their own number. 0 turns them off.
        both_ways: also rerank each item's texts.
        runtime: the rerankers' runtime, if it is not the encoder's.
        closer: after them, take the closer look at each text's best few.
        """
        self.encoder = encoder
        self._both_ways = both_ways
        self.rerankers: dict[str, Reranker] = {}
        self._inputs: dict[str, RowInputs] = {}
        for kind in KINDS:
            part = encoder.model.reranker(kind)
            if part and candidates != 0:
                self.rerankers[kind] = NetworkReranker(encoder, part, runtime)
                self.rerankers[kind].depth = candidates or part.config.candidates
                self._inputs[kind] = RowInputs(encoder, part.config, store)

        self._closer_look = None
        if closer:
            large = LargeEncoder(encoder)
            previews = FilePreviews(store, large, encoder.decode_side)
            self._closer_look = CloserLook(large, previews, is_filled_in=False)

        has_first_stage = "image" in encoder.model.parts or not self.rerankers
        self.items = Items(encoder, store) if has_first_stage else None
        file_reader: Items | RowInputs
        if self.items:
            file_reader = self.items
        else:
            file_reader = next(iter(self._inputs.values()))
        self.contents = file_reader.contents
        self.failed = file_reader.failed
        # Training tries several weights on the same pairs, so the rerankers' scores are kept.
        self._remembered: dict[tuple[str, Row], float] = {}

    def add(self, rows: Sequence[Row]) -> None:
        """Read these rows' files."""
        # The rerankers come first, as a photo's tokens bring its vector along.
        for kind, inputs in self._inputs.items():
            rows_of_kind = [row for row in rows if media_kind(row.media) == kind or not self.items]
            inputs.add(row.media for row in rows_of_kind)
            inputs.prepare(rows_of_kind)
        if self.items:
            self.items.add(row.media for row in rows)

    def __call__(self, texts: list[str], rows: Sequence[Row]) -> Scores:
        """Score each text against each row's photo or clip."""
        if self.items is None:
            return self._by_reranker_alone(texts, rows)
        queries = self.encoder.encode_text(texts)
        first = score_matrix(Gallery.of([self.items.of(row) for row in rows]), queries)  # (Q, I)
        scores = self._after_rerankers(first, texts, queries, rows)
        if self._closer_look is None:
            return scores
        to_media = [
            self._after_closer_look(scores.to_media[number], text, queries[number], rows)
            for number, text in enumerate(Bar(texts, "Looking closer", unit="text"))
        ]
        return replace(scores, to_media=np.stack(to_media), first_stage=first)

    def _after_closer_look(
        self, scores: np.ndarray, text: str, query: np.ndarray, rows: Sequence[Row]
    ) -> np.ndarray:
        """Return one text's scores (I,) once the closer look has corrected the best of them."""
        closer_look = self._closer_look
        items = self.items
        assert closer_look and items

        def corrections(_: str, positions: np.ndarray) -> np.ndarray:
            candidates = []
            for position in positions:
                candidate = best_frame_of(items, rows[position], query)
                candidates.append(replace(candidate, score=scores[position]))
            return closer_look.scores(text, query, candidates)

        return rerank(scores, {ANY_KIND: closer_look}, corrections)

    def _after_rerankers(
        self, first: np.ndarray, texts: list[str], queries: np.ndarray, rows: Sequence[Row]
    ) -> Scores:
        """Return the first stage's scores (Q, I) as the model's own rerankers leave them."""
        rerankers = self._rerankers_for(rows)
        if not rerankers:
            return Scores(first, first)
        vectors = dict(zip(texts, queries))

        own = {}  # by kind, the rerankers' own scores (Q, I)
        for kind, reranker in rerankers.items():
            is_wanted = _among_best(first, reranker.depth)
            own[kind] = self._own_scores(kind, texts, rows, vectors, is_wanted)
        to_media = _rerank_each_row(first, rerankers, own)

        to_text = first.astype(float)
        if self._both_ways:
            own_by_item = {}
            for kind, reranker in rerankers.items():
                is_wanted = _among_best(first.T, reranker.depth).T
                own_by_item[kind] = self._own_scores(kind, texts, rows, vectors, is_wanted).T
            to_text = _rerank_each_row(first.T, rerankers, own_by_item).T
        return Scores(to_media, to_text, first, self._in_own_order(first, own))

    def _by_reranker_alone(self, texts: list[str], rows: Sequence[Row]) -> Scores:
        every_pair = np.ones((len(texts), len(rows)), bool)
        scores = np.zeros(every_pair.shape)
        own = {}
        for kind in self._rerankers_for(rows):
            own[kind] = self._own_scores(kind, texts, rows, {}, every_pair)
            scores = np.nan_to_num(own[kind])
        return Scores(scores, scores, None, self._in_own_order(np.zeros(scores.shape), own))

    def _in_own_order(self, first: np.ndarray, own: dict[str, np.ndarray]) -> np.ndarray:
        """Return scores by which the candidates stand in the rerankers' order, above all others."""
        scores = first.astype(float)
        for kind, own_scores in own.items():
            if self.rerankers[kind].gives_corrections:
                own_scores = first + own_scores
            lifted = own_scores - np.nanmin(own_scores, initial=0) + _ABOVE_ANY_COSINE
            scores = np.where(np.isnan(own_scores), scores, lifted)
        return scores

    def _rerankers_for(self, rows: Sequence[Row]) -> dict[str, Reranker]:
        """Return those that can read any of these rows."""
        return {
            kind: reranker
            for kind, reranker in self.rerankers.items()
            if any(row.media in self._inputs[kind].contents for row in rows)
        }

    def _own_scores(
        self,
        kind: str,
        texts: list[str],
        rows: Sequence[Row],
        vectors: Mapping[str, np.ndarray],
        is_wanted: np.ndarray,
    ) -> np.ndarray:
        """Return a reranker's scores (Q, I) of the wanted pairs of its kind, and NaN elsewhere."""
        is_of_kind = np.array([row.media in self._inputs[kind].contents for row in rows])
        clips = [Row("", row.media, start=row.start, end=row.end) for row in rows]  # without text
        scores = np.full(is_wanted.shape, np.nan)
        for number, text in enumerate(Bar(texts, "Reranking", unit="text", delay=3)):
            items = np.flatnonzero(is_wanted[number] & is_of_kind)
            wanted_clips = [clips[item] for item in items]
            scores[number, items] = self._score_text(kind, text, vectors.get(text), wanted_clips)
        return scores

    def _score_text(
        self, kind: str, text: str, vector: np.ndarray | None, clips: list[Row]
    ) -> list[float]:
        new_clips = [clip for clip in clips if (text, clip) not in self._remembered]
        if new_clips:
            candidates = [self._inputs[kind].candidate(clip, vector) for clip in new_clips]
            scores = self.rerankers[kind].scores(text, vector, candidates)
            for clip, score in zip(new_clips, scores.tolist()):
                self._remembered[text, clip] = score
        return [self._remembered[text, clip] for clip in clips]


def _among_best(scores: np.ndarray, count: int) -> np.ndarray:
    """Return whether each score is among the best of its row."""
    is_among_best = np.zeros(scores.shape, bool)
    np.put_along_axis(is_among_best, best_positions(scores, count), True, axis=1)
    return is_among_best


def _rerank_each_row(
    first: np.ndarray, rerankers: dict[str, Reranker], own: dict[str, np.ndarray]
) -> np.ndarray:
    def rerank_row(row: int) -> np.ndarray:
        return rerank(first[row], rerankers, lambda kind, positions: own[kind][row, positions])

    return np.stack([rerank_row(row) for row in range(len(first))])
