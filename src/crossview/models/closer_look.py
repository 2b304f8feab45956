"""The closer look: a reranker that needs no training, because it asks a larger model.

Each candidate is judged by one picture, which is a photo's preview or that of a video's best frame.
The correction is how much better the large model finds that picture than the first stage did:

    correction = cosine by the large model - cosine by the first stage

At a weight of one half, the two models have an equal say. If the first stage was taught, the cosine
that is taken off is its base's. What it has learned, which the large model cannot know, then stays.

Shapes: n candidates, D the width of the first stage's vectors, E that of the large model's.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

import numpy as np

from crossview.models.inputs import Candidate
from crossview.models.large_encoder import LargeEncoder

# A search waits while previews are encoded, so it encodes at most the best few, and only those
# that have a chance: a correction hardly ever makes up for a larger gap to the best score.
MAX_ENCODED = 6
MAX_GAP = 0.03
STORED_DEPTH = 20  # how many are read where the vectors are stored, and so cost nothing


class Previews(Protocol):
    """Where the closer look finds its candidates' pictures."""

    def stored_vectors(self, candidates: Sequence[Candidate]) -> dict[int, np.ndarray]:
        """Return those of the large model's vectors (E,) that are at hand, by position."""

    def jpegs(self, candidates: Sequence[Candidate]) -> list[bytes]:
        """Return each candidate's preview, or no bytes for one that has none."""


class CloserLook:
    """A `Reranker` of photos and videos alike. Each candidate holds just its best frame.

    is_filled_in: whether the index stores the large model's vector of every frame.
    may_encode: whether a search waits for the vectors that are missing. Otherwise those candidates
        keep their scores, as while an index is still being filled in.
    """

    gives_corrections = True

    def __init__(
        self, large: LargeEncoder, previews: Previews, is_filled_in: bool, may_encode: bool = True
    ) -> None:
        self.depth = STORED_DEPTH if is_filled_in else MAX_ENCODED
        self.weight: float | None = 0.5
        self._large = large
        self._previews = previews
        self._is_filled_in = is_filled_in
        self._may_encode = may_encode

    def scores(
        self, text: str, vector: np.ndarray | None, candidates: Sequence[Candidate]
    ) -> np.ndarray:
        """Return the corrections (n,) of candidates that come best first. NaN is for the unread."""
        assert vector is not None
        corrections = np.full(len(candidates), np.nan)
        if not self._is_filled_in and len(_contenders(candidates)) < 2:
            return corrections  # a lone candidate has nobody to change places with

        # Reading from the index keeps only one core busy, so the text is encoded meanwhile.
        with ThreadPoolExecutor(1) as background:
            encoding = background.submit(self._large.query_vector, text)
            large_vectors = self._large_vectors(candidates)
        large_query = encoding.result()  # (E,)
        base_query = self._large.untaught_vector(text)  # (D,)
        if base_query is None:
            base_query = vector
        for position, large_vector in large_vectors.items():
            pictures = candidates[position].pictures  # (1, D)
            assert pictures is not None
            large_cosine = np.vecdot(large_vector.astype(np.float32), large_query)
            corrections[position] = large_cosine - np.vecdot(pictures[0], base_query)
        return corrections

    def _large_vectors(self, candidates: Sequence[Candidate]) -> dict[int, np.ndarray]:
        """Return the vectors (E,) of the candidates that are read, by position."""
        contenders = _contenders(candidates)
        vectors = self._previews.stored_vectors(candidates)
        if not self._is_filled_in:  # or the order would depend on what an earlier scan has left
            vectors = {position: vectors[position] for position in contenders & vectors.keys()}

        missing = sorted(contenders - vectors.keys())
        if self._may_encode and missing:
            jpegs = self._previews.jpegs([candidates[position] for position in missing])
            vectors.update(zip(missing, self._large.encode_previews(jpegs)))
        return vectors


def _contenders(candidates: Sequence[Candidate]) -> set[int]:
    """Return the positions of the candidates that are worth waiting for."""
    least_score = candidates[0].score - MAX_GAP
    best_few = enumerate(candidates[:MAX_ENCODED])
    return {position for position, candidate in best_few if candidate.score >= least_score}
