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
# An error this near the end of the buffer may only mean that a word or an escape was cut in two.
_BUFFER_END_CHARACTERS = 10
_SPACE = re.compile(r"\s*")


class JsonDocument:
    """A file's outermost list or object. Each method reads the file again from its start."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def is_list(self) -> bool:
        """Tell whether the document is a list."""
        with open_text(self.path) as file:
            cursor = _Cursor(file, self.path)
            return cursor.peek() == "["

    def entries(self) -> Iterator[Any]:
        """Yield the entries of a document that is a list."""
        with open_text(self.path) as file:
            cursor = _Cursor(file, self.path)
            yield from cursor.read_entries()
            cursor.expect_end()

    def members(self) -> Iterator[tuple[str, Any]]:
        """Yield the names and values of a document that is an object of many small values."""
        with open_text(self.path) as file:
            cursor = _Cursor(file, self.path)
            for name in cursor.read_names():
                yield name, cursor.read_value()

    def outline(self, most_members: int) -> dict[str, Any] | None:
        """Return the first members of a document that is an object, with their lists left empty.

        The result is None if more text follows the object, as it does in JSON Lines.
        """
        members: dict[str, Any] = {}
        with open_text(self.path) as file:
            cursor = _Cursor(file, self.path)
            for name in cursor.read_names():
                value = cursor.read_value_without_entries()
                if len(members) < most_members:
                    members[name] = value
            if cursor.peek():
                return None
        return members

    def entries_of(self, list_name: str) -> Iterator[Any]:
        """Yield the entries of the list that the outermost object has under this name."""
        with open_text(self.path) as file:
            cursor = _Cursor(file, self.path)
            for name in cursor.read_names():
                if name == list_name:
                    yield from cursor.read_entries()
                    return
                cursor.read_value_without_entries()


class _Cursor:
    """A position in a JSON file. It steps over the outer brackets and commas by itself.

    Each entry between them is left to the `json` module, which decodes it from a buffer.
    """

    def __init__(self, file: TextIO, path: Path) -> None:
        self._file = file
        self._path = path
        self._decoder = json.JSONDecoder()
        self._buffer = ""
        self._position = 0  # in the buffer
        self._lines_before_buffer = 0
        self._has_read_all = False

    def peek(self) -> str:
        """Move to the next character that is not white space and return it, or "" at the end."""
        while True:
            spaces = _SPACE.match(self._buffer, self._position)
            assert spaces  # the pattern matches anywhere
            self._position = spaces.end()
            self._fill_buffer()
            character = self._buffer[self._position : self._position + 1]
            if not character.isspace():
                return character

    def read_value(self) -> Any:
        """Decode the next value whole."""
        self.peek()
        try:
            value, self._position = self._decoder.raw_decode(self._buffer, self._position)
        except json.JSONDecodeError as error:
            if self._has_outrun_buffer(error):
                cause = f"an entry is longer than {_MAX_ENTRY_CHARACTERS:,} characters"
                raise self._error(cause) from None
            self._position = error.pos
            raise self._error(f"not valid JSON ({error.msg})") from None
        except (ValueError, RecursionError) as error:
            raise self._error(f"not valid JSON ({error})") from None
        return value

    def read_value_without_entries(self) -> Any:
        """Decode the next value. A list may be huge, so it is stepped over and returned empty."""
        if self.peek() != "[":
            return self.read_value()
        for _ in self.read_entries():
            pass
        return []

    def read_entries(self) -> Iterator[Any]:
        """Yield the entries of the list that comes next."""
        for _ in self._pause_at_each_item("[", "]"):
            yield self.read_value()

    def read_names(self) -> Iterator[str]:
        """Yield the names in the object that comes next. After each, the caller reads its value."""
        for _ in self._pause_at_each_item("{", "}"):
            if self.peek() != '"':
                raise self._error("not valid JSON (Expecting a name in double quotes)")
            name = self.read_value()
            self._expect(":")
            yield name

    def expect_end(self) -> None:
        """Refuse a file in which anything but white space is left."""
        if self.peek():
            raise self._error("not valid JSON (Extra data)")

    def _pause_at_each_item(self, opening: str, closing: str) -> Iterator[None]:
        """Step through a pair of brackets, and yield whenever the caller has an item to read."""
        self._expect(opening)
        if self.peek() != closing:
            yield
        while self.peek() != closing:
            self._expect(",")
            yield
        self._expect(closing)

    def _expect(self, character: str) -> None:
        if self.peek() != character:
            raise self._error(f"not valid JSON (Expecting {character!r})")
        self._position += 1

    def _fill_buffer(self) -> None:
        """Keep enough text ahead of the position to hold any one entry."""
        characters_ahead = len(self._buffer) - self._position
        if self._has_read_all or characters_ahead >= _MAX_ENTRY_CHARACTERS:
            return
        more = self._file.read(_MAX_ENTRY_CHARACTERS)
        self._has_read_all = len(more) < _MAX_ENTRY_CHARACTERS
        self._lines_before_buffer += self._buffer.count("\n", 0, self._position)
        self._buffer = self._buffer[self._position :] + more
        self._position = 0

    def _has_outrun_buffer(self, error: json.JSONDecodeError) -> bool:
        """Tell whether decoding failed because the entry goes on past the end of the buffer."""
        if self._has_read_all:
            return False
        is_within_a_string = error.msg.startswith("Unterminated")
        is_near_the_end = error.pos > len(self._buffer) - _BUFFER_END_CHARACTERS
        return is_within_a_string or is_near_the_end

    def _error(self, cause: str) -> UsageError:
        lines_in_buffer = self._buffer.count("\n", 0, self._position)
        line = self._lines_before_buffer + lines_in_buffer + 1
        return UsageError(f"{self._path}, line {line}: {cause}.")
