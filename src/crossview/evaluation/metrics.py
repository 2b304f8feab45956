"""The formulas of evaluation, as pure functions: ranks, recall and confidence intervals.

Shapes: Q queries, C candidates. A rank counts from 1, which is the best.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

_BOOTSTRAP_RESAMPLES = 2000
_INTERVAL_PERCENTILES = (2.5, 97.5)


@dataclass(frozen=True)
class Recall:
    """The usual figures of retrieval: R@1, R@5 and R@10 in percent, and the median rank."""

    r1: float
    r5: float
    r10: float
    median_rank: float


class Interval(NamedTuple):
    """A measured value, and the two ends of its 95% confidence interval."""

    value: float
    low: float
    high: float

    @property
    def margin_below(self) -> float:
        """How far the interval reaches below the value, which is about two standard errors."""
        return self.value - self.low


def ranks(scores: np.ndarray, is_right: np.ndarray) -> np.ndarray:
    """Return the rank of each query's best right candidate: (Q, C), (Q, C) → (Q,).

        rank = 1 + the number of wrong candidates that do not score below the best right one

    So ties and NaN count against the model. Otherwise one that scores everything alike would look
    perfect.
    """
    right_scores = np.where(is_right, scores, -np.inf)
    best_right_scores = right_scores.max(axis=1, keepdims=True)  # (Q, 1)
    return _rank_among_wrong(best_right_scores, scores, is_right)


def filtered_ranks(scores: np.ndarray, is_right: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the rank of one chosen right candidate for each query: (Q, C), (Q, C), (Q,) → (Q,).

        filtered rank = 1 + the number of wrong candidates that do not score below the target

    The query's other right candidates are filtered out, so they neither help nor harm. `targets`
    holds the chosen candidates' columns. Ties and NaN count against the model.
    """
    target_scores = np.take_along_axis(scores, targets[:, None], axis=1)  # (Q, 1)
    return _rank_among_wrong(target_scores, scores, is_right)


def _rank_among_wrong(
    answer_scores: np.ndarray, scores: np.ndarray, is_right: np.ndarray
) -> np.ndarray:
    # This asks for "behind" and not for "ahead", because every comparison with NaN is false.
    is_behind = scores < answer_scores
    is_wrong_and_ahead = ~is_right & ~is_behind
    return 1 + is_wrong_and_ahead.sum(axis=1)


def recall_at(k: int, answer_ranks: np.ndarray) -> float:
    """Return R@k: the percentage of queries whose right answer has a rank of at most k.

    Where the candidates are labels, the same figure is called top-k accuracy.
    """
    return 100 * float((answer_ranks <= k).mean())


def recall(answer_ranks: np.ndarray) -> Recall:
    """Return R@1, R@5, R@10 and the median of the right answers' ranks (Q,)."""
    return Recall(
        r1=recall_at(1, answer_ranks),
        r5=recall_at(5, answer_ranks),
        r10=recall_at(10, answer_ranks),
        median_rank=float(np.median(answer_ranks)),
    )


def reciprocal_rank_by_chance(candidate_counts: np.ndarray) -> np.ndarray:
    """Return the expected 1 / rank of one right answer among n shuffled candidates: (Q,) → (Q,).

    That is (1 + 1/2 + … + 1/n) / n. The sum is the harmonic number, about ln n + γ + 1 / 2n.
    """
    harmonic_numbers = np.log(candidate_counts) + np.euler_gamma + 0.5 / candidate_counts
    return harmonic_numbers / candidate_counts


def mean_interval(values: np.ndarray, clusters: np.ndarray) -> Interval:
    """Return the mean of the values (Q,), with a 95% interval by the cluster bootstrap.

    Values with the same entry in `clusters` (Q,) are resampled together, because the captions of
    one picture succeed and fail together. The draws are seeded, so the interval is repeatable.
    """
    _, cluster_of_value = np.unique(clusters, return_inverse=True)
    cluster_sums = np.bincount(cluster_of_value, weights=values)
    cluster_sizes = np.bincount(cluster_of_value)
    cluster_count = len(cluster_sizes)

    random = np.random.default_rng(0)
    resampled_means = []
    for _ in range(_BOOTSTRAP_RESAMPLES):
        drawn = random.integers(cluster_count, size=cluster_count)
        resampled_means.append(cluster_sums[drawn].sum() / cluster_sizes[drawn].sum())
    low, high = np.percentile(resampled_means, _INTERVAL_PERCENTILES)

    mean = float(values.mean())
    widening = _small_sample_widening(cluster_count)
    margin_below = widening * float(mean - low)
    margin_above = widening * float(high - mean)
    return Interval(mean, mean - margin_below, mean + margin_above)


def _small_sample_widening(cluster_count: int) -> float:
    """Return the factor by which a bootstrap of so few clusters understates a 95% interval."""
    degrees_of_freedom = max(cluster_count - 1, 1)
    # This approximates the 97.5% point of Student's t, divided by that of the normal distribution.
    t_over_normal = 1 + 1.21 / degrees_of_freedom + 1.6 / degrees_of_freedom**2
    bessel_correction = (1 + 1 / degrees_of_freedom) ** 0.5  # the root of n / (n - 1)
    return t_over_normal * bessel_correction


def coarser_clusters(pictures: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Choose what to resample for R@1: the pictures, or the queries if there are fewer of those.

    Both arrays hold a number for each row. Rows with one query have one rank, so a hundred rows
    with four captions are four trials.
    """
    if len(np.unique(queries)) < len(np.unique(pictures)):
        return queries
    return pictures
