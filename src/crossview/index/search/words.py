"""Finding a query's words in what is said, in subtitles, and in names and keywords.

Shapes: L lines, I items, M items that match at all, T terms.
A term's weight is its information: the logarithm of how rare it is.
"""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from crossview.index.snapshot.arrays import Arrays, section
from crossview.index.snapshot.inverted_index import InvertedIndex, distinct, matching, ranges
from crossview.index.terms import Term, is_more_than_quotes, large, phrases_of, terms_of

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
    items: np.ndarray  # (M,), rising
    by_line: np.ndarray  # (M,): each item's best line
    by_name: np.ndarray  # (M,)
    bonus: np.ndarray  # (M,)
    named: (
        np.ndarray
    )  # (I,): whether its names hold every quoted phrase, which is all if there is none
    has_phrases: bool

    def among(self, items: np.ndarray) -> "Matches":
        """The same for exactly these items."""
        places = self.items.searchsorted(items)
        places[np.append(self.items, -1)[places] != items] = -1
        by_line, by_name = (
            np.append(scores, -np.inf)[places] for scores in (self.by_line, self.by_name)
        )
        return replace(
            self,
            items=items,
            by_line=by_line,
            by_name=by_name,
            bonus=np.append(self.bonus, 0)[places],
        )


class Words:
    def __init__(self, arrays: Arrays, count: int) -> None:
        self.texts, self.is_spoken = arrays["text"], arrays["is_spoken"]
        self.items, self.starts, self.ends = arrays["item"], arrays["start_s"], arrays["end_s"]
        gaps = self.starts[1:] - self.ends[:-1]
        self._runs_on = np.r_[
            (self.items[1:] == self.items[:-1]) & (np.abs(gaps) < NEXT_LINE_S), False
        ][: len(self.items)]
        self._in_lines, self._in_names = (
            InvertedIndex(**section(name, arrays)) for name in ("in_lines", "in_names")
        )
        self._count, self._names = count, arrays["names"]
        # Name n belongs to the items from _name_bounds[n] on.
        self._name_bounds, self._name_items = arrays["name_bounds"], arrays["name_items"]

    def match(self, query: str, confident_from: float, best_seen: float) -> Matches:
        terms, phrases, ceiling = (
            terms_of(query),
            phrases_of(query),
            max(best_seen, confident_from) + ABOVE_BEST,
        )
        # With no subtitles or speech to find it in, a quotation within a description is what a sign or a shirt says.
        if not len(self.items) and is_more_than_quotes(query):
            phrases = [phrase for phrase in phrases if len(matching(self._in_names.lines, phrase))]

        def score(
            weight: np.ndarray,
            total: float,
            count: int,
            is_quoted: np.ndarray,
            least: np.ndarray | float,
        ) -> np.ndarray:
            coverage = weight / max(total, 1e-9)
            beyond = (weight - np.log(count + USUAL_LINES) - CHANCE_WEIGHT) / (
                SURE_WEIGHT - CHANCE_WEIGHT
            )
            sureness = beyond.clip(0, 1) * ((coverage - MIN_COVERAGE) / (1 - MIN_COVERAGE)).clip(
                0, 1
            )
            level = (
                confident_from
                + sureness * (ceiling - confident_from)
                - COSINE_A_GAP * (1 - coverage)
            )
            level -= COSINE_A_WEIGHT * np.maximum(RARE_WEIGHT - weight, 0)
            if phrases:
                return np.where(
                    is_quoted, np.maximum(level, confident_from + 1e-3 * coverage), -np.inf
                )
            return np.where(coverage >= least, level, -np.inf)

        holding, weights = _find(self._in_lines, terms)
        own, joined = np.zeros((2, len(self.items)))
        for numbers, each in zip(holding, weights):
            own[numbers] += each
            joined[np.concatenate([numbers, numbers[self._runs_on[numbers - 1]] - 1])] += (
                each  # once, if in both
            )
        # Two lines count as one only if each brings something, and then a little less than one line would.
        weight = np.where(joined > self._next(own), np.maximum(own, joined * 0.97), own)
        is_quoted, has_all = np.zeros(len(weight), bool), np.ones(self._count, bool)
        for quoting in map(self._with_phrase, phrases):
            is_quoted |= quoting
            has_all &= self._by_item(self.items[quoting])
        # Some words of a long query; one of two is a coincidence.
        least = np.where(
            self.is_spoken & (weight > 2 * RARE_WEIGHT), MIN_SPOKEN_COVERAGE, MIN_COVERAGE
        )
        lines = score(weight, weights.sum(), len(weight), is_quoted & has_all[self.items], least)
        in_lines = np.flatnonzero(np.isfinite(lines))

        holding, weights = _find(self._in_names, terms)
        owners, named = list(map(self._named, holding)), np.ones(self._count, bool)
        for phrase in phrases:
            named &= self._by_item(self._named(matching(self._in_names.lines, phrase)))
        quoted = [named.nonzero()[0]] if phrases else []
        items = distinct(np.concatenate([self.items[in_lines], *owners, *quoted]), self._count)
        by_line, weight = np.full(len(items), -np.inf), np.zeros(len(items))
        np.maximum.at(by_line, items.searchsorted(self.items[in_lines]), lines[in_lines])
        for own_items, each in zip(owners, weights):
            weight[items.searchsorted(own_items)] += each
        bonus = (
            NAME_BONUS
            * weight
            / max(weights.sum(), 1e-9)
            * np.minimum(weight / RARE_WEIGHT, 1) ** 2
        )
        by_name = score(weight, weights.sum(), len(self._names), named[items], MIN_COVERAGE)
        return Matches(lines, items, by_line, by_name, bonus, named, bool(phrases))

    def lines_of(self, item: int) -> np.ndarray:
        return np.arange(*np.searchsorted(self.items, [item, item + 1]))

    def names_holding(self, item: int, query: str) -> str:
        own = (
            np.searchsorted(self._name_bounds, np.flatnonzero(self._name_items == item), "right")
            - 1
        )
        own = own[
            np.isin(own, np.concatenate([own[:0], *_find(self._in_names, terms_of(query))[0]]))
        ]
        return ", ".join(dict.fromkeys(self._names[number].as_py().strip("/") for number in own))

    def _named(self, names: np.ndarray) -> np.ndarray:
        """The items that bear any of these names, rising."""
        return distinct(self._name_items[ranges(self._name_bounds, names)], self._count)

    def _next(self, values: np.ndarray) -> np.ndarray:
        """For each line, the value of the line that it runs on into, or zero."""
        return np.roll(values, -1) * self._runs_on

    def _with_phrase(self, phrase: str) -> np.ndarray:
        lines, alone = self._in_lines.lines, np.zeros(len(self.items), bool)
        alone[matching(lines, phrase)] = True
        first = np.flatnonzero(self._runs_on & ~self._next(alone))
        pair = pc.utf8_rtrim(lines.take(first), " "), lines.take(first + 1)
        alone[first[matching(pc.binary_join_element_wise(*pair, large("")), phrase)]] = True
        return alone

    def _by_item(self, items: np.ndarray) -> np.ndarray:
        return np.bincount(items, minlength=self._count) > 0


def _find(inverted_index: InvertedIndex, terms: list[Term]) -> tuple[list[np.ndarray], np.ndarray]:
    """The lines that hold each term, and the terms' weights (T,)."""
    holding = list(map(inverted_index.with_term, terms))
    counts = np.array([len(lines) + term.usual_count for lines, term in zip(holding, terms)])
    return holding, np.log((len(inverted_index.lines) + USUAL_LINES) / counts) * [
        term.share for term in terms
    ]
