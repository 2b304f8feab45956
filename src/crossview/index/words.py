"""Finding a query's words in what is said, in subtitles, and in names and keywords.

Shapes: L lines, I items, T terms. A term's weight is its information: the logarithm of how rare it is.
"""

import os
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crossview.index.records import SPEECH
from crossview.index.snapshot import Snapshot
from crossview.index.store import Store
from crossview.index.terms import Term, folded, is_more_than_quotes, phrases_of, terms_of
from crossview.storage import printable

USUAL_LINES = 1000  # what a term's `usual_count` is of
MIN_COVERAGE = 0.6  # of the query's weight, that a line has to hold
MIN_SPOKEN_COVERAGE = 0.4  # a transcript has wrong words
NEXT_LINE_S = 2.0  # a sentence may run on into a line that starts this soon

# Word matches are put on the scale of cosines. One rare word stands where a picture starts to be confident, and a
# common one below. It takes a match that is far beyond chance in this many lines to pass a good picture.
RARE_WEIGHT, COSINE_A_WEIGHT, COSINE_A_GAP = 5.0, 0.008, 0.06
CHANCE_WEIGHT, SURE_WEIGHT = 3.0, 17.0  # beyond the logarithm of the number of lines
ABOVE_BEST = 0.02
NAME_BONUS = 0.03  # added to what is seen, for a name that holds all of the query


@dataclass(frozen=True)
class Matches:
    """Scores are minus infinity where there is no match."""

    lines: np.ndarray  # (L,)
    by_line: np.ndarray  # (I,): each item's best line
    by_name: np.ndarray  # (I,)
    bonus: np.ndarray  # (I,)
    named: np.ndarray  # (I,): whether its names hold every quoted phrase, which is all if there is none
    has_phrases: bool


