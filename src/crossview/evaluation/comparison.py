"""Compare two models on the same queries: how much was gained, and whether it could be chance.

Shapes: Q rows, each of which asks one query.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from crossview.evaluation.measures import Measured, Question
from crossview.evaluation.metrics import (
    Interval,
    coarser_clusters,
    mean_interval,
    reciprocal_rank_by_chance,
)
from crossview.evaluation.report import Section, bar_chart, paragraph, table

# With fewer independent pictures, or `group`s of a manifest, no gain can be told from luck.
MIN_GROUPS = 6

_ROWS_FOR_FULL_WEIGHT = 30
# A result counts once it exceeds this many margins of its 95% interval.
_MARGINS_ABOVE_CHANCE = 1.5  # three standard errors
_MARGINS_FOR_A_GAIN = 1.2  # more than one, since several strengths are tried on the same rows
_QUERIES_LISTED = 10


@dataclass(frozen=True)
class AnswerRanks:
    """Where one model ranked the right answer, for each of some rows.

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
        """Join the results of several groups, which are given by the names to report them under."""
        results = list(groups.values())
        rows: list[Question] = []
        for result in results:
            rows += result.rows
        return cls(
            rows=rows,
            groups=np.repeat(list(groups), [result.count for result in results]),
            ranks=np.concatenate([result.by_row.filtered_ranks for result in results]),
            candidates=np.concatenate([result.by_row.filtered_candidates for result in results]),
            is_first_right=np.concatenate([result.ranks == 1 for result in results]),
            queries=np.concatenate([result.by_row.queries for result in results]),
        )

    @cached_property
    def pictures(self) -> np.ndarray:
        """The number (Q,) of each row's picture, or of its `group` in the manifest, from 0 on."""
        clusters = [row.cluster for row in self.rows]
        _, cluster_of_row = np.unique(clusters, return_inverse=True)
        return cluster_of_row

    @property
    def weights(self) -> np.ndarray:
        """The rows' weights (Q,), with a mean of 1, by which every group counts the same.

        Only a group of a few rows counts for less, because its result is mostly noise.
        """
        _, group_of_row, sizes = np.unique(self.groups, return_inverse=True, return_counts=True)
        weights = 1 / np.maximum(sizes[group_of_row], _ROWS_FOR_FULL_WEIGHT)
        return weights / weights.mean()

    @property
    def quality(self) -> float:
        """The mean reciprocal rank, or weighted mean of 1 / rank: like R@1, with less noise."""
        return float((self.weights / self.ranks).mean())

    def beats_chance(self) -> bool:
        """Tell whether the mean reciprocal rank is clearly above that of a random order."""
        above_chance = 1 / self.ranks - reciprocal_rank_by_chance(self.candidates)  # (Q,)
        lead = mean_interval(self.weights * above_chance, self.pictures)
        return lead.value > _MARGINS_ABOVE_CHANCE * lead.margin_below


@dataclass(frozen=True)
class Comparison:
    """The ranks of the same rows before and after a change to the model."""

    before: AnswerRanks
    after: AnswerRanks

    def gain(self) -> Interval:
        """Return the change in mean reciprocal rank, over all groups."""
        changes = 1 / self.after.ranks - 1 / self.before.ranks  # (Q,)
        return mean_interval(self.after.weights * changes, self.after.pictures)

    def is_better(self) -> bool:
        """Tell whether the gain is too large for luck, and the new model is above chance."""
        picture_count = self.after.pictures.max() + 1
        if picture_count < MIN_GROUPS:
            return False
        gain = self.gain()
        is_clear_gain = gain.value > _MARGINS_FOR_A_GAIN * gain.margin_below
        return is_clear_gain and self.after.beats_chance()

    def verdict(self) -> Literal["better", "no gain", "worse"]:
        """Say whether the change is a gain or a loss, or could be chance."""
        if self.is_better():
            return "better"
        if self.gain().high < 0:
            return "worse"
        return "no gain"

    def harms_a_group(self) -> bool:
        """Tell whether some group has its own answers first less often, by more than chance."""
        was_first = self.before.ranks == 1
        is_first = self.after.ranks == 1
        changes = is_first.astype(float) - was_first  # (Q,) each -1, 0 or 1
        for group in np.unique(self.after.groups):
            in_group = self.after.groups == group
            change = mean_interval(changes[in_group], self.after.pictures[in_group])
            if change.high < 0:
                return True
        return False

    @cached_property
    def by_group(self) -> dict[str, dict[str, Interval]]:
        """Each group's R@1 or accuracy as `eval` gives it: "before", "after" and "change", in %."""
        before = 100.0 * self.before.is_first_right
        after = 100.0 * self.after.is_first_right
        changes = after - before
        results = {}
        for group in dict.fromkeys(self.after.groups.tolist()):
            in_group = self.after.groups == group
            clusters = coarser_clusters(self.after.pictures[in_group], self.after.queries[in_group])
            results[group] = {
                "before": mean_interval(before[in_group], clusters),
                "after": mean_interval(after[in_group], clusters),
                "change": mean_interval(changes[in_group], clusters),
            }
        return results

    def measurements(self) -> list[dict[str, object]]:
        """Return each group's figures, rounded and ready to be written as JSON."""
        measurements: list[dict[str, object]] = []
        for group, result in self.by_group.items():
            change = result["change"]
            measurement = {
                "group": group,
                "count": self._row_count(group),
                "before": round(result["before"].value, 2),
                "after": round(result["after"].value, 2),
                "change": round(change.value, 2),
                "change_interval": [round(change.low, 2), round(change.high, 2)],
            }
            measurements.append(measurement)
        return measurements

    def sections(self) -> list[Section]:
        """Return what a report shows: the groups' figures, and the queries that moved most."""
        gains = np.log(self.before.ranks / self.after.ranks)  # (Q,)
        return [
            Section("Before and after", self._overview_html()),
            Section("Queries that gained most", self._top_queries_html(gains)),
            Section("Queries that lost most", self._top_queries_html(-gains)),
        ]

    def _row_count(self, group: str) -> int:
        return int((self.after.groups == group).sum())

    def _overview_html(self) -> str:
        explanation = paragraph(
            "How often a right answer comes first, in percent, on data that was not trained on, "
            "with 95% intervals."
        )
        series = {
            "before": [result["before"] for result in self.by_group.values()],
            "after": [result["after"] for result in self.by_group.values()],
        }
        chart = bar_chart(list(self.by_group), series, "right at the first try (%)")

        rows = []
        for group, result in self.by_group.items():
            figures = [_format_interval(interval) for interval in result.values()]
            rows.append((group, self._row_count(group), *figures))
        return explanation + chart + table(["", "queries", "before", "after", "change"], rows)

    def _top_queries_html(self, changes: np.ndarray) -> str:
        """Return a table of the queries whose changes (Q,) are the furthest above zero."""
        largest_first = np.argsort(-changes, kind="stable")
        rows = []
        for number in largest_first[:_QUERIES_LISTED]:
            if changes[number] > 0:
                query, answer = self.after.rows[number].question_and_answer
                rows.append((query, answer, self.before.ranks[number], self.after.ranks[number]))
        if not rows:
            return paragraph("None.")
        return table(["query", "answer", "rank before", "rank after"], rows)


def _format_interval(interval: Interval) -> str:
    return f"{interval.value:.1f} ({interval.low:.1f} to {interval.high:.1f})"
