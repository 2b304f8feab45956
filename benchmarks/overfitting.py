"""Helpers for the benchmarks that check whether a `paper` preset can overfit one batch."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import crossview
from crossview.training.metrics import read_metrics
from crossview.training.recipe import Batch
from crossview.training.streams import BatchRequest, Stream

_NOT_LOSSES = ("step", "stream", "learning_rate", "gradient_norm")  # the log's other columns
_LAST_STEPS = 3  # a loss's final value is its mean over these


class FirstBatch:
    """A stream that repeats another one's first batch, with the same crops and masks."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self.name = stream.name

    def __len__(self) -> int:
        return len(self._stream)

    def batches(self, draw: BatchRequest) -> Iterator[Batch]:
        """Return the first batch again and again."""
        first_batch = next(self._stream.batches(draw))
        return itertools.repeat(first_batch)


def on_one_batch(recipe: type[crossview.Recipe]) -> type[crossview.Recipe]:
    """Return a recipe like this one that trains only on the first batch of each stream."""

    class OnOneBatch(recipe):
        def prepare(self) -> list[Stream]:
            return [FirstBatch(stream) for stream in super().prepare()]

    return OnOneBatch


def losses(trained: crossview.Trained) -> str:
    """Return a line for each stream, with its losses at the first step and over the last three."""
    steps_by_stream: dict[str, list[dict[str, Any]]] = {}
    for step in read_metrics(trained.folder):
        steps_by_stream.setdefault(step["stream"], []).append(step)

    lines = []
    for stream, steps in steps_by_stream.items():
        changes = [_change(name, steps) for name in steps[-1] if name not in _NOT_LOSSES]
        lines.append(f"{stream}, {len(steps)} steps: {', '.join(changes)}")
    return "\n".join(lines)


def _change(loss_name: str, steps: Sequence[dict[str, Any]]) -> str:
    first = steps[0][loss_name]
    last = np.mean([step[loss_name] for step in steps[-_LAST_STEPS:]])
    return f"{loss_name} {first:.3f} → {last:.3f}"


def parameter_count(trained: crossview.Trained) -> int:
    """Return how many numbers are stored in all the parts of a trained model."""
    count = 0
    for part in crossview.load_model(trained).model.parts.values():
        for tensor in part.weights.values():
            count += int(np.prod(tensor.shape))
    return count
