"""Print results to standard output, and notes to standard error.

File names and captions are never read as markup, and their control characters are spelled out, so
that a terminal does not obey them.
"""

import dataclasses
import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from rich.cells import cell_len

from crossview.progress import CONTROLS, plain


def show(line: str) -> None:
    """Print one line of the results."""
    print(plain(line))


def note(line: str) -> None:
    """Print a line that is meant for the user, and is no part of the results."""
    if sys.stderr is not None:  # without one, `print` would put the note among the results
        print(plain(line), file=sys.stderr)


def note_failures(failures: Iterable[tuple[Path, str]]) -> None:
    """Name each file that could not be read, with its cause."""
    for path, cause in failures:
        note(f"Cannot read {path}: {cause.rstrip('.')}.")


def results_reach_a_terminal() -> bool:
    """Tell whether a person reads the results, and not a pipe or a file."""
    return sys.stdout is not None and sys.stdout.isatty()


def show_json(value: Any) -> None:
    """Print one line of JSON. The value may hold dataclasses, paths and times."""
    line = json.dumps(value, ensure_ascii=False, default=_to_json)
    print(CONTROLS.sub(_json_escape, line))


def _to_json(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value) if field.repr]
        return {name: getattr(value, name) for name in names}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, datetime):
        return value.isoformat()
    return str(value)


def _json_escape(control_character: re.Match[str]) -> str:
    return f"\\u{ord(control_character[0]):04x}"


def show_table(rows: Sequence[Sequence[object]]) -> None:
    """Print rows in aligned columns. A float gets one decimal."""
    text_rows = []
    for row in rows:
        text_rows.append([_format_cell(cell) for cell in row])
    # `cell_len` counts the terminal's columns, of which a Chinese or Korean character takes two.
    columns = zip(*text_rows)
    widths = [max(map(cell_len, column)) for column in columns]
    for text_row in text_rows:
        padded = [_pad(text, width) for text, width in zip(text_row, widths)]
        print("  ".join(padded).rstrip())


def _format_cell(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.1f}"
    return plain(cell)


def _pad(text: str, width: int) -> str:
    return text + " " * (width - cell_len(text))


def counted(count: int, noun: str) -> str:
    """Return a count with its noun: "1 file", or "1,200 files"."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun}s"
