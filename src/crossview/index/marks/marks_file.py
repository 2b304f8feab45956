"""The file of marks as lines of text. People edit it, so whatever we do not change keeps its very bytes."""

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
from crossview.storage import absolute, make_folder, replacing, sync, sync_folder

_BYTE_ORDER_MARK = "\ufeff"
_JSON_STRING = r'"(?:[^"\\]|\\.)*"'
_NEXT_KEY = re.compile(rf"\s*[{{,]\s*({_JSON_STRING})\s*:\s*")
# How each encoding carries what is not valid in it through a string and back.
_LOSSLESS = {"utf-8": "surrogateescape", "utf-16-le": "surrogatepass", "utf-16-be": "surrogatepass"}


@dataclass
class MarksText:
    """The lines of a file, each with its own ending, and what it takes to write them in the same way."""

    lines: list[str]
    encoding: str
    newline: str

    @classmethod
    def decode(cls, data: bytes) -> "MarksText":
        encoding = "utf-8"
        if json.detect_encoding(data).startswith("utf-16"):
            encoding = "utf-16-be" if data.startswith((b"\xfe", b"\0")) else "utf-16-le"
            data += b"\0" * (len(data) % 2)  # a file that was cut short may end in half a character
        text = data.decode(encoding, _LOSSLESS[encoding])
        newline = "\r\n" if "\r\n" in text else "\n"
        return cls(list(lines_of(text.removeprefix(_BYTE_ORDER_MARK))), encoding, newline)

    def encode(self) -> bytes:
        text = "".join(self.lines)
        if (
            self.encoding != "utf-8"
        ):  # in UTF-8 it is needless, and strict readers of JSON refuse it
            text = _BYTE_ORDER_MARK + text
        return text.encode(self.encoding, _LOSSLESS[self.encoding])

    def append(self, line: str) -> None:
        while self.lines and not self.lines[-1].strip():
            self.lines.pop()
        if self.lines and not self.lines[-1].endswith(("\n", "\r")):
            self.lines[-1] += self.newline
        self.lines.append(line.rstrip("\r\n") + self.newline)


def to_json(value: Any) -> str:
    """Readable JSON. The bytes of a file's name that are not UTF-8 become escapes."""
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()


def with_cells(line: str, cells: Mapping[str, Any]) -> str:
    """Set some columns in a line that holds a JSON object, and leave all its other characters as they are."""
    decoder = json.JSONDecoder()
    missing = dict(cells)
    position = line.index("{")
    while key := _NEXT_KEY.match(line, position):
        column = column_name(json.loads(key[1]))
        _, position = decoder.raw_decode(line, key.end())
        if column in cells:
            head = line[: key.end()] + to_json(cells[column])
            line = head + line[position:]
            position = len(head)
            missing.pop(column, None)
    added = "".join(f", {to_json(column)}: {to_json(value)}" for column, value in missing.items())
    return line[:position] + added + line[position:]


@contextlib.contextmanager
def editing(path: Path) -> Iterator[MarksText]:
    """Give the file's lines to change, with other writers locked out. Afterwards they are on the disk."""
    target = absolute(path)  # two indexes may link to one file, and must then take the same lock
    if path.is_symlink() and not target.parent.is_dir():
        raise CrossviewError(
            f"{path} leads into {target.parent}, which is not there; connect its drive."
        )
    make_folder(target.parent)
    with FileLock(target.with_name(f".{target.name}.lock")):
        if not target.exists():
            target.touch(0o600)
        with _other_names_locked(target):
            text = MarksText.decode(target.read_bytes())
            before = text.encode()
            yield text
            after = text.encode()
            if after == before:
                return
            if target.stat().st_nlink > 1:
                _write_keeping_hard_links(target, after)
            else:
                _write(target, after)


@contextlib.contextmanager
def _other_names_locked(file: Path) -> Iterator[None]:
    """Hard links have no path in common, so their lock has to be on the file itself."""
    with file.open("rb") as opened:
        if sys.platform != "win32" and os.fstat(opened.fileno()).st_nlink > 1:
            import fcntl

            fcntl.flock(opened, fcntl.LOCK_EX)
            yield
            return
    yield


def _write(file: Path, data: bytes) -> None:
    with replacing(file) as draft:
        draft.write_bytes(data)


def _write_keeping_hard_links(file: Path, data: bytes) -> None:
    """Only writing in place reaches the other names, and a crash can tear that.

    So a whole copy stands in under our name meanwhile. A crash can cost the link, but no mark.
    """
    shared = file.with_name(f".{file.name}.shared")
    shared.unlink(missing_ok=True)
    os.link(file, shared)
    try:
        with shared.open("rb+") as in_place:
            _write(file, data)
            in_place.write(data)
            in_place.truncate()
        sync(shared)
        shared.replace(file)
        sync_folder(file.parent)
    finally:
        shared.unlink(missing_ok=True)
