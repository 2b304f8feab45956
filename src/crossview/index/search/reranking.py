"""Applying a model's rerankers, and then the closer look, to the best hits of a search."""

import itertools
import threading
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from crossview.errors import DownloadError
from crossview.hits import Hit
from crossview.index.extract.clip_descriptors import ClipDescriptorExtractor
from crossview.index.extract.closer_vectors import StoredPreviews
from crossview.index.extract.tokens import TokenExtractor
from crossview.index.search.clip_order import CLIP_DEPTH, ordered_by_descriptors
from crossview.index.search.merge import priority
from crossview.index.search.query import Query
from crossview.index.snapshot.snapshot import Snapshot
from crossview.index.store.store import Store
from crossview.models.closer_look import CloserLook
from crossview.models.encoder import Encoder
from crossview.models.inputs import Candidate
from crossview.models.large_encoder import LargeEncoder
from crossview.models.rerankers import ANY_KIND, KINDS, NetworkReranker, Reranker, rerank
from crossview.progress import say

CandidateMaker = Callable[[list[Hit]], list[Candidate]]


class SecondStage:
    """What one model adds to a search: rerankers for a description, or descriptors for a clip.

    It also keeps the closer look's model, once a search has asked for that.
    """

    def __init__(self, encoder: Encoder, store: Store) -> None:
        self.encoder = encoder
        self._store = store
        self._rerankers = _usable_rerankers(encoder)
        self._large: LargeEncoder | None = None
        self._large_lock = threading.Lock()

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
        return _reordered(
            hits, query, self._rerankers, lambda best: self.candidates(best, snapshot)
        )

    def candidates(self, hits: list[Hit], snapshot: Snapshot) -> list[Candidate]:
        """Return what a trained reranker reads of these hits, which are all of one kind."""
        if hits[0].kind == "video":
            return [_window_around(hit, snapshot) for hit in hits]
        tokens = TokenExtractor(self._store, self.encoder).read([hit.content_id for hit in hits])
        return [Candidate(tokens.get(hit.content_id), hit.path) for hit in hits]

    def closer_look(
        self, snapshot: Snapshot, closer: bool | None, rerank: bool
    ) -> CloserLook | None:
        """Return the closer look, if a search with these arguments of `Index.search` takes one.

        Only a search that asks for it in so many words waits for a download, or for previews.
        """
        is_filled_in = snapshot.settings.closer
        is_wanted = closer
        if is_wanted is None:
            is_wanted = is_filled_in and rerank
        if not is_wanted:
            return None
        try:
            large = self._large_encoder(download=bool(closer))
        except DownloadError as error:
            if closer:
                raise
            say(f"{error} This search takes no closer look; `crossview index` fetches the model.")
            return None
        previews = StoredPreviews(self._store, large)
        return CloserLook(large, previews, is_filled_in, may_encode=bool(closer))

    def _large_encoder(self, download: bool) -> LargeEncoder:
        with self._large_lock:
            if self._large is None:
                self._large = LargeEncoder(self.encoder, download)
            return self._large


def looked_at_closer(
    hits: list[Hit], snapshot: Snapshot, query: Query, closer_look: CloserLook
) -> list[Hit]:
    """Return the hits in the order that the closer look gives the best of them."""

    def best_frames(best: list[Hit]) -> list[Candidate]:
        return [_best_frame(hit, snapshot) for hit in best]

    return _reordered(hits, query, {ANY_KIND: closer_look}, best_frames)


def _reordered(
    hits: list[Hit], query: Query, rerankers: dict[str, Reranker], candidates_of: CandidateMaker
) -> list[Hit]:
    """Return the hits in their new order, with their new scores. Marked ones stay as they are."""
    scores = _corrected_scores(hits, query, rerankers, candidates_of)
    unmarked = [position for position, hit in enumerate(hits) if hit.marked is None]
    best_first = sorted(unmarked, key=lambda position: -scores[position])
    reordered = list(hits)
    for new_position, old_position in zip(unmarked, best_first):
        hit = hits[old_position]
        hit = replace(hit, score=scores[old_position])
        if _is_open_to_reranking(hit):  # words are confident from another score than pictures
            hit = replace(hit, confident=bool(hit.score >= query.confident_from))
        reordered[new_position] = hit
    return reordered


def _corrected_scores(
    hits: list[Hit], query: Query, rerankers: dict[str, Reranker], candidates_of: CandidateMaker
) -> list[float]:
    """Return each hit's score after the rerankers. That of a marked hit means nothing.

    Marked hits still take up places among the best few. Otherwise, which hits are read would
    depend on how many were asked for.
    """

    def own_scores(kind: str, positions: np.ndarray) -> np.ndarray:
        best = [hits[position] for position in positions]
        is_read = [kind in (hit.kind, ANY_KIND) and _is_open_to_reranking(hit) for hit in best]
        scores = np.full(len(best), np.nan)
        if any(is_read):
            candidates = candidates_of(list(itertools.compress(best, is_read)))
            scores[is_read] = rerankers[kind].scores(query.text, query.vector, candidates)
        return scores

    first_scores = np.array([priority(hit) for hit in hits])
    return rerank(first_scores, rerankers, own_scores).tolist()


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


def _best_frame(hit: Hit, snapshot: Snapshot) -> Candidate:
    """Return a photo, or the frame by which a video was found."""
    gallery = snapshot.gallery
    row = gallery.row_at(snapshot.item_of(hit.content_id), hit.time)
    return Candidate(
        gallery.vectors[[row]].astype(np.float32),
        hit.path,
        content=hit.content_id,
        best_time_s=float(gallery.spans[row, 0]),
        score=hit.score,
    )
