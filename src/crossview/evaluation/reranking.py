"""Retrieval in two stages, as search does it. Shapes: Q texts, I items."""

from collections.abc import Mapping, Sequence

import numpy as np

from crossview.data.rows import Row
from crossview.evaluation.items import Items
from crossview.evaluation.measures import Scores
from crossview.evaluation.row_inputs import RowInputs
from crossview.index.search.ranking import Gallery, score_matrix
from crossview.index.store.store import Store
from crossview.media.files import media_kind
from crossview.models.encoder import Encoder
from crossview.models.rerankers import KINDS, Reranker, corrected
from crossview.progress import Bar


class TwoStages:
    """A scorer for `measure_retrieval`. A model that is only a reranker scores every pair.

    candidates overrides how many the rerankers read; 0 turns them off. With both_ways, they also rerank each
    item's texts. runtime is theirs, if it is not the encoder's.
    """

    def __init__(
        self,
        encoder: Encoder,
        store: Store | None,
        candidates: int | None = None,
        both_ways: bool = False,
        runtime: str | None = None,
    ) -> None:
        self.encoder, self._candidates, self._both_ways = encoder, candidates, both_ways
        parts = {
            kind: part
            for kind in KINDS
            if candidates != 0 and (part := encoder.model.reranker(kind))
        }
        self.rerankers = {kind: Reranker(encoder, part, runtime) for kind, part in parts.items()}
        self.weights = {kind: part.config.weight for kind, part in parts.items()}
        self._inputs = {
            kind: RowInputs(encoder, part.config, store) for kind, part in parts.items()
        }
        self.items = Items(encoder, store) if "image" in encoder.model.parts or not parts else None
        source = self.items or next(iter(self._inputs.values()))
        self.contents, self.failed = source.contents, source.failed
        self._own: dict[tuple[str, Row], float] = {}

    def add(self, rows: Sequence[Row]) -> None:
        for (
            kind,
            inputs,
        ) in self._inputs.items():  # first, as a photo's tokens bring its vector along
            own = [row for row in rows if media_kind(row.media) == kind or not self.items]
            inputs.add(row.media for row in own)
            inputs.prepare(own)
        if self.items:
            self.items.add(row.media for row in rows)

    def __call__(self, texts: list[str], rows: Sequence[Row]) -> Scores:
        first, vectors = np.zeros((len(texts), len(rows))), {}
        if self.items:
            gallery = Gallery.of([self.items.of(row) for row in rows])
            vectors = dict(zip(texts, queries := self.encoder.encode_text(texts)))
            first = score_matrix(gallery, queries)
        kinds = [
            kind
            for kind in self.rerankers
            if any(row.media in self._inputs[kind].contents for row in rows)
        ]
        if not kinds:
            return Scores(first, first)
        final, to_text, alone = first.astype(float), first.astype(float), first.astype(float)
        for kind in kinds:
            count = (
                (self._candidates or self.rerankers[kind].config.candidates)
                if self.items
                else first.size
            )
            own = self._scores(kind, texts, rows, vectors, forth := _among_best(first, count))
            final = (
                _reranked(final, own, forth, self.weights[kind])
                if self.items
                else np.nan_to_num(own)
            )
            alone = np.where(
                np.isnan(own), alone, own - np.nanmin(own, initial=0) + 2
            )  # above any cosine
            if self._both_ways or not self.items:
                own = self._scores(
                    kind, texts, rows, vectors, (back := _among_best(first.T, count)).T
                )
                to_text = (
                    _reranked(to_text.T, own.T, back, self.weights[kind]).T
                    if self.items
                    else np.nan_to_num(own)
                )
        return Scores(final, to_text, first if self.items else None, alone)

    def _scores(
        self,
        kind: str,
        texts: list[str],
        rows: Sequence[Row],
        vectors: Mapping[str, np.ndarray],
        wanted: np.ndarray,
    ) -> np.ndarray:
        """The reranker's own, where wanted (Q, I) and of its kind; elsewhere NaN."""
        inputs, own = self._inputs[kind], np.full(wanted.shape, np.nan)
        wanted = wanted & [row.media in inputs.contents for row in rows]
        spans = [Row("", row.media, start=row.start, end=row.end) for row in rows]
        for number, text in enumerate(Bar(texts, "Reranking", unit="text", delay=3)):
            chosen = [spans[item] for item in np.flatnonzero(wanted[number])]
            if new := [span for span in chosen if (text, span) not in self._own]:
                candidates = [inputs.candidate(span, vectors.get(text)) for span in new]
                scores = self.rerankers[kind].scores(text, vectors.get(text), candidates)
                self._own |= zip(((text, span) for span in new), scores.tolist())
            own[number, wanted[number]] = [self._own[text, span] for span in chosen]
        return own


def _among_best(scores: np.ndarray, count: int) -> np.ndarray:
    """Whether each is among its row's best."""
    return np.argsort(-scores, axis=1, kind="stable").argsort(axis=1) < count


def _reranked(
    first: np.ndarray, own: np.ndarray, is_best: np.ndarray, weight: float | None
) -> np.ndarray:
    """The best stay above the others, whatever their corrections: the others sink if need be."""
    scores = np.stack([corrected(*row, weight) for row in zip(first, own)])
    lowest, highest = (
        np.where(is_best, scores, np.inf).min(axis=1),
        np.where(is_best, -np.inf, scores).max(axis=1),
    )
    return scores - ~is_best * np.maximum(highest - lowest + 1e-9, 0)[:, None]
