"""The file of marks as lines of text, and how to change it safely.

People edit this file, link to it and keep it under version control. So whatever is not changed
keeps its very bytes, and the file keeps its encoding, its line endings and its links.
"""

import contextlib
import json
import os
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from crossview.data.tables import column_name, lines_of
from crossview.errors import CrossviewError
from crossview.storage import absolute, make_folder, move_over, replacing, sync, sync_folder

BYTE_ORDER_MARK = "\ufeff"

_JSON_STRING = r'"(?:[^"\\]|\\.)*"'
# The brace or comma before a key of a JSON object, the key, and all up to the start of its value.
_NEXT_KEY = re.compile(rf"\s*[{{,]\s*({_JSON_STRING})\s*:\s*")
# How each encoding carries what is not valid in it through a string and back.
_LOSSLESS_ERRORS = {
    "utf-8": "surrogateescape",
    "utf-16-le": "surrogatepass",
    "utf-16-be": "surrogatepass",
}
_PRIVATE_MODE = 0o600


@dataclass
class MarksText:
    """The lines of a file, each with its ending, and how to write them in the same way."""

    lines: list[str]
    encoding: str
    newline: str  # for lines that are added

    @classmethod
    def decode(cls, data: bytes) -> "MarksText":
        """Read a file's bytes. Those that are not valid in its encoding are kept for `encode`."""
        encoding = _encoding_of(data)
        if encoding != "utf-8" and len(data) % 2:
            data += b"\0"  # a file that was cut short may end in half a character
        text = data.decode(encoding, _LOSSLESS_ERRORS[encoding])
        lines = list(lines_of(text.removeprefix(BYTE_ORDER_MARK)))
        newline = "\r\n" if "\r\n" in text else "\n"
        return cls(lines, encoding, newline)

    def encode(self) -> bytes:
        """Return the bytes to write."""
        text = "".join(self.lines)
        # In UTF-8 a byte-order mark is needless, and strict readers of JSON refuse it.
        if self.encoding != "utf-8":
            text = BYTE_ORDER_MARK + text
        return text.encode(self.encoding, _LOSSLESS_ERRORS[self.encoding])

    def append(self, line: str) -> None:
        """Add a line directly after the last one that is not blank."""
        while self.lines and not self.lines[-1].strip():
            self.lines.pop()
        if self.lines and not self.lines[-1].endswith(("\n", "\r")):
            self.lines[-1] += self.newline
        self.lines.append(line.rstrip("\r\n") + self.newline)


def _encoding_of(data: bytes) -> str:
    if not json.detect_encoding(data).startswith("utf-16"):
        return "utf-8"
    # The first character is a byte-order mark (FE FF) or an ASCII one (00 xx).
    is_big_endian = data.startswith((b"\xfe", b"\0"))
    return "utf-16-be" if is_big_endian else "utf-16-le"


def to_json(value: Any) -> str:
    """Return JSON that people can read. A file name's bytes that are not UTF-8 become escapes."""
    text = json.dumps(value, ensure_ascii=False)
    return text.encode(errors="backslashreplace").decode()


def with_cells(line: str, cells: Mapping[str, Any]) -> str:
    """Set some columns in a line that holds a JSON object, and leave the rest of it as it is.

    A column that the line lacks is added after the others.
    """
    decoder = json.JSONDecoder()
    missing = dict(cells)
    position = line.index("{")  # and later, the end of the last value that was passed
    while key := _NEXT_KEY.match(line, position):
        column = column_name(json.loads(key[1]))
        value_start = key.end()
        _, value_end = decoder.raw_decode(line, value_start)
        position = value_end
        if column in cells:
            new_value = to_json(cells[column])
            line = line[:value_start] + new_value + line[value_end:]
            position = value_start + len(new_value)
            missing.pop(column, None)

    added = "".join(f", {to_json(column)}: {to_json(value)}" for column, value in missing.items())
    return line[:position] + added + line[position:]


@contextlib.contextmanager
def editing(path: Path) -> Iterator[MarksText]:
    """Give the file's lines to change, with other writers locked out.

    When the block has ended, the changes are on the disk. A file that is not there is made.
    """
    target = absolute(path)  # two indexes may link to one file, and must then take the same lock
    if path.is_symlink() and not target.parent.is_dir():
        raise CrossviewError(
            f"{path} leads into {target.parent}, which is not there; connect its drive."
        )
    make_folder(target.parent)
    with FileLock(target.with_name(f".{target.name}.lock")):
        if not target.exists():
            target.touch(_PRIVATE_MODE)
        with _hard_links_locked(target):
            text = MarksText.decode(target.read_bytes())
            before = text.encode()
            yield text
            after = text.encode()
            if after != before:
                _write(target, after)


@contextlib.contextmanager
def _hard_links_locked(file: Path) -> Iterator[None]:
    """Lock out those who write to the file under another name, if it has one.

    Hard links have no path in common, so their lock has to be on the file itself.
    """
    with file.open("rb") as opened:
        if sys.platform != "win32" and os.fstat(opened.fileno()).st_nlink > 1:
            import fcntl

            fcntl.flock(opened, fcntl.LOCK_EX)
            yield
            return
    yield  # with the file closed, as Windows cannot replace an open one


def _write(file: Path, data: bytes) -> None:
    has_hard_links = file.stat().st_nlink > 1
    if has_hard_links:
        _write_keeping_hard_links(file, data)
    else:
        _replace(file, data)


def _replace(file: Path, data: bytes) -> None:
    with replacing(file) as draft:
        draft.write_bytes(data)


def _write_keeping_hard_links(file: Path, data: bytes) -> None:
    """Write in place, which alone reaches the file's other names, but which a crash can tear.

    So a whole copy stands in under our name meanwhile. A crash can cost the link, but no mark.
    """
    shared = file.with_name(f".{file.name}.shared")
    shared.unlink(missing_ok=True)
    os.link(file, shared)
    try:
        # A file that may not be written to has to fail before its link is broken. It cannot stay
        # open meanwhile, as Windows would then not replace it.
        shared.open("rb+").close()
        _replace(file, data)
        with shared.open("rb+") as in_place:
            in_place.write(data)
            in_place.truncate()
        sync(shared)
        move_over(shared, file)
        sync_folder(file.parent)
    finally:
        shared.unlink(missing_ok=True)
