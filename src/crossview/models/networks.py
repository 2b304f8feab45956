"""Rerankers, task heads and clip descriptors, ready to run: a few sequences in, scores out.

Shapes: B examples, N rows of a sequence, F features in a row.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np

from crossview.models.encoder import batches
from crossview.models.parts import NetworkPart
from crossview.models.runtime.choice import Runtime, open_runtime

Example = Mapping[str, np.ndarray]  # a sequence (N, F) under each name in the network's `reads`

_LENGTH_STEP = 8  # lengths are padded to a multiple of it, so that a runtime meets few shapes


class Network:
    """A model's part on a runtime, which is opened at the first call."""

    def __init__(self, part: NetworkPart, runtime: str) -> None:
        self.part = part
        self.config = part.config
        self._runtime_choice = runtime

    def __call__(self, examples: Iterable[Example]) -> np.ndarray:
        """Return a score for each example (B,), or a row of them (B, labels)."""
        scores = []
        for batch in batches(examples, self.config.examples_per_batch):
            arrays: list[np.ndarray] = []
            for name in self.config.reads:
                values, valid = padded([example[name] for example in batch])
                arrays += [values, valid]
            scores.append(self.runtime(*arrays))
        return np.concatenate(scores)

    @cached_property
    def runtime(self) -> Runtime:
        """What computes the network."""
        return open_runtime(self.part, self._runtime_choice, 0)


def padded(sequences: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Pad sequences with zeros. Return them (B, N, F), and which rows are real (B, N)."""
    lengths = np.array([len(sequence) for sequence in sequences])
    padded_length = math.ceil(lengths.max() / _LENGTH_STEP) * _LENGTH_STEP
    valid = np.arange(padded_length) < lengths[:, None]

    row_shape = sequences[0].shape[1:]
    are_ids = sequences[0].dtype.kind == "i"
    dtype = np.int64 if are_ids else np.float32
    values = np.zeros(valid.shape + row_shape, dtype)
    values[valid] = np.concatenate(sequences)
    return values, valid
