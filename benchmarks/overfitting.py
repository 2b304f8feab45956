"""What the checks that a `paper` preset can overfit one batch share."""

import itertools
from collections.abc import Iterator

import numpy as np

import crossview
from crossview.training.metrics import read_metrics
from crossview.training.recipe import Batch
from crossview.training.streams import Draw, Stream


class FirstBatch:
    """A stream's first batch again and again, with the same crops and masks."""

    def __init__(self, stream: Stream) -> None:
        self._stream, self.name = stream, stream.name

    def __len__(self) -> int:
        return len(self._stream)

    def batches(self, draw: Draw) -> Iterator[Batch]:
        return itertools.repeat(next(self._stream.batches(draw)))


def on_one_batch(recipe: type[crossview.Recipe]) -> type[crossview.Recipe]:
    class OnOneBatch(recipe):
        def prepare(self) -> list[Stream]:
            return [FirstBatch(stream) for stream in super().prepare()]

    return OnOneBatch


def losses(trained: crossview.Trained) -> str:
    """Each stream's terms at its first step, and over its last three."""
    metrics, lines = read_metrics(trained.folder), []
    for stream in dict.fromkeys(line["stream"] for line in metrics):
        own = [line for line in metrics if line["stream"] == stream]
        terms = [
            key
            for key in own[-1]
            if key not in ("step", "stream", "learning_rate", "gradient_norm")
        ]
        changes = (
            f"{key} {own[0][key]:.3f} → {np.mean([line[key] for line in own[-3:]]):.3f}"
            for key in terms
        )
        lines.append(f"{stream}, {len(own)} steps: {', '.join(changes)}")
    return "\n".join(lines)
