"""A search from start to end: encode the query, ask the retrievers, merge, and rerank."""

import itertools
import threading
from collections.abc import Sequence

import numpy as np

from crossview.errors import DownloadError, UsageError
from crossview.hits import Hit, Moment, Span
from crossview.index.marks.marks import Marks
from crossview.index.reader import IndexReader
from crossview.index.search.cues import CueRetriever
from crossview.index.search.feedback import Feedback
from crossview.index.search.footage import FootageRetriever, with_footage_first
from crossview.index.search.frame_scores import FrameScores
from crossview.index.search.merge import merged_hits
from crossview.index.search.names import NameMatches, NameRetriever
from crossview.index.search.query import Example, Like, Query, encode_query
from crossview.index.search.ranking import Peak
from crossview.index.search.reranking import SecondStage, looked_at_closer
from crossview.index.search.retriever import Retriever
from crossview.index.search.visual import VisualRetriever
from crossview.index.search.word_scores import WordQuery, WordScale
from crossview.index.snapshot.filters import Filters
from crossview.index.snapshot.hit_maker import HitMaker
from crossview.index.snapshot.snapshot import Snapshot
from crossview.models.alignment import Alignment, alignment_of
from crossview.models.encoder import Encoder
from crossview.progress import say


class Searcher:
    """Answers the questions that an `Index` is asked. Threads may use it at once."""

    def __init__(self, reader: IndexReader, marks: Marks) -> None:
        self._reader = reader
        self._marks = marks
        self._last_second_stage: SecondStage | None = None
        self._second_stage_lock = threading.Lock()

    def search(
        self,
        text: str | None,
        like: Like | None,
        span: Span | None,
        filters: Filters,
        k: int,
        rerank: bool,
        closer: bool | None,
    ) -> list[Hit]:
        """Return the best k files."""
        if closer and like is not None:
            raise UsageError("A closer look is for a description alone, without a picture.")
        snapshot, encoder = self._reader.current()
        allowed = filters.allowed(snapshot)
        if not allowed.any():
            return []
        frames = self._frame_scores(snapshot, encode_query(encoder, snapshot, text, like, span))
        query = frames.query
        hit_maker = HitMaker(snapshot, filters)

        second_stage = self._second_stage(encoder)
        # `rerank` applies only to a description, and does not turn a clip's descriptors off.
        is_description = like is None
        hits_to_rerank = 0
        if (rerank and is_description) or query.example:
            hits_to_rerank = second_stage.hits_needed(query)
        closer_look = None
        if is_description:
            closer_look = second_stage.closer_look(snapshot, closer, rerank)

        count = max(k, hits_to_rerank)
        if closer_look:
            count = max(count, closer_look.depth + 1)  # those that it reads stay above the next
        retrievers = self._retrievers(frames, allowed, count)
        hits = merged_hits(retrievers, allowed, hit_maker, count)
        if hits_to_rerank:
            hits = second_stage.rerank(hits, snapshot, query)
        if closer_look:
            hits = looked_at_closer(hits, snapshot, query, closer_look)
        if query.example:
            verified = _same_footage(snapshot, query.example, allowed, hit_maker, k)
            hits = with_footage_first(verified, hits)
        return hits[:k]

    def browse(self, filters: Filters, k: int, offset: int) -> list[Hit]:
        """Return k files by date, the newest first."""
        snapshot, _ = self._reader.current()
        is_allowed = filters.allowed(snapshot)[snapshot.newest_first]
        items = snapshot.newest_first[is_allowed][offset:]
        hit_maker = HitMaker(snapshot, filters)
        hits = filter(None, map(hit_maker.whole, items))  # a deleted file gives None
        return list(itertools.islice(hits, min(k, len(items))))

    def curve(self, hit: Hit, text: str | None, like: Like | None) -> list[Moment]:
        """Return each sampled frame of a file as a moment that scores its own cosine."""
        snapshot, encoder = self._reader.current()
        query = encode_query(encoder, snapshot, text, like)
        item = snapshot.item_of(hit.content_id)
        if snapshot.kind(item) == "audio":
            return []
        frames = self._frame_scores(snapshot, query)
        ranking, position = frames.of_whole_item(item)
        rows = ranking.gallery.rows_of(position)
        moments = []
        for row in range(rows.start, rows.stop):
            _, start_s, end_s = ranking.gallery.spans[row]
            frame = Peak(row, start_s, end_s)
            moments.append(frames.query.moment_at(ranking, frame, ranking.cosines[row]))
        return moments

    def alignment(self, hit: Hit, text: str) -> Alignment | None:
        """Return the video reranker's attention around a hit's moment, if it has any."""
        snapshot, encoder = self._reader.current()
        if hit.kind != "video" or encoder.model.reranker("video") is None:
            return None
        (candidate,) = self._second_stage(encoder).candidates([hit], snapshot)
        return alignment_of(encoder, text, candidate)

    def _retrievers(
        self, frames: FrameScores, allowed: np.ndarray, count: int
    ) -> Sequence[Retriever]:
        """List the retrievers. Where two find the same moment with one score, the first wins."""
        snapshot = frames.snapshot
        query = frames.query
        words = WordQuery.parse(query.text, snapshot)
        name_matches = NameMatches(snapshot.names, words)
        visual = VisualRetriever(frames, name_matches)
        scale = WordScale(query, lambda: visual.best_score(allowed, count))
        return [
            visual,
            NameRetriever(frames, name_matches, scale),
            CueRetriever(frames, words, scale),
        ]

    def _frame_scores(self, snapshot: Snapshot, query: Query) -> FrameScores:
        feedback = Feedback(snapshot, self._marks.about(query.text))
        return FrameScores(snapshot, query, feedback)

    def _second_stage(self, encoder: Encoder) -> SecondStage:
        """Keep it between searches, as its networks take a while to load."""
        with self._second_stage_lock:
            second_stage = self._last_second_stage
            if second_stage is None or second_stage.encoder is not encoder:
                second_stage = SecondStage(encoder, self._reader.store)
                self._last_second_stage = second_stage
            return second_stage


def _same_footage(
    snapshot: Snapshot, example: Example, allowed: np.ndarray, hit_maker: HitMaker, k: int
) -> list[Hit]:
    """Verified footage outranks any likeness, so it is not merged with the other retrievers."""
    try:
        return merged_hits([FootageRetriever(snapshot, example, hit_maker)], allowed, hit_maker, k)
    except DownloadError as error:
        say(
            f"{error} Until then, a search finds similar videos "
            "but cannot tell the very same footage."
        )
        return []
