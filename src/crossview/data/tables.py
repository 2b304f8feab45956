"""Tables as people save them: JSON Lines, or CSV and TSV from a spreadsheet.

Records are read one at a time, so that only what the caller keeps of them takes memory.
"""

import contextlib
import csv
import io
import itertools
import json
import re
import sys
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO, TypeVar

from crossview.errors import UsageError

MAX_TABLE_BYTES = 1 << 30
MAX_ROWS = 1_500_000
MAX_LINE_CHARACTERS = 1_000_000
# Python takes up to four bytes for each character of a text, so the limits above are not enough.
MAX_HELD_BYTES = 1_400_000_000
_ROW_BYTES = 450  # a row and its path, without their texts
_HEADER_WITHIN_LINES = 30
csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))

Record = tuple[int, dict[str, Any]]  # a line's number, and its cells by column
Located = tuple[str, dict[str, Any]]  # where in a file of any layout, and the cells
Item = TypeVar("Item")


class RowBudget:
    """Refuses a file as soon as the rows that were kept of it are too many or too large."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._rows = 0
        self._held_bytes = 0

    def charge(self, texts: Iterable[str | None]) -> None:
        """Count one more row, which holds these texts."""
        self._rows += 1
        self._held_bytes += _ROW_BYTES + sum(map(sys.getsizeof, filter(None, texts)))
        if self._rows > MAX_ROWS:
            raise UsageError(f"{self._path} has more than {MAX_ROWS:,} rows; split it.")
        if self._held_bytes > MAX_HELD_BYTES:
            raise UsageError(
                f"The rows of {self._path} need more than {MAX_HELD_BYTES / 1e9} GB of memory; split it."
            )


def peek(items: Iterable[Item]) -> tuple[Item | None, Iterator[Item]]:
    """Return the first item, if there is one, and an iterator that still yields them all."""
    remaining = iter(items)
    head = list(itertools.islice(remaining, 1))
    return next(iter(head), None), itertools.chain(head, remaining)


@contextlib.contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Open a user's file in its own Unicode encoding. A fault while it is read is named."""
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise UsageError(f"{path} is larger than {MAX_TABLE_BYTES >> 30} GB; split it.")
        with _decoded(path, "strict") as file:
            yield file
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeError:
        line = _first_undecodable_line(path)
        raise UsageError(
            f'{path}, line {line}: this is not UTF-8; save the file as "CSV UTF-8" or UTF-8.'
        ) from None


def _decoded(path: Path, errors: str) -> TextIO:
    file = path.open("rb")
    encoding = json.detect_encoding(file.peek(4)[:4])
    return io.TextIOWrapper(file, encoding, errors, newline="")


def _first_undecodable_line(path: Path) -> int:
    line = 1
    with _decoded(path, "replace") as file:
        while text := file.read(MAX_LINE_CHARACTERS):
            sound, mark, _ = text.partition("\N{REPLACEMENT CHARACTER}")
            line += sound.count("\n")
            if mark:
                break
    return line


def read_lines(path: Path) -> Iterator[str]:
    """Yield the lines with their endings, as `lines_of` splits them."""
    with open_text(path) as file:
        number = 0
        while line := file.readline(MAX_LINE_CHARACTERS + 2):
            number += 1
            if len(line) > MAX_LINE_CHARACTERS and len(line.rstrip("\r\n")) > MAX_LINE_CHARACTERS:
                raise UsageError(
                    f"{path}, line {number}: it is longer than {MAX_LINE_CHARACTERS:,} characters."
                )
            if number > MAX_ROWS + _HEADER_WITHIN_LINES:
                raise UsageError(f"{path} has more than {MAX_ROWS:,} lines; split it.")
            yield line


def _check_lines(path: Path) -> None:
    """Read the file through, so that one past the limits is refused before it takes any memory."""
    for _ in read_lines(path):
        pass


def read_text(path: Path) -> str:
    """Return the whole text of a file that is expected to be small."""
    if path.suffix.lower() != ".json":  # which is often all on one line
        _check_lines(path)
    with open_text(path) as file:
        return file.read()


def lines_of(text: str) -> io.StringIO:
    """Unlike `splitlines`, this does not break at separators that a caption may hold."""
    return io.StringIO(text, newline="")


