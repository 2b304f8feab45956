"""Rerankers and task heads, ready to run: a few sequences in, scores out."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np

from crossview.models.encoder import batches
from crossview.models.parts import NetworkPart
from crossview.models.runtime.choice import Runtime, open_runtime

Example = Mapping[str, np.ndarray]  # a sequence (N, F) under each name in the network's `reads`

_LENGTH_STEP = 8  # lengths are padded to a multiple of it, so that a runtime meets few shapes
_BATCH = 100


class Network:
    def __init__(self, part: NetworkPart, runtime: str) -> None:
        self.part, self.config, self._runtime_choice = part, part.config, runtime

    def __call__(self, examples: Iterable[Example]) -> np.ndarray:
        """(B,) scores, or (B, labels)."""
        scores = []
        for batch in batches(examples, 1 if "windows" in self.config.reads else _BATCH):
            inputs = [
                array
                for name in self.config.reads
                for array in padded([each[name] for each in batch])
            ]
            scores.append(self.runtime(*inputs))
        return np.concatenate(scores)

    @cached_property
    def runtime(self) -> Runtime:
        return open_runtime(self.part, self._runtime_choice, 0)


def padded(sequences: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """(B, N, F), and which of them are real: (B, N)."""
    lengths = np.array([len(sequence) for sequence in sequences])
    valid = np.arange(-(-lengths.max() // _LENGTH_STEP) * _LENGTH_STEP) < lengths[:, None]
    values = np.zeros(
        valid.shape + sequences[0].shape[1:],
        np.int64 if sequences[0].dtype.kind == "i" else np.float32,
    )
    values[valid] = np.concatenate(sequences)
    return values, valid
