"""Reading a JSON file one entry at a time. Parsed whole, it takes many times its size in memory."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from crossview.data.tables import MAX_LINE_CHARACTERS, open_text
from crossview.errors import UsageError

# A line of JSON Lines has to fit, and so has a caption of that length written as \u escapes.
_MAX_ENTRY_CHARACTERS = 8 * MAX_LINE_CHARACTERS
_SPACE = re.compile(r"\s*")


class JsonDocument:
    """A file's outermost list or object. Each method reads the file again from its start."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def is_list(self) -> bool:
        with open_text(self.path) as file:
            return _Cursor(file, self.path).peek() == "["

    def entries(self) -> Iterator[Any]:
        """Yield the entries of a document that is a list."""
        with open_text(self.path) as file:
            cursor = _Cursor(file, self.path)
            yield from cursor.entries()
            cursor.expect_end()

    def members(self) -> Iterator[tuple[str, Any]]:
        """Yield the names and values of a document that is an object of many small values."""
        with open_text(self.path) as file:
            cursor = _Cursor(file, self.path)
            for name in cursor.names():
                yield name, cursor.value()

    def outline(self, most_members: int) -> dict[str, Any] | None:
        """Return an object's first members, with their lists left empty. None if more follows it."""
        members: dict[str, Any] = {}
        with open_text(self.path) as file:
            cursor = _Cursor(file, self.path)
            for name in cursor.names():
                value = cursor.value_without_entries()
                if len(members) < most_members:
                    members[name] = value
            if cursor.peek():
                return None
        return members

    def entries_of(self, wanted: str) -> Iterator[Any]:
        """Yield the entries of the list that an object has under this name."""
        with open_text(self.path) as file:
            cursor = _Cursor(file, self.path)
            for name in cursor.names():
                if name == wanted:
                    yield from cursor.entries()
                    return
                cursor.value_without_entries()


class _Cursor:
    """Walks through the outer brackets and commas, and leaves each entry to the `json` module."""

    def __init__(self, file: TextIO, path: Path) -> None:
        self._file = file
        self._path = path
        self._decoder = json.JSONDecoder()
        self._text = ""
        self._position = 0
        self._lines_dropped = 0
        self._has_read_all = False

    def peek(self) -> str:
        """Return the next character that is not white space, or "" at the end of the file."""
        while True:
            spaces = _SPACE.match(self._text, self._position)
            assert spaces  # the pattern matches anywhere
            self._position = spaces.end()
            self._read_ahead()
            character = self._text[self._position : self._position + 1]
            if not character.isspace():
                return character

    def value(self) -> Any:
        self.peek()
        try:
            value, self._position = self._decoder.raw_decode(self._text, self._position)
        except json.JSONDecodeError as error:
            is_cut_off = error.msg.startswith("Unterminated") or error.pos > len(self._text) - 10
            if is_cut_off and not self._has_read_all:
                raise self._fault(
                    f"an entry is longer than {_MAX_ENTRY_CHARACTERS:,} characters"
                ) from None
            self._position = error.pos
            raise self._fault(f"not valid JSON ({error.msg})") from None
        except (ValueError, RecursionError) as error:
            raise self._fault(f"not valid JSON ({error})") from None
        return value

    def value_without_entries(self) -> Any:
        if self.peek() != "[":
            return self.value()
        for _ in self.entries():
            pass
        return []

    def entries(self) -> Iterator[Any]:
        for _ in self._parts("[", "]"):
            yield self.value()

    def names(self) -> Iterator[str]:
        """Yield the names in an object. After each, the caller has to read its value."""
        for _ in self._parts("{", "}"):
            if self.peek() != '"':
                raise self._fault("not valid JSON (Expecting a name in double quotes)")
            name = self.value()
            self._expect(":")
            yield name

    def expect_end(self) -> None:
        if self.peek():
            raise self._fault("not valid JSON (Extra data)")

    def _parts(self, opening: str, closing: str) -> Iterator[None]:
        """Pause at the start of each part between the brackets."""
        self._expect(opening)
        if self.peek() != closing:
            yield
        while self.peek() != closing:
            self._expect(",")
            yield
        self._expect(closing)

    def _expect(self, character: str) -> None:
        if self.peek() != character:
            raise self._fault(f"not valid JSON (Expecting {character!r})")
        self._position += 1

    def _read_ahead(self) -> None:
        """Keep enough text ahead to hold any one entry."""
        if self._has_read_all or len(self._text) - self._position >= _MAX_ENTRY_CHARACTERS:
            return
        more = self._file.read(_MAX_ENTRY_CHARACTERS)
        self._has_read_all = len(more) < _MAX_ENTRY_CHARACTERS
        self._lines_dropped += self._text.count("\n", 0, self._position)
        self._text = self._text[self._position :] + more
        self._position = 0

    def _fault(self, cause: str) -> UsageError:
        line = self._lines_dropped + self._text.count("\n", 0, self._position) + 1
        return UsageError(f"{self._path}, line {line}: {cause}.")
