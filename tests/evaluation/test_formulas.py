"""The formulas in `metrics`, on cases that are small enough to work out by hand."""

import numpy as np
import pytest

from crossview.evaluation.metrics import (
    Recall,
    filtered_ranks,
    mean_interval,
    ranks,
    recall,
    reciprocal_rank_by_chance,
)


def test_ranks_by_hand():
    scores = np.array(
        [
            [0.9, 0.1, 0.5],  # the right one wins
            [0.2, 0.2, 0.2],  # a tie counts against it
            [0.1, 0.8, 0.7],  # the better of two right ones counts
            [np.nan, np.nan, np.nan],
        ]
    )
    is_right = np.array([[1, 0, 0], [1, 0, 0], [1, 0, 1], [1, 0, 0]], bool)
    assert ranks(scores, is_right).tolist() == [1, 3, 2, 3]


def test_a_filtered_rank_leaves_out_the_other_right_candidates():
    scores = np.array([[0.9, 0.5, 0.1], [0.9, 0.5, 0.1]])
    is_right = np.array([[1, 0, 1], [1, 0, 1]], bool)
    assert filtered_ranks(scores, is_right, np.array([0, 2])).tolist() == [1, 2]


def test_recall_by_hand():
    assert recall(np.array([1, 3, 7, 20])) == Recall(r1=25, r5=50, r10=75, median_rank=5)


def test_the_reciprocal_rank_by_chance_is_the_mean_over_all_ranks():
    exact = (1 + 1 / 2 + 1 / 3 + 1 / 4 + 1 / 5) / 5
    assert reciprocal_rank_by_chance(np.array([5])) == pytest.approx([exact], abs=1e-3)


def test_repeating_each_value_within_its_cluster_does_not_narrow_the_interval():
    values = np.array([0.0, 1.0] * 10)
    clusters = np.arange(len(values))
    once = mean_interval(values, clusters)
    five_times = mean_interval(values.repeat(5), clusters.repeat(5))
    assert once.value == 0.5
    assert once.low < 0.5
    assert five_times == pytest.approx(once)
