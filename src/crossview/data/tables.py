"""Reading tables as people save them: JSON Lines, or CSV and TSV from a spreadsheet.

Files are read a line at a time, so that only what the caller keeps of them takes memory.
"""

import contextlib
import csv
import io
import itertools
import json
import re
import sys
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from crossview.errors import UsageError

MAX_TABLE_BYTES = 1 << 30
MAX_ROWS = 1_500_000
MAX_LINE_CHARACTERS = 1_000_000
# Python takes up to four bytes for each character of a text, so the limits above are not enough.
MAX_HELD_BYTES = 1_400_000_000

_ROW_BYTES = 450  # a row and its path, without their texts
_HEADER_WITHIN_LINES = 30
_MAX_HEADER_CHARACTERS = 10_000
_DELIMITERS = ",;\t|"
_BYTE_ORDER_MARK = "\ufeff"
# Text that is copied from a chat or a README comes between two lines that begin with this.
CODE_FENCE = "```"

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))

# The values of one row, by the name of their column.
Cells = dict[str, Any]
# A line's number in a table, and its cells.
NumberedCells = tuple[int, Cells]
# Where in a file of any layout some cells are, such as "line 3" or "entry 7", and those cells.
Record = tuple[str, Cells]


class RowBudget:
    """A count that refuses a file as soon as the rows kept of it are too many or too large."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._rows = 0
        self._held_bytes = 0

    def charge(self, texts: Iterable[str | None]) -> None:
        """Count one more row, which holds these texts."""
        text_bytes = sum(map(sys.getsizeof, filter(None, texts)))
        self._rows += 1
        self._held_bytes += _ROW_BYTES + text_bytes
        if self._rows > MAX_ROWS:
            raise UsageError(f"{self._path} has more than {MAX_ROWS:,} rows; split it.")
        if self._held_bytes > MAX_HELD_BYTES:
            limit_gb = MAX_HELD_BYTES / 1e9
            raise UsageError(
                f"The rows of {self._path} need more than {limit_gb} GB of memory; split it."
            )


def peek_at_cells(records: Iterable[Record]) -> tuple[Cells, Iterator[Record]]:
    """Return the first record's cells, if any, and an iterator that still yields every record."""
    remaining = iter(records)
    first = next(remaining, None)
    if first is None:
        return {}, remaining
    _, cells = first
    return cells, itertools.chain([first], remaining)


# Text files


@contextlib.contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Open a user's file in its Unicode encoding, and turn a failure to read it into a message."""
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise UsageError(f"{path} is larger than {MAX_TABLE_BYTES >> 30} GB; split it.")
        with _open_unicode(path, errors="strict") as file:
            yield file
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeError:
        line = _first_undecodable_line(path)
        raise UsageError(
            f'{path}, line {line}: this is not UTF-8; save the file as "CSV UTF-8" or UTF-8.'
        ) from None


def _open_unicode(path: Path, errors: str) -> TextIO:
    file = path.open("rb")
    first_bytes = file.peek(4)[:4]
    encoding = json.detect_encoding(first_bytes)
    return io.TextIOWrapper(file, encoding, errors, newline="")


def _first_undecodable_line(path: Path) -> int:
    line = 1
    with _open_unicode(path, errors="replace") as file:
        while text := file.read(MAX_LINE_CHARACTERS):
            decodable, replacement, _ = text.partition("\N{REPLACEMENT CHARACTER}")
            line += decodable.count("\n")
            if replacement:
                break
    return line


def read_lines(path: Path) -> Iterator[str]:
    """Yield a file's lines with their endings, as `lines_of` splits them, within the limits."""
    longest_with_ending = MAX_LINE_CHARACTERS + len("\r\n")
    with open_text(path) as file:
        number = 0
        while line := file.readline(longest_with_ending):
            number += 1
            # The first test spares nearly every line the copy that stripping makes.
            if len(line) > MAX_LINE_CHARACTERS and len(line.rstrip("\r\n")) > MAX_LINE_CHARACTERS:
                raise UsageError(
                    f"{path}, line {number}: it is longer than {MAX_LINE_CHARACTERS:,} characters."
                )
            if number > MAX_ROWS + _HEADER_WITHIN_LINES:
                raise UsageError(f"{path} has more than {MAX_ROWS:,} lines; split it.")
            yield line


