"""The retriever of subtitles and speech. Shapes: C cues, I items, M cues that match."""

import numpy as np
import pyarrow.compute as pc

from crossview.index.search.frame_scores import FrameScores
from crossview.index.search.timed_texts import TimedTextRetriever
from crossview.index.search.word_scores import (
    MIN_COVERAGE,
    RARE_WEIGHT,
    WordQuery,
    WordScale,
    coverage_of,
)
from crossview.index.snapshot.inverted_index import lines_at, matching
from crossview.index.terms import large_string

MIN_SPOKEN_COVERAGE = 0.4  # a transcript has wrong words
PAIR_DISCOUNT = 0.97  # two cues that hold the query together count a little less than one would


class CueRetriever(TimedTextRetriever):
    """Finds the cues that hold most of the query, alone or together with the next cue."""

    def __init__(self, frames: FrameScores, query: WordQuery, scale: WordScale) -> None:
        self._frames = frames
        self._cues = frames.snapshot.cues

        cues_by_term, term_weights = query.look_up(self._cues.index)
        query_weight = term_weights.sum()
        weights = self._held_weights(cues_by_term, term_weights)  # (C,)
        if query.phrases:
            is_match = self._quoting(query.phrases)
        else:
            is_match = coverage_of(weights, query_weight) >= self._needed_coverage(weights)

        matches = np.flatnonzero(is_match)  # (M,)
        is_exact = np.ones(len(matches), bool)
        if not query.phrases:
            is_exact = query.equals(lines_at(self._cues.index.lines, matches))
        scores = scale.scores(weights[matches], query_weight, len(self._cues), is_exact)  # (M,)
        super().__init__(frames, self._cues, matches, scores)

    def _explain(self, text_number: int) -> tuple[str, str]:
        found_by = "spoken" if self._cues.is_spoken[text_number] else "written"
        return self._cues.texts[text_number].as_py(), found_by

    def _held_weights(self, cues_by_term: list[np.ndarray], term_weights: np.ndarray) -> np.ndarray:
        """Return how much of the query each cue holds, with the next cue's help if it needs it."""
        alone = np.zeros(len(self._cues))
        with_next = np.zeros(len(self._cues))
        for cues, weight in zip(cues_by_term, term_weights):
            alone[cues] += weight
            preceding = cues[self._cues.runs_on[cues - 1]] - 1
            with_next[np.concatenate([cues, preceding])] += weight  # once, if both have the term

        brings_something = with_next > self._of_next_cue(alone)
        return np.where(brings_something, np.maximum(alone, with_next * PAIR_DISCOUNT), alone)

    def _needed_coverage(self, weights: np.ndarray) -> np.ndarray:
        """Some words of a long query are enough in a transcript. One of two is a coincidence."""
        is_long_match = weights > 2 * RARE_WEIGHT
        return np.where(self._cues.is_spoken & is_long_match, MIN_SPOKEN_COVERAGE, MIN_COVERAGE)

    def _quoting(self, phrases: list[str]) -> np.ndarray:
        """Return which cues hold a phrase, in the files that hold all of them: (C,)."""
        item_count = len(self._frames.snapshot.contents)
        holds_any = np.zeros(len(self._cues), bool)
        file_holds_all = np.ones(item_count, bool)
        for phrase in phrases:
            holds_phrase = self._starting_phrase(phrase)
            holds_any |= holds_phrase
            file_holds_all &= np.bincount(self._cues.items[holds_phrase], minlength=item_count) > 0
        return holds_any & file_holds_all[self._cues.items]

    def _starting_phrase(self, phrase: str) -> np.ndarray:
        """Return in which cues a phrase begins. It may end in the next one: (C,)."""
        lines = self._cues.index.lines
        starts_here = np.zeros(len(self._cues), bool)
        starts_here[matching(lines, phrase)] = True

        firsts = np.flatnonzero(self._cues.runs_on & ~self._of_next_cue(starts_here))
        first_lines = pc.utf8_rtrim(lines_at(lines, firsts), " ")
        second_lines = lines_at(lines, firsts + 1)
        pairs = pc.binary_join_element_wise(first_lines, second_lines, large_string(""))
        starts_here[firsts[matching(pairs, phrase)]] = True
        return starts_here

    def _of_next_cue(self, values: np.ndarray) -> np.ndarray:
        """Return for each cue the value of the cue that it runs on into, or zero."""
        return np.roll(values, -1) * self._cues.runs_on
