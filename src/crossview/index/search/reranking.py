"""Reranking a search's best hits."""

import io
from dataclasses import replace

import numpy as np

from crossview.hits import Hit
from crossview.index.search.query import Query
from crossview.index.snapshot.snapshot import Snapshot
from crossview.index.store.store import Store, one_of, tokens_table
from crossview.models.encoder import Encoder
from crossview.models.inputs import Candidate
from crossview.models.rerankers import KINDS, Reranker, corrected


class SecondStage:
    def __init__(self, encoder: Encoder, store: Store) -> None:
        self.encoder, self._store = encoder, store
        parts = {
            kind: encoder.model.reranker(kind)
            for kind in KINDS
            if kind != "photo" or encoder.model.kept_tokens
        }
        self.rerankers = {
            kind: Reranker(encoder, part)
            for kind, part in parts.items()
            if part and part.config.weight != 0
        }
        self.depth = max(
            (reranker.config.candidates for reranker in self.rerankers.values()), default=0
        )

    def rerank(self, hits: list[Hit], snapshot: Snapshot, query: Query, text: str) -> list[Hit]:
        """The first `depth` change places among themselves. Those that the user marked stay where they are."""
        top, rest = hits[: self.depth], hits[self.depth :]
        scores = np.array([hit.score for hit in top])
        places = [place for place, hit in enumerate(top) if hit.marked is None]
        for kind, reranker in self.rerankers.items():
            seen = [place for place in places if top[place].found_by == "seen"]
            if read := [
                place
                for place in seen
                if top[place].kind == kind and place < reranker.config.candidates
            ]:
                own = reranker.scores(
                    text, query.vector, self.candidates([top[place] for place in read], snapshot)
                )
                scores[read] = corrected(scores[read], own, reranker.config.weight)
        floor = next(
            (hit.score for hit in rest if hit.marked is None), -np.inf
        )  # scores keep falling down the list
        reordered = list(top)
        for place, source in zip(places, sorted(places, key=lambda place: -scores[place])):
            score = max(float(scores[source]), floor)
            reordered[place] = replace(
                top[source], score=score, confident=bool(score >= query.confident_from)
            )
        return reordered + rest

    def candidates(self, hits: list[Hit], snapshot: Snapshot) -> list[Candidate]:
        """For hits of one kind."""
        if hits[0].kind == "photo":
            tokens = self._tokens([hit.content_id for hit in hits])
            return [Candidate(tokens.get(hit.content_id), hit.path) for hit in hits]
        windows = [
            snapshot.gallery.item(snapshot.items[hit.content_id]).around(hit.time or 0)
            for hit in hits
        ]
        return [
            Candidate(window.vectors, hit.path, *window.span, window.spans[:, 0])
            for hit, window in zip(hits, windows)
        ]

    def _tokens(self, contents: list[str]) -> dict[str, np.ndarray]:
        table = tokens_table(self.encoder.model)
        rows = (
            self._store.read(table, None, one_of("content", contents)).to_pylist()
            if self._store.has(table)
            else []
        )
        return {
            row["content"]: np.load(io.BytesIO(row["tokens"]), allow_pickle=False) for row in rows
        }
