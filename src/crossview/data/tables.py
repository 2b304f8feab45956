"""Tables as people save them: JSON Lines, or CSV and TSV from a spreadsheet."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from crossview.errors import UsageError

MAX_TABLE_BYTES, MAX_ROWS, MAX_LINE_CHARACTERS = 1 << 30, 5_000_000, 1_000_000
_HEADER_WITHIN_LINES = 30
csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))

Record = tuple[int, dict[str, Any]]  # a line's number, and its cells by column
Located = tuple[str, dict[str, Any]]  # where in a file of any layout, and the cells


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise UsageError(f"{path} is larger than {MAX_TABLE_BYTES >> 30} GB; split it.")
        if path.suffix.lower() != ".json":  # which is often all on one line
            _check_lines(path)
        data = path.read_bytes()
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f'{path}, line {line}: this is not UTF-8; save the file as "CSV UTF-8" or UTF-8.') from None


def _check_lines(path: Path) -> None:
    """Holds one line at a time, so that a refusal needs no memory."""
    with path.open("rb") as file:
        text = io.TextIOWrapper(file, json.detect_encoding(file.peek(4)), "replace")
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_CHARACTERS + 2), ""), 1):
            if len(line) > MAX_LINE_CHARACTERS + 1:
                raise UsageError(f"{path}, line {number}: it is longer than {MAX_LINE_CHARACTERS:,} characters.")
            if number > MAX_ROWS:
                raise UsageError(f"{path} has more than {MAX_ROWS:,} lines; split it.")


def lines_of(text: str) -> io.StringIO:
    """Unlike `splitlines`, this does not break at separators that a caption may hold."""
    return io.StringIO(text, newline="")


def read_table(path: Path, key_columns: Collection[str]) -> list[Record] | None:
    """The records, without empty cells; None if no header names one of key_columns."""
    text = read_text(path)
    records = _json_records(path, text) if text.lstrip()[:1] == "{" else _csv_records(path, text, key_columns)
    if records is None:
        return None
    tidy = (
        (line, {_column(name): value for name, raw in cells.items() if (value := _cell(raw)) not in ("", None)})
        for line, cells in records
    )
    return [(line, cells) for line, cells in tidy if cells]


def _column(name: str) -> str:
    return re.sub(r"\s+", "_", name.strip().lower())


def _cell(value: Any) -> Any:
    return value.strip() if isinstance(value, str) else value


def _json_records(path: Path, text: str) -> Iterator[Record]:
    for number, line in enumerate(lines_of(text), 1):
        if line.strip():
            try:
                cells = json.loads(line.lstrip("\ufeff"))  # files joined with `cat` keep their marks
            except (ValueError, RecursionError) as error:
                raise UsageError(f"{path}, line {number}: not valid JSON ({getattr(error, 'msg', error)}).") from None
            if not isinstance(cells, dict):
                raise UsageError(f"{path}, line {number}: each line has to be one JSON object.")
            yield number, cells


def _csv_records(path: Path, text: str, key_columns: Collection[str]) -> Iterator[Record] | None:
    """The header tells the delimiter. Whatever stands above it is a title."""
    lines = list(lines_of(text))
    candidates = []
    for number, line in enumerate(lines[:_HEADER_WITHIN_LINES], 1):
        headers = {
            mark: next(csv.reader([line[:10_000]], delimiter=mark, skipinitialspace=True), []) for mark in ",;\t|"
        }
        delimiter = max(headers, key=lambda mark: len(headers[mark]))
        header = [_column(name) for name in headers[delimiter]]
        if set(header) & set(key_columns):
            candidates.append((number, header, delimiter))
    if not candidates:
        return None
    # A title may hold one of the names too.
    number, header, delimiter = max(candidates, key=lambda each: len({*each[1]} & {*key_columns, "text", "lang"}))
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise UsageError(f"{path}, line {number}: the column {twice[0]} is there twice.")
    return _csv_body(path, lines[number:], number, header, delimiter)


def _csv_body(path: Path, lines: list[str], skipped: int, header: list[str], delimiter: str) -> Iterator[Record]:
    def parse(lines: Iterable[str], quoting: Any = csv.QUOTE_MINIMAL) -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True, quoting=quoting)
        number = skipped + 1
        try:
            for cells in reader:
                yield number, cells
                number = skipped + reader.line_num + 1
        except csv.Error as error:
            raise UsageError(f"{path}, line {number}: check its quotation marks ({error}).") from None

    # A space after a closing quote is an error to a strict reader, and nothing to a person.
    spaced = re.compile(rf'(?<!")((?:"")*") +(?=[{re.escape(delimiter)}]|\r?\n|$)')
    try:
        rows = list(parse(spaced.sub(r"\1", line) for line in lines))
    except UsageError:
        if delimiter != "\t":
            raise
        rows = []
    # In TSV from a script, quotation marks are just text, and two of them must not swallow the rows between.
    if delimiter == "\t" and (not rows or any("\t" in c and "\n" in c for _, cells in rows for c in cells)):
        rows = list(parse(lines, csv.QUOTE_NONE))
    for number, cells in rows:
        if [_column(cell) for cell in cells] == header:  # tables pasted together repeat it
            continue
        named = max(place for place, name in enumerate(header) if name)
        if any(cell.strip() for cell in cells[named + 1 :]):
            raise UsageError(
                f"{path}, line {number}: more cells than the header has columns; put quotes around text "
                f"that holds {delimiter!r}."
            )
        yield number, {name: cell for name, cell in zip(header, cells) if name}
