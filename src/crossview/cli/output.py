"""Printing. File names and captions are never markup, and their control characters are spelled out."""

import dataclasses
import json
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from rich.cells import cell_len

from crossview.progress import CONTROLS, plain


def show(line: str) -> None:
    print(plain(line))


def note(line: str) -> None:
    if sys.stderr is not None:  # without one, `print` would put the note among the results
        print(plain(line), file=sys.stderr)


def results_reach_a_terminal() -> bool:
    return sys.stdout is not None and sys.stdout.isatty()


def show_json(value: Any) -> None:
    line = json.dumps(value, ensure_ascii=False, default=_jsonable)
    print(CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", line))


def show_table(rows: Sequence[Sequence[object]]) -> None:
    cells = [
        [f"{cell:.1f}" if isinstance(cell, float) else plain(cell) for cell in row] for row in rows
    ]
    widths = [max(map(cell_len, column)) for column in zip(*cells)]
    for row in cells:
        print(
            "  ".join(
                cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths)
            ).rstrip()
        )


def note_failures(failures: Iterable[tuple[Path, str]]) -> None:
    for path, cause in failures:
        note(f"Cannot read {path}: {cause.rstrip('.')}.")


def clock(seconds: float) -> str:
    """As a player shows it: 1:05, or 1:02:03."""
    minutes, second = divmod(int(seconds), 60)
    return (
        f"{minutes // 60}:{minutes % 60:02}:{second:02}"
        if minutes >= 60
        else f"{minutes}:{second:02}"
    )


def _jsonable(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {
            field.name: getattr(value, field.name)
            for field in dataclasses.fields(value)
            if field.repr
        }
    return value.isoformat() if isinstance(value, datetime) else str(value)
