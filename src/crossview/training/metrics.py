"""A run's numbers, step by step: a line each in metrics.jsonl, and the same for TensorBoard."""

import json
from pathlib import Path
from typing import Any

from torch.utils.tensorboard import SummaryWriter

_METRICS_FILE = "metrics.jsonl"


def read_metrics(folder: Path) -> list[dict[str, Any]]:
    """Return what was logged at each step of the run in this folder."""
    file = folder / _METRICS_FILE
    if not file.exists():
        return []
    lines = file.read_text().splitlines(keepends=True)
    # A kill may have left the last line unfinished.
    return [json.loads(line) for line in lines if line.endswith("\n")]


class MetricsLog:
    """Writes the numbers of each step to a run's folder."""

    def __init__(self, folder: Path, steps_done: int) -> None:
        """Open the log, and drop the steps after `steps_done`, which will be taken again."""
        self._file = (folder / _METRICS_FILE).open("ab+", buffering=0)
        self._file.seek(0)
        lines = self._file.read().splitlines(keepends=True)
        kept_bytes = sum(len(line) for line in lines[:steps_done])
        self._file.truncate(kept_bytes)
        self._tensorboard = SummaryWriter(str(folder / "tensorboard"), purge_step=steps_done + 1)

    def write(self, step: int, stream: str, values: dict[str, float]) -> None:
        """Log a step, whose batch came from the stream of this name."""
        line = json.dumps({"step": step, "stream": stream, **values}) + "\n"
        self._file.write(line.encode())
        for name, value in values.items():
            self._tensorboard.add_scalar(f"{stream}/{name}", value, step)

    def close(self) -> None:
        """Close both logs."""
        self._file.close()
        self._tensorboard.close()