class Words:
    def __init__(self, store: Store, snapshot: Snapshot) -> None:
        rows = store.read("words", ["content", "source", "start_s", "end_s", "text", "terms"], "text IS NOT NULL")
        items = pc.index_in(rows["content"], pa.array(snapshot.contents, pa.string()))
        rows = rows.append_column("item", items).filter(items.is_valid()).sort_by("item")  # stable: lines keep order
        self.texts, self._terms = rows["text"], rows["terms"].combine_chunks()
        self.items, self.starts, self.ends = (rows[name].to_numpy() for name in ("item", "start_s", "end_s"))
        self.is_spoken = pc.equal(rows["source"], SPEECH).to_numpy()
        gaps = self.starts[1:] - self.ends[:-1]
        self._runs_on = np.r_[(self.items[1:] == self.items[:-1]) & (np.abs(gaps) < NEXT_LINE_S), False][: len(rows)]

        # A folder is one name however many files it holds, or a large one would make its own name common.
        owners = defaultdict(list)
        for item, places in enumerate(snapshot.places):
            for place in places:
                folder, _, name = place.relative.rpartition("/")
                owners[f"{os.path.basename(snapshot.roots[place.root].path)}/{folder}"].append(item)
                owners[name.rpartition(".")[0]].append(item)
        for row in store.read("contents", ["content", "keywords"], "array_length(keywords) > 0").to_pylist():
            for keyword in row["keywords"] if row["content"] in snapshot.items else []:
                owners[keyword].append(snapshot.items[row["content"]])
        self._count, self._names = len(snapshot.contents), list(map(printable, owners))
        self._name_terms = folded(self._names)
        self._name_of = np.repeat(np.arange(len(owners)), list(map(len, owners.values())))
        self._item_of = np.array([item for items in owners.values() for item in items], int)

    def match(self, query: str, confident_from: float, best_seen: float) -> Matches:
        terms, phrases, ceiling = terms_of(query), phrases_of(query), max(best_seen, confident_from) + ABOVE_BEST
        # With no subtitles or speech to find it in, a quotation within a description is what a sign or a shirt says.
        if not len(self.items) and is_more_than_quotes(query):
            phrases = [phrase for phrase in phrases if _holding(self._name_terms, phrase).any()]

        def score(
            weight: np.ndarray, total: float, count: int, is_quoted: np.ndarray, least: np.ndarray | float
        ) -> np.ndarray:
            coverage = weight / max(total, 1e-9)
            beyond = (weight - np.log(count + USUAL_LINES) - CHANCE_WEIGHT) / (SURE_WEIGHT - CHANCE_WEIGHT)
            sureness = beyond.clip(0, 1) * ((coverage - MIN_COVERAGE) / (1 - MIN_COVERAGE)).clip(0, 1)
            level = confident_from + sureness * (ceiling - confident_from) - COSINE_A_GAP * (1 - coverage)
            level -= COSINE_A_WEIGHT * np.maximum(RARE_WEIGHT - weight, 0)
            if phrases:
                return np.where(is_quoted, np.maximum(level, confident_from + 1e-3 * coverage), -np.inf)
            return np.where(coverage >= least, level, -np.inf)

        holds, weights = _find(self._terms, terms)
        own, joined = holds @ weights, (holds | self._next(holds)) @ weights
        # Two lines count as one only if each brings something, and then a little less than one line would.
        weight = np.where(joined > self._next(own), np.maximum(own, joined * 0.97), own)
        is_quoted, has_all = np.zeros(len(weight), bool), np.ones(self._count, bool)
        for quoting in map(self._with_phrase, phrases):
            is_quoted |= quoting
            has_all &= self._by_item(self.items[quoting])
        # Some words of a long query; one of two is a coincidence.
        least = np.where(self.is_spoken & (weight > 2 * RARE_WEIGHT), MIN_SPOKEN_COVERAGE, MIN_COVERAGE)
        lines = score(weight, weights.sum(), len(weight), is_quoted & has_all[self.items], least)
        np.maximum.at(by_line := np.full(self._count, -np.inf), self.items, lines)

        holds, weights = _find(self._name_terms, terms)
        weight, named = np.zeros(self._count), np.ones(self._count, bool)
        for column, each in zip(holds.T, weights):
            weight += each * self._by_item(self._item_of[column[self._name_of]])
        for phrase in phrases:
            named &= self._by_item(self._item_of[_holding(self._name_terms, phrase)[self._name_of]])
        bonus = NAME_BONUS * weight / max(weights.sum(), 1e-9) * np.minimum(weight / RARE_WEIGHT, 1) ** 2
        by_name = score(weight, weights.sum(), len(self._names), named, MIN_COVERAGE)
        return Matches(lines, by_line, by_name, bonus, named, bool(phrases))

    def lines_of(self, item: int) -> np.ndarray:
        return np.arange(*np.searchsorted(self.items, [item, item + 1]))

    def names_holding(self, item: int, query: str) -> str:
        own = self._name_of[self._item_of == item]
        holds = _find(self._name_terms.take(own), terms_of(query))[0].any(axis=1)
        return ", ".join(dict.fromkeys(self._names[number].strip("/") for number in own[holds]))

    def _next(self, values: np.ndarray) -> np.ndarray:
        """For each line, the value of the line that it runs on into, or zero."""
        return (np.roll(values, -1, axis=0).T * self._runs_on).T

    def _with_phrase(self, phrase: str) -> np.ndarray:
        alone = _holding(self._terms, phrase)
        first = np.flatnonzero(self._runs_on & ~self._next(alone))
        pair = pc.utf8_rtrim(self._terms.take(first), " "), self._terms.take(first + 1)
        alone[first] |= _holding(pc.binary_join_element_wise(*pair, pa.scalar("", pa.large_string())), phrase)
        return alone

    def _by_item(self, items: np.ndarray) -> np.ndarray:
        return np.bincount(items, minlength=self._count) > 0


def _holding(lines: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(lines, pattern).to_numpy(zero_copy_only=False)


def _find(lines: pa.Array, terms: list[Term]) -> tuple[np.ndarray, np.ndarray]:
    """Which lines hold each term (L, T), and the terms' weights (T,)."""
    holds = np.array([_holding(lines, term.pattern) for term in terms], bool).reshape(len(terms), len(lines)).T
    rarities = (len(lines) + USUAL_LINES) / (holds.sum(axis=0) + [term.usual_count for term in terms])
    return holds, np.log(rarities) * [term.share for term in terms]
