"""The second stage, which corrects the scores of the first stage's best few.

`rerank` is the one path by which `search`, `eval` and training's verdict apply a reranker.
Shapes: n candidates.
"""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from crossview.errors import UnreadableError
from crossview.models.encoder import Encoder
from crossview.models.inputs import Candidate, inputs_for
from crossview.models.networks import Network
from crossview.models.parts import NetworkPart
from crossview.progress import say

KINDS = ("photo", "video")
ANY_KIND = "any"  # stands in for the kind of a reranker that reads both
_LEAST_GAP = 1e-9  # between two scores that must not tie


class Reranker(Protocol):
    """Reads a description together with each of a few candidates, and scores them anew."""

    depth: int  # how many of the first stage's best it reads
    # These two say how its scores count. `NetworkConfig` explains them.
    gives_corrections: bool
    weight: float | None

    def scores(
        self, text: str, vector: np.ndarray | None, candidates: Sequence[Candidate]
    ) -> np.ndarray:
        """Return its own score for each candidate (n,), or NaN for one that it cannot read.

        `vector` is the text's from the first stage, if that is at hand.
        """


class NetworkReranker:
    """A model's trained `photo_reranker` or `video_reranker`, of whichever method."""

    def __init__(self, encoder: Encoder, part: NetworkPart, runtime: str | None = None) -> None:
        self.depth = part.config.candidates
        self.gives_corrections = part.config.gives_corrections
        self.weight = part.config.weight
        self._input_names = set(part.config.reads)
        self._inputs = inputs_for(encoder, part.config)
        self._network = Network(part, runtime or encoder.runtime_choice)

    def scores(
        self, text: str, vector: np.ndarray | None, candidates: Sequence[Candidate]
    ) -> np.ndarray:
        scores = np.full(len(candidates), np.nan, np.float32)
        if not self._inputs.knows(text):
            say(f"The reranker knows none of the words in {text!r}, so it has no say.")
            return scores

        words = self._inputs.words(text, vector)
        examples = {}
        for position, candidate in enumerate(candidates):
            try:
                example = {"words": words, **self._inputs.media(candidate)}
            except UnreadableError:
                continue
            if example.keys() == self._input_names:
                examples[position] = example
        if examples:
            scores[list(examples)] = self._network(list(examples.values()))
        return scores


def rerank(
    first_scores: np.ndarray,
    rerankers: dict[str, Reranker],
    own_scores: Callable[[str, np.ndarray], np.ndarray],
) -> np.ndarray:
    """Return the scores (n,) after each reranker, by the kind that it reads, has had its say.

    `own_scores(kind, positions)` gives that reranker's scores of those candidates, with NaN for
    any of another kind. The best few change places only among themselves.
    """
    scores = first_scores.astype(np.float64)
    for kind, reranker in rerankers.items():
        best = best_positions(first_scores, reranker.depth)
        own = own_scores(kind, best)
        scores[best] = corrected(scores[best], own, reranker.weight, reranker.gives_corrections)
    deepest = max((reranker.depth for reranker in rerankers.values()), default=0)
    _lift_above_the_rest(scores, best_positions(first_scores, deepest))
    return scores


def best_positions(scores: np.ndarray, count: int) -> np.ndarray:
    """Return where the best scores are along the last axis. Among equals, the first come first."""
    return np.argsort(-scores, axis=-1, kind="stable")[..., :count]


def corrected(
    first: np.ndarray, own: np.ndarray, weight: float | None, are_corrections: bool = False
) -> np.ndarray:
    """Return the first stage's scores (n,) corrected by a reranker's own (n,), where it has one.

    The corrections sum to zero, so the reranked do not rise or sink as a whole among the others.
    """
    scores = first.astype(np.float64)
    read = np.flatnonzero(~np.isnan(own))
    if len(read) < 2 or weight == 0:
        return scores
    if weight is None:  # they trade the scores that they had
        worst_first = read[np.lexsort((first[read], own[read]))]
        scores[worst_first] = np.sort(first[read])
        return scores

    corrections = own[read] - own[read].mean()
    if not are_corrections:  # its scores have no unit, so they are turned into z-scores
        corrections /= max(own[read].std(), 1e-6)
    scores[read] += weight * corrections
    return scores


def _lift_above_the_rest(scores: np.ndarray, best: np.ndarray) -> None:
    """Put those of the best that a correction has sunk just above the rest, in their order."""
    floor = np.delete(scores, best).max(initial=-np.inf)
    sunk = best[scores[best] <= floor]
    _, ranks = np.unique(scores[sunk], return_inverse=True)  # 0 for the lowest; ties share one
    scores[sunk] = floor + _LEAST_GAP * (1 + ranks)