def read_table(path: Path, key_columns: Collection[str]) -> Iterator[Record] | None:
    """The records, without empty cells; None if no header names one of key_columns."""
    _check_lines(path)
    first_line = next(filter(str.strip, read_lines(path)), "")
    is_json = first_line.lstrip().startswith("{")
    records = _json_records(path) if is_json else _csv_records(path, key_columns)
    if records is None:
        return None
    tidy = (
        (
            line,
            {
                column_name(name): value
                for name, raw in cells.items()
                if (value := cell_value(raw)) not in ("", None)
            },
        )
        for line, cells in records
    )
    return ((line, cells) for line, cells in tidy if cells)


def column_name(name: str) -> str:
    return "_".join(name.lower().split())


def cell_value(value: Any) -> Any:
    return value.strip() if isinstance(value, str) else value


def _json_records(path: Path) -> Iterator[Record]:
    for number, line in enumerate(read_lines(path), 1):
        if line.strip():
            try:
                cells = json.loads(
                    line.lstrip("\ufeff")
                )  # files joined with `cat` keep their marks
            except (ValueError, RecursionError) as error:
                raise UsageError(
                    f"{path}, line {number}: not valid JSON ({getattr(error, 'msg', error)})."
                ) from None
            if not isinstance(cells, dict):
                raise UsageError(f"{path}, line {number}: each line has to be one JSON object.")
            yield number, cells


def _csv_records(path: Path, key_columns: Collection[str]) -> Iterator[Record] | None:
    """The header tells the delimiter. Whatever stands above it is a title."""
    candidates = []
    for number, line in enumerate(itertools.islice(read_lines(path), _HEADER_WITHIN_LINES), 1):
        headers = {
            mark: next(csv.reader([line[:10_000]], delimiter=mark, skipinitialspace=True), [])
            for mark in ",;\t|"
        }
        delimiter = max(headers, key=lambda mark: len(headers[mark]))
        header = [column_name(name) for name in headers[delimiter]]
        if set(header) & set(key_columns):
            candidates.append((number, header, delimiter))
    if not candidates:
        return None
    # A title may hold one of the names too.
    number, header, delimiter = max(
        candidates, key=lambda each: len({*each[1]} & {*key_columns, "text", "lang"})
    )
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise UsageError(f"{path}, line {number}: the column {twice[0]} is there twice.")
    return _csv_body(path, number, header, delimiter)


def _csv_cells(
    path: Path, skipped: int, delimiter: str, has_quoting: bool
) -> Iterator[tuple[int, list[str]]]:
    """Yield the cells of each row below the skipped lines, with the line on which it starts."""
    lines: Iterable[str] = itertools.islice(read_lines(path), skipped, None)
    quoting: Any = csv.QUOTE_NONE
    if has_quoting:
        quoting = csv.QUOTE_MINIMAL
        # A space after a closing quote is an error to a strict reader, and nothing to a person.
        spaced = re.compile(rf'(?<!")((?:"")*") +(?=[{re.escape(delimiter)}]|\r?\n|$)')
        lines = (spaced.sub(r"\1", line) if '" ' in line else line for line in lines)
    reader = csv.reader(
        lines, delimiter=delimiter, skipinitialspace=True, strict=True, quoting=quoting
    )
    number = skipped + 1
    try:
        for cells in reader:
            yield number, cells
            number = skipped + reader.line_num + 1
    except csv.Error as error:
        raise UsageError(f"{path}, line {number}: check its quotation marks ({error}).") from None


def _tsv_has_quoting(path: Path, skipped: int) -> bool:
    """In TSV from a script, quotation marks are just text, and must not swallow the rows between."""
    try:
        for _, cells in _csv_cells(path, skipped, "\t", has_quoting=True):
            if any("\t" in cell and "\n" in cell for cell in cells):
                return False
    except UsageError:
        return False
    return True


def _repeats_header(cells: list[str], header: list[str]) -> bool:
    if len(cells) != len(header):
        return False
    return all(column_name(cell) == name for cell, name in zip(cells, header))


def _csv_body(path: Path, skipped: int, header: list[str], delimiter: str) -> Iterator[Record]:
    has_quoting = delimiter != "\t" or _tsv_has_quoting(path, skipped)
    named = max(place for place, name in enumerate(header) if name)
    for number, cells in _csv_cells(path, skipped, delimiter, has_quoting):
        if _repeats_header(cells, header):  # as tables that were pasted together do
            continue
        if any(cell.strip() for cell in cells[named + 1 :]):
            raise UsageError(
                f"{path}, line {number}: more cells than the header has columns; put quotes around text "
                f"that holds {delimiter!r}."
            )
        yield number, {name: cell for name, cell in zip(header, cells) if name}
