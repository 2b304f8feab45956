"""The second stage: it reads a query and a candidate together, and corrects the first stage's score."""

import contextlib
from collections.abc import Sequence

import numpy as np

from crossview.errors import UnreadableError
from crossview.models.encoder import Encoder
from crossview.models.inputs import Candidate, inputs_for
from crossview.models.networks import Network
from crossview.models.parts import NetworkPart
from crossview.progress import say

KINDS = ("photo", "video")


class Reranker:
    def __init__(self, encoder: Encoder, part: NetworkPart, runtime: str | None = None) -> None:
        self.config, self.inputs = part.config, inputs_for(encoder, part.config)
        self.network = Network(part, runtime or encoder.runtime_choice)

    def scores(
        self, text: str, vector: np.ndarray | None, candidates: Sequence[Candidate]
    ) -> np.ndarray:
        """Its own score for each (n,); NaN for one of which it lacks an input."""
        if not self.inputs.knows(text):
            say(f"The reranker knows none of the words in {text!r}, so it has no say.")
            return np.full(len(candidates), np.nan, np.float32)
        words, examples = {"words": self.inputs.words(text, vector)}, {}
        for number, candidate in enumerate(candidates):
            with contextlib.suppress(UnreadableError):
                if len(example := words | self.inputs.media(candidate)) == len(self.config.reads):
                    examples[number] = example
        scores = np.full(len(candidates), np.nan, np.float32)
        if examples:
            scores[list(examples)] = self.network(list(examples.values()))
        return scores


def corrected(first: np.ndarray, own: np.ndarray, weight: float | None) -> np.ndarray:
    """The first stage's scores (n,) after the second's (n,). Where that is NaN, a score stays as it was.

    The corrections sum to zero, so that the reranked do not rise or sink as a whole among the others.
    """
    scores, read = first.astype(np.float64), np.flatnonzero(~np.isnan(own))
    if len(read) > 1 and weight is None:
        scores[read[np.lexsort((first[read], own[read]))]] = np.sort(first[read])
    elif len(read) > 1 and weight:
        scores[read] += weight * (own[read] - own[read].mean()) / max(own[read].std(), 1e-6)
    return scores
