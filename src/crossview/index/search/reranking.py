"""Applying a model's rerankers to the best hits of a search."""

import itertools
from dataclasses import replace

import numpy as np

from crossview.hits import Hit
from crossview.index.extract.clip_descriptors import ClipDescriptorExtractor
from crossview.index.extract.tokens import TokenExtractor
from crossview.index.search.clip_order import CLIP_DEPTH, ordered_by_descriptors
from crossview.index.search.merge import priority
from crossview.index.search.query import Query
from crossview.index.snapshot.snapshot import Snapshot
from crossview.index.store.store import Store
from crossview.models.encoder import Encoder
from crossview.models.inputs import Candidate
from crossview.models.rerankers import KINDS, NetworkReranker, Reranker, rerank


class SecondStage:
    """What one model adds to a search: rerankers for a description, or descriptors for a clip."""

    def __init__(self, encoder: Encoder, store: Store) -> None:
        self.encoder = encoder
        self._store = store
        self._rerankers = _usable_rerankers(encoder)

    def hits_needed(self, query: Query) -> int:
        """Return how many of the best hits it has to be given, which is zero if it has no say."""
        if query.example:
            is_clip = query.example.path is not None
            has_descriptors = ClipDescriptorExtractor.is_used_with(self.encoder.model)
            return CLIP_DEPTH if is_clip and has_descriptors else 0
        if not self._rerankers:
            return 0
        depth = max(reranker.depth for reranker in self._rerankers.values())
        return depth + 1  # the reranked have to stay above the next hit

    def rerank(self, hits: list[Hit], snapshot: Snapshot, query: Query) -> list[Hit]:
        """Return the hits in their new order. Those that the user marked stay where they are."""
        if query.example:
            descriptors = ClipDescriptorExtractor(self._store, self.encoder)
            return ordered_by_descriptors(hits, snapshot, query.example, descriptors)

        scores = self._corrected_scores(hits, snapshot, query)
        unmarked = [position for position, hit in enumerate(hits) if hit.marked is None]
        best_first = sorted(unmarked, key=lambda position: -scores[position])
        reordered = list(hits)
        for new_position, old_position in zip(unmarked, best_first):
            score = scores[old_position]
            confident = bool(score >= query.confident_from)
            reordered[new_position] = replace(hits[old_position], score=score, confident=confident)
        return reordered

    def candidates(self, hits: list[Hit], snapshot: Snapshot) -> list[Candidate]:
        """Return what a reranker reads of these hits, which are all of one kind."""
        if hits[0].kind == "video":
            return [_window_around(hit, snapshot) for hit in hits]
        tokens = TokenExtractor(self._store, self.encoder).read([hit.content_id for hit in hits])
        return [Candidate(tokens.get(hit.content_id), hit.path) for hit in hits]

    def _corrected_scores(self, hits: list[Hit], snapshot: Snapshot, query: Query) -> list[float]:
        """Return each hit's score after the rerankers. That of a marked hit means nothing.

        Marked hits still take up places among the best few. Otherwise, which hits are read would
        depend on how many were asked for.
        """

        def own_scores(kind: str, positions: np.ndarray) -> np.ndarray:
            best = [hits[position] for position in positions]
            is_read = [hit.kind == kind and _is_open_to_reranking(hit) for hit in best]
            scores = np.full(len(best), np.nan)
            if any(is_read):
                candidates = self.candidates(list(itertools.compress(best, is_read)), snapshot)
                scores[is_read] = self._rerankers[kind].scores(query.text, query.vector, candidates)
            return scores

        first_scores = np.array([priority(hit) for hit in hits])
        return rerank(first_scores, self._rerankers, own_scores).tolist()


def _is_open_to_reranking(hit: Hit) -> bool:
    """A reranker looks at pictures, so it cannot judge a hit that was found by its words."""
    return hit.marked is None and hit.found_by == "seen"


def _usable_rerankers(encoder: Encoder) -> dict[str, Reranker]:
    """Leave out a reranker that gained nothing, and one whose tokens the index does not keep."""
    rerankers: dict[str, Reranker] = {}
    for kind in KINDS:
        part = encoder.model.reranker(kind)
        if part is None or part.config.weight == 0:
            continue
        if kind == "photo" and not TokenExtractor.is_used_with(encoder.model):
            continue
        rerankers[kind] = NetworkReranker(encoder, part)
    return rerankers


def _window_around(hit: Hit, snapshot: Snapshot) -> Candidate:
    video = snapshot.gallery.item(snapshot.item_of(hit.content_id))
    window = video.around(hit.time or 0)
    start_s, end_s = window.span
    return Candidate(window.vectors, hit.path, start_s, end_s, times_s=window.spans[:, 0])
