"""A run's numbers, step by step: metrics.jsonl, and the same for TensorBoard."""

import json
from pathlib import Path
from typing import Any

from torch.utils.tensorboard import SummaryWriter


def read_metrics(folder: Path) -> list[dict[str, Any]]:
    file = folder / "metrics.jsonl"
    lines = file.read_text().splitlines(keepends=True) if file.exists() else []
    return [
        json.loads(line) for line in lines if line.endswith("\n")
    ]  # a kill may have cut the last


class MetricsLog:
    def __init__(self, folder: Path, steps_done: int) -> None:
        """Steps after the checkpoint are about to be taken again, so their lines go."""
        self._lines = (folder / "metrics.jsonl").open("ab+", buffering=0)
        self._lines.seek(0)
        self._lines.truncate(
            sum(map(len, self._lines.read().splitlines(keepends=True)[:steps_done]))
        )
        self._board = SummaryWriter(str(folder / "tensorboard"), purge_step=steps_done + 1)

    def write(self, step: int, stream: str, values: dict[str, float]) -> None:
        self._lines.write(json.dumps({"step": step, "stream": stream, **values}).encode() + b"\n")
        for name, value in values.items():
            self._board.add_scalar(f"{stream}/{name}", value, step)

    def close(self) -> None:
        self._lines.close()
        self._board.close()