def first_line(path: Path) -> str:
    """Return the start of the first line that is not blank, however long that line is."""
    with open_text(path) as file:
        while start := file.readline(MAX_LINE_CHARACTERS):
            if start.strip():
                return start.strip()
    return ""


def _check_limits(path: Path) -> None:
    """Read the file through, so that one past the limits is refused before it takes any memory."""
    for _ in read_lines(path):
        pass


def read_text(path: Path) -> str:
    """Return the whole text of a file that is expected to be small."""
    # JSON is often all on one line, so the limit on a line's length does not apply to it.
    if path.suffix.lower() != ".json":
        _check_limits(path)
    with open_text(path) as file:
        return file.read()


def lines_of(text: str) -> io.StringIO:
    """Return the lines of a text, broken only at line feeds and carriage returns.

    `str.splitlines` also breaks at Unicode's other separators, which a caption may hold.
    """
    return io.StringIO(text, newline="")


# Tables of either kind


def read_table(
    path: Path, key_columns: Collection[str], other_columns: Collection[str] = ()
) -> Iterator[NumberedCells] | None:
    """Return the rows of a JSON Lines, CSV or TSV file, without empty cells and empty rows.

    The header of a CSV or TSV file is recognised by naming one of `key_columns`. For a file that
    has neither such a header nor JSON objects, the result is None. `other_columns` are names
    that a header is likely to have too, which tell it from a title.
    """
    _check_limits(path)
    if first_line(path).startswith("{"):
        return _tidy_rows(_json_rows(path))
    header = _find_header(path, key_columns, other_columns)
    if header is not None:
        return _tidy_rows(_csv_rows(path, header))
    if _has_json_object_near_top(path):
        return _tidy_rows(_json_rows(path))
    return None


def _tidy_rows(rows: Iterable[NumberedCells]) -> Iterator[NumberedCells]:
    for number, written in rows:
        cells = tidy_cells(written)
        if cells:
            yield number, cells


def tidy_cells(written: Cells) -> Cells:
    """Return the cells that are not empty, trimmed, and under the usual form of their names."""
    cells = {}
    for name, written_value in written.items():
        value = cell_value(written_value)
        if value not in ("", None):
            cells[column_name(name)] = value
    return cells


def column_name(name: str) -> str:
    """Return the usual form of a column's name: " Translation Lang" gives translation_lang."""
    if not name.isascii():
        name = unicodedata.normalize("NFC", name)
    return "_".join(name.lower().split())


def cell_value(value: Any) -> Any:
    """Return a text without the white space around it, and any other value as it is."""
    return value.strip() if isinstance(value, str) else value


# JSON Lines


def _has_json_object_near_top(path: Path) -> bool:
    """Tell whether a file is JSON Lines below something else, such as a fence or a comment."""
    first_lines = itertools.islice(read_lines(path), _HEADER_WITHIN_LINES)
    return any(line.lstrip().startswith('{"') for line in first_lines)


def _json_rows(path: Path) -> Iterator[NumberedCells]:
    for number, line in enumerate(read_lines(path), 1):
        if line.isspace() or line.startswith(CODE_FENCE):
            continue
        try:
            # Files that were joined with `cat` keep their byte-order marks.
            cells = json.loads(line.lstrip(_BYTE_ORDER_MARK))
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", error)
            raise UsageError(f"{path}, line {number}: not valid JSON ({cause}).") from None
        if not isinstance(cells, dict):
            raise UsageError(f"{path}, line {number}: each line has to be one JSON object.")
        yield number, cells


# CSV and TSV


@dataclass(frozen=True)
class _Header:
    """The line that names a table's columns. Whatever stands above it is a title."""

    line_number: int
    columns: list[str]  # "" for a column without a name
    delimiter: str

    def is_repeated_by(self, values: list[str]) -> bool:
        """Tell whether a row is this header again, as in tables that were pasted together."""
        if len(values) != len(self.columns):
            return False
        return all(column_name(value) == name for value, name in zip(values, self.columns))


