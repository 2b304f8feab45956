"""Two models on the same queries: how much was gained, and whether it could be chance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crossview.evaluation.measures import Measured, Question
from crossview.evaluation.report import Section, bar_chart, paragraph, table

MIN_GROUPS = 6  # with fewer independent files or groups, no gain can be told from luck
_RESAMPLES = 2000

Interval = tuple[float, float, float]  # a value, and the ends of its 95% interval


def mean_interval(values: np.ndarray, clusters: np.ndarray) -> Interval:
    """By resampling whole clusters, because the captions of one picture succeed and fail together."""
    members = np.unique(clusters, return_inverse=True)[1]
    sums, counts = np.bincount(members, values), np.bincount(members)
    random = np.random.default_rng(0)
    draws = (random.integers(len(sums), size=len(sums)) for _ in range(_RESAMPLES))
    low, high = np.percentile(
        [sums[draw].sum() / counts[draw].sum() for draw in draws], [2.5, 97.5]
    )
    # Resampling few clusters understates the spread, so widen it as Student's t does the normal's.
    freedom = max(len(sums) - 1, 1)
    widening = (1 + 1.21 / freedom + 1.6 / freedom**2) * (1 + 1 / freedom) ** 0.5
    value = float(values.mean())
    return value, value - widening * float(value - low), value + widening * float(high - value)


def coarser_clusters(pictures: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Choose what to resample for R@1: the pictures, or the queries if there are fewer of those.

    Rows with one query have one rank, so a hundred rows with four captions are four trials.
    """
    if len(np.unique(queries)) < len(np.unique(pictures)):
        return queries
    return pictures


@dataclass(frozen=True)
class AnswerRanks:
    """Where the right answer came, for each of some rows.

    Verdicts go by filtered ranks. Other pictures with the same caption do not count against a row,
    and neither do they answer for it: a query for which thirty pictures are right nearly always
    has one of them first, even by chance, which would hide all that training gained.
    """

    rows: Sequence[Question]
    groups: np.ndarray  # (Q,) what each row is reported under, such as "ko captions"
    ranks: np.ndarray  # (Q,) of the row's own answer, among the wrong ones
    candidates: np.ndarray  # (Q,) how many it was among
    is_first_right: np.ndarray  # (Q,) whether any right answer came first, which is R@1
    queries: np.ndarray  # (Q,) the same number for the same query within a group

    @classmethod
    def of(cls, groups: Mapping[str, Measured]) -> "AnswerRanks":
        measured = list(groups.values())
        return cls(
            rows=[row for each in measured for row in each.rows],
            groups=np.repeat(list(groups), [each.count for each in measured]),
            ranks=np.concatenate([each.by_row.filtered_ranks for each in measured]),
            candidates=np.concatenate([each.by_row.filtered_candidates for each in measured]),
            is_first_right=np.concatenate([each.ranks == 1 for each in measured]),
            queries=np.concatenate([each.by_row.queries for each in measured]),
        )

    @cached_property
    def pictures(self) -> np.ndarray:
        return np.unique([row.cluster for row in self.rows], return_inverse=True)[1]

    @property
    def weights(self) -> np.ndarray:
        """Every group counts the same, however many rows it has; but one of a few rows is mostly noise."""
        _, members, counts = np.unique(self.groups, return_inverse=True, return_counts=True)
        weights = 1 / np.maximum(counts[members], 30)
        return weights / weights.mean()

    @property
    def quality(self) -> float:
        """Mean reciprocal rank. It moves with R@1, with less noise."""
        return float((self.weights / self.ranks).mean())

    def beats_chance(self) -> bool:
        chance = (
            np.log(self.candidates) + np.euler_gamma + 0.5 / self.candidates
        ) / self.candidates
        value, low, _ = mean_interval(self.weights * (1 / self.ranks - chance), self.pictures)
        return value > 1.5 * (value - low)  # three standard errors


@dataclass(frozen=True)
class Comparison:
    before: AnswerRanks
    after: AnswerRanks

    def gain(self) -> Interval:
        """In mean reciprocal rank, over all groups."""
        return mean_interval(
            self.after.weights * (1 / self.after.ranks - 1 / self.before.ranks), self.after.pictures
        )

    def is_better(self) -> bool:
        """With a margin beyond the interval, since several strengths are tried on the same rows."""
        value, low, _ = self.gain()
        is_enough = self.after.pictures.max() + 1 >= MIN_GROUPS
        return bool(is_enough and value > 1.2 * (value - low) and self.after.beats_chance())

    def harms_a_group(self) -> bool:
        """Tell whether some group has its own answers first less often, by more than chance."""
        change = (self.after.ranks == 1).astype(float) - (self.before.ranks == 1)
        for group in np.unique(self.after.groups):
            members = self.after.groups == group
            _, _, high = mean_interval(change[members], self.after.pictures[members])
            if high < 0:
                return True
        return False

    @cached_property
    def by_group(self) -> dict[str, dict[str, Interval]]:
        """R@1, or accuracy, in percent, as `eval` gives it."""
        before = 100.0 * self.before.is_first_right
        after = 100.0 * self.after.is_first_right
        columns = {"before": before, "after": after, "change": after - before}
        results = {}
        for group in dict.fromkeys(self.after.groups.tolist()):
            members = self.after.groups == group
            clusters = coarser_clusters(self.after.pictures[members], self.after.queries[members])
            results[group] = {
                name: mean_interval(values[members], clusters) for name, values in columns.items()
            }
        return results

    def measurements(self) -> list[dict[str, object]]:
        return [
            {
                "group": group,
                "count": int((self.after.groups == group).sum()),
                **{name: round(value, 2) for name, (value, _, _) in result.items()},
                "change_interval": [round(end, 2) for end in result["change"][1:]],
            }
            for group, result in self.by_group.items()
        ]

    def sections(self) -> list[Section]:
        results = self.by_group
        series = {
            name: [result[name] for result in results.values()] for name in ("before", "after")
        }
        rows = [
            (
                group,
                (self.after.groups == group).sum(),
                *("{:.1f} ({:.1f} to {:.1f})".format(*each) for each in result.values()),
            )
            for group, result in results.items()
        ]
        overview = (
            paragraph(
                "How often a right answer comes first, in percent, on data that was not trained on, with 95% intervals."
            )
            + bar_chart(list(results), series, "right at the first try (%)")
            + table(["", "queries", "before", "after", "change"], rows)
        )
        change = np.log(self.before.ranks / self.after.ranks)
        return [
            Section("Before and after", overview),
            Section("Queries that gained most", self._queries(change)),
            Section("Queries that lost most", self._queries(-change)),
        ]

    def _queries(self, change: np.ndarray) -> str:
        rows = [
            (*row.question_and_answer, self.before.ranks[number], self.after.ranks[number])
            for number in np.argsort(-change, kind="stable")[:10]
            if change[number] > 0 and (row := self.after.rows[number])
        ]
        return (
            table(["query", "answer", "rank before", "rank after"], rows)
            if rows
            else paragraph("None.")
        )
