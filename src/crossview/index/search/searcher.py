"""A search from start to end: read the query, encode it, ask the retrievers, merge, and rerank."""

import itertools
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from crossview.errors import DownloadError
from crossview.hits import Hit, Moment
from crossview.index.marks.marks import Marks
from crossview.index.reader import IndexReader
from crossview.index.search.captions import WHOLE_COVERAGE, CaptionMatches, CaptionRetriever
from crossview.index.search.cues import CueRetriever
from crossview.index.search.feedback import Feedback
from crossview.index.search.footage import FootageRetriever, with_footage_first
from crossview.index.search.frame_scores import FrameScores
from crossview.index.search.known_names import KnownNames, NameMemory
from crossview.index.search.merge import merged_hits
from crossview.index.search.names import NameMatches, NameRetriever
from crossview.index.search.picture_text import PictureTextRetriever
from crossview.index.search.query import Example, Query, encode_query
from crossview.index.search.ranking import Peak
from crossview.index.search.request import Request
from crossview.index.search.reranking import SecondStage, looked_at_closer
from crossview.index.search.retriever import Retriever
from crossview.index.search.scope import lifts, passing_items, understand_in
from crossview.index.search.subjects import SubjectRetriever, Subjects, SubjectScores
from crossview.index.search.unwanted import steered_away, surely_matching
from crossview.index.search.visual import VisualRetriever
from crossview.index.search.word_scores import MIN_COVERAGE, WordQuery, WordScale
from crossview.index.snapshot.filters import Filters
from crossview.index.snapshot.hit_maker import HitMaker
from crossview.index.snapshot.snapshot import Snapshot
from crossview.models.alignment import Alignment, alignment_of
from crossview.models.encoder import Encoder
from crossview.models.text import clean_text
from crossview.progress import say
from crossview.understanding.parser import Understanding, understand

_FIRST_K_OF_ALL = 100