def _find_header(
    path: Path, key_columns: Collection[str], other_columns: Collection[str]
) -> _Header | None:
    first_lines = itertools.islice(read_lines(path), _HEADER_WITHIN_LINES)
    candidates = []
    for number, line in enumerate(first_lines, 1):
        candidate = _parse_header(number, line[:_MAX_HEADER_CHARACTERS])
        if any(column in key_columns for column in candidate.columns):
            candidates.append(candidate)
    if not candidates:
        return None

    # A title may hold one of the names too, so the line with the most known names wins.
    known_columns = {*key_columns, *other_columns, "text", "lang"}
    header = max(candidates, key=lambda line: len(known_columns.intersection(line.columns)))
    for name in header.columns:
        if name and header.columns.count(name) > 1:
            raise UsageError(
                f"{path}, line {header.line_number}: the column {name} is there twice."
            )
    return header


def _parse_header(line_number: int, line: str) -> _Header:
    """Read a line as a header, with the delimiter that gives it the most columns."""
    readings = []
    for delimiter in _DELIMITERS:
        reader = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
        columns = [column_name(name) for name in next(reader, [])]
        readings.append(_Header(line_number, columns, delimiter))
    return max(readings, key=lambda header: len(header.columns))


def _csv_rows(path: Path, header: _Header) -> Iterator[NumberedCells]:
    has_quoting = _has_quoting(path, header)
    last_named = max(position for position, name in enumerate(header.columns) if name)
    for number, values in _values_below(path, header, has_quoting):
        if header.is_repeated_by(values) or values == [CODE_FENCE]:
            continue
        surplus = values[last_named + 1 :]
        if any(value.strip() for value in surplus):
            raise UsageError(
                f"{path}, line {number}: more cells than the header has columns; "
                f"put quotes around text that holds {header.delimiter!r}."
            )
        yield number, {name: value for name, value in zip(header.columns, values) if name}


def _has_quoting(path: Path, header: _Header) -> bool:
    """Tell whether quotation marks enclose cells, as they do in all that a spreadsheet saves.

    In TSV from a script they are just text, and two of them must not swallow the rows between.
    """
    if header.delimiter != "\t":
        return True
    try:
        for _, values in _values_below(path, header, has_quoting=True):
            has_swallowed_a_row = any("\t" in value and "\n" in value for value in values)
            if has_swallowed_a_row:
                return False
    except UsageError:
        return False
    return True


def _values_below(
    path: Path, header: _Header, has_quoting: bool
) -> Iterator[tuple[int, list[str]]]:
    """Yield the values of each row below the header, with the line on which the row starts."""
    lines: Iterable[str] = itertools.islice(read_lines(path), header.line_number, None)
    quoting: Any = csv.QUOTE_NONE
    if has_quoting:
        quoting = csv.QUOTE_MINIMAL
        lines = _without_spaces_after_quotes(lines, header.delimiter)
    reader = csv.reader(
        lines, delimiter=header.delimiter, skipinitialspace=True, strict=True, quoting=quoting
    )
    number = header.line_number + 1
    try:
        for values in reader:
            yield number, values
            number = header.line_number + reader.line_num + 1
    except csv.Error as error:
        raise UsageError(f"{path}, line {number}: check its quotation marks ({error}).") from None


def _without_spaces_after_quotes(lines: Iterable[str], delimiter: str) -> Iterator[str]:
    """Drop spaces after a closing quote: an error to a strict reader, and nothing to a person."""
    closing_quote = r'(?<!")((?:"")*")'  # an odd number, since two stand for one within a cell
    end_of_cell = rf"(?=[{re.escape(delimiter)}]|\r?\n|$)"
    spaced_quote = re.compile(f"{closing_quote} +{end_of_cell}")
    for line in lines:
        if '" ' in line:
            line = spaced_quote.sub(r"\1", line)
        yield line
