"""Ranking metrics, as pure functions. Shapes: Q queries, C candidates."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Recall:
    """In percent, but for the median rank, which counts from 1."""

    r1: float
    r5: float
    r10: float
    median_rank: float


def ranks(scores: np.ndarray, is_right: np.ndarray) -> np.ndarray:
    """The place of each query's best right candidate: (Q, C), (Q, C) → (Q,).

    Ties and NaN count against the model, or one that scores everything alike would look perfect.
    """
    best_right = np.where(is_right, scores, -np.inf).max(axis=1, keepdims=True)
    return 1 + (~(scores < best_right) & ~is_right).sum(axis=1)


def filtered_ranks(scores: np.ndarray, is_right: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Give the place of each query's own candidate, with its other right candidates left out.

    The shapes are (Q, C), (Q, C) and (Q,) → (Q,). Ties and NaN count against the model.
    """
    own_scores = np.take_along_axis(scores, own[:, None], axis=1)  # (Q, 1)
    is_behind = scores < own_scores
    return 1 + (~is_behind & ~is_right).sum(axis=1)


def recall(places: np.ndarray) -> Recall:
    r1, r5, r10 = (100 * float((places <= k).mean()) for k in (1, 5, 10))
    return Recall(r1, r5, r10, float(np.median(places)))