class Searcher:
    """Answers the questions that an `Index` is asked. Threads may use it at once."""

    def __init__(self, reader: IndexReader, marks: Marks) -> None:
        self._reader = reader
        self._marks = marks
        self.names = NameMemory(marks)
        self._last_second_stage: SecondStage | None = None
        self._second_stage_lock = threading.Lock()

    def search(self, request: Request) -> list[Hit]:
        """Return the best files for a request."""
        snapshot, encoder = self._reader.current()
        names = self.names.of(snapshot)
        understanding = _understanding_of(request, names)
        allowed = request.filters.allowed(snapshot)
        if understanding.narrows:
            allowed &= passing_items(snapshot, understanding)
        hit_maker = HitMaker(snapshot, request.filters)
        unwanted = []
        for text in request.without:
            is_named = None if request.literal else self._surely_named(text, names, encoder)
            if is_named is not None:
                allowed &= ~is_named
                continue
            query = encode_query(encoder, snapshot, text)
            unwanted.append(query)
            allowed &= ~surely_matching(self._frame_scores(snapshot, query, text))

        description = understanding.text
        subjects = None if request.literal else Subjects.of(description, names, encoder)
        if subjects:
            allowed &= subjects.passing_items()
            description = subjects.read.words
        if not clean_text(description) and not request.examples:
            return _newest_hits(snapshot, allowed, hit_maker, request.k)
        if subjects and subjects.read.wanted:
            query = subjects.query(request.examples, request.span)
            request = replace(request, rerank=False, closer=False)  # no model knows the names
        else:
            subjects = None
            query = encode_query(encoder, snapshot, description, request.examples, request.span)
        if not allowed.any():
            return []
        if unwanted:
            query = steered_away(query, unwanted, snapshot)
        # Marks are made for the query as it was typed.
        frames = self._frame_scores(snapshot, query, request.text, subjects)
        item_lifts = lifts(snapshot, understanding)

        def best_hits(k: int) -> list[Hit]:
            return self._best_hits(request, encoder, frames, allowed, item_lifts, hit_maker, k)

        if request.k is None:
            return _all_confident(best_hits)
        return best_hits(request.k)

    def understand(self, text: str) -> Understanding:
        """Return how a search would read a query."""
        if not self._reader.store.exists():
            return understand(text)
        return understand_in(self.names.of(self._reader.snapshot()), text)

    def browse(self, filters: Filters, k: int, offset: int) -> list[Hit]:
        """Return k files by date, the newest first."""
        snapshot, _ = self._reader.current()
        hit_maker = HitMaker(snapshot, filters)
        return _newest_hits(snapshot, filters.allowed(snapshot), hit_maker, k, offset)

    def curve(self, hit: Hit, request: Request) -> list[Moment]:
        """Return each sampled frame of a file as a moment that scores its own cosine."""
        snapshot, encoder = self._reader.current()
        names = self.names.of(snapshot)
        description = _understanding_of(request, names).text or request.text
        subjects = Subjects.of(description, names, encoder)
        if subjects and subjects.read.wanted:
            query = subjects.query(request.examples)
        else:
            subjects = None
            query = encode_query(encoder, snapshot, description, request.examples)
        item = snapshot.item_of(hit.content_id)
        if snapshot.kind(item) == "audio":
            return []
        frames = self._frame_scores(snapshot, query, request.text, subjects)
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

    def _best_hits(
        self,
        request: Request,
        encoder: Encoder,
        frames: FrameScores,
        allowed: np.ndarray,
        item_lifts: np.ndarray | None,
        hit_maker: HitMaker,
        k: int,
    ) -> list[Hit]:
        """Ask the retrievers, merge what they find, and let the second stage correct the best."""
        snapshot = frames.snapshot
        query = frames.query
        second_stage = self._second_stage(encoder)
        # `rerank` applies only to a description, and does not turn a clip's descriptors off.
        is_description = not request.examples
        hits_to_rerank = 0
        if (request.rerank and is_description) or query.example:
            hits_to_rerank = second_stage.hits_needed(query)
        closer_look = None
        if is_description:
            closer_look = second_stage.closer_look(snapshot, request.closer, request.rerank)

        count = max(k, hits_to_rerank)
        if closer_look:
            count = max(count, closer_look.depth + 1)  # those that it reads stay above the next
        retrievers = self._retrievers(encoder, frames, allowed, count, item_lifts)
        hits = merged_hits(retrievers, allowed, hit_maker, count)
        if hits_to_rerank:
            hits = second_stage.rerank(hits, snapshot, query)
        if closer_look:
            hits = looked_at_closer(hits, snapshot, query, closer_look)
        if query.example:
            verified = _same_footage(snapshot, query.example, allowed, hit_maker, k)
            hits = with_footage_first(verified, hits)
        return hits[:k]

    def _surely_named(self, text: str, names: KnownNames, encoder: Encoder) -> np.ndarray | None:
        """Return whether each item surely fits a text that has a name (I,), or None without one."""
        subjects = Subjects.of(text, names, encoder)
        if subjects is None or not subjects.read.wanted:
            return None
        is_named = subjects.surely_shown()
        if subjects.read.rest:
            rest = replace(subjects.query(), text=subjects.read.rest)
            is_named &= surely_matching(self._frame_scores(names.snapshot, rest, text))
        return is_named

    def _retrievers(
        self,
        encoder: Encoder,
        frames: FrameScores,
        allowed: np.ndarray,
        count: int,
        item_lifts: np.ndarray | None,
    ) -> Sequence[Retriever]:
        """List the retrievers. Where two find the same moment with one score, the first wins."""
        snapshot = frames.snapshot
        query = frames.query
        words = WordQuery.parse(query.text, snapshot)
        name_matches = NameMatches(snapshot.names, words)
        # With a name in the query, words that hold only the name or only the rest are no match.
        has_subjects = isinstance(frames, SubjectScores)
        typed = self.names.of(snapshot).typed_captions
        captions = CaptionMatches(snapshot, typed, query.text, encoder.dictionary, has_subjects)
        visual = VisualRetriever(frames, name_matches, item_lifts, captions.bonus)
        scale = WordScale(query, lambda: visual.best_score(allowed, count))
        seen: Retriever = visual
        min_coverage = MIN_COVERAGE
        if isinstance(frames, SubjectScores):
            seen = SubjectRetriever(frames, item_lifts)
            min_coverage = WHOLE_COVERAGE
        retrievers: list[Retriever] = [
            seen,
            NameRetriever(frames, name_matches, scale, min_coverage),
            CaptionRetriever(frames, captions, scale),
            CueRetriever(frames, words, scale),
        ]
        if len(snapshot.picture_texts) and words.terms:
            retrievers.append(PictureTextRetriever(frames, words, scale))
        return retrievers

    def _frame_scores(
        self, snapshot: Snapshot, query: Query, typed: str, subjects: Subjects | None = None
    ) -> FrameScores:
        feedback = Feedback(snapshot, self._marks.about(typed))
        if subjects:
            return SubjectScores(subjects, query, feedback)
        return FrameScores(snapshot, query, feedback)

    def _second_stage(self, encoder: Encoder) -> SecondStage:
        """Keep it between searches, as its networks take a while to load."""
        with self._second_stage_lock:
            second_stage = self._last_second_stage
            if second_stage is None or second_stage.encoder is not encoder:
                second_stage = SecondStage(encoder, self._reader.store)
                self._last_second_stage = second_stage
            return second_stage


def _understanding_of(request: Request, names: KnownNames) -> Understanding:
    if request.literal:
        return Understanding(request.text)
    return understand_in(names, request.text)


def _newest_hits(
    snapshot: Snapshot, allowed: np.ndarray, hit_maker: HitMaker, k: int | None, offset: int = 0
) -> list[Hit]:
    """Return k of the allowed items (I,) by date, or with None all of them."""
    items = snapshot.newest_first[allowed[snapshot.newest_first]][offset:]
    hits = filter(None, map(hit_maker.whole, items))  # a deleted file gives None
    count = len(items) if k is None else min(k, len(items))
    return list(itertools.islice(hits, count))


def _all_confident(best_hits: Callable[[int], list[Hit]]) -> list[Hit]:
    """Ask for more and more hits, until the last one is no longer confident."""
    k = _FIRST_K_OF_ALL
    while True:
        hits = best_hits(k)
        if len(hits) < k or not hits[-1].confident:
            return [hit for hit in hits if hit.confident]
        k *= 4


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
