"""What the user said of results: that some words do, or do not, describe a photo or a moment.

Marks cannot be computed again, so they live beside the index, in a manifest that people can edit
and that `train` can read. Each line is one mark:

    {"media": "/photos/a.jpg", "content_id": "9f86d081…", "text": "our dog", "relevant": true}

A line that cannot be read stays in the file, and counts for nothing.
"""

import functools
import json
import math
import os
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from crossview import progress
from crossview.data.manifests import row_from_cells
from crossview.data.tables import tidy_cells
from crossview.errors import UsageError, explained
from crossview.hits import Hit
from crossview.index.arguments import check_query_text, checked
from crossview.index.marks.marks_file import (
    BYTE_ORDER_MARK,
    MarksText,
    editing,
    to_json,
    with_cells,
)
from crossview.index.snapshot.gallery import LONGEST_MOMENT_S, TOUCHING_S
from crossview.media.files import content_id_or_none
from crossview.models.text import clean_text
from crossview.storage import read_bytes

MARKS_SUFFIX = ".marks.jsonl"
_MAX_PROBLEMS_IN_A_WARNING = 3
_TIME_DECIMALS = 3
_TRUE_WORDS = ("true", "yes", "1")


class MarksWarning(UserWarning):
    """Some marks cannot be read or kept up to date. The others count."""


@dataclass(frozen=True)
class Mark:
    """A statement that some words do, or do not, describe a photo or a span of a video.

    A caption is a mark that they do.
    """

    media: Path  # where the file was; the content id finds it after a move
    content_id: str
    text: str
    relevant: bool
    start: float | None = None
    end: float | None = None
    is_name: bool = False  # the words are a name, which is learnt from this example

    @classmethod
    def of_hit(cls, hit: Hit, text: str, relevant: bool, is_name: bool = False) -> "Mark":
        """Return a mark on a hit's photo, or on its best moment."""
        mark = cls(hit.path, hit.content_id, text.strip(), bool(relevant), is_name=is_name)
        if hit.start is None:
            return mark
        start_s = round(float(hit.start), _TIME_DECIMALS)
        end_s = round(float(hit.end or 0), _TIME_DECIMALS)
        return replace(mark, start=start_s, end=end_s)

    @property
    def span(self) -> tuple[float, float]:
        """Its start and end in seconds. A mark of the whole file runs from zero to infinity."""
        start_s = self.start or 0.0
        end_s = math.inf if self.end is None else self.end
        return start_s, end_s

    @property
    def is_about_whole_file(self) -> bool:
        """Whether it names no span."""
        return self.span == (0.0, math.inf)

    def lies_within(self, other: "Mark") -> bool:
        """Tell whether the other mark's span holds this one's, apart from rounding."""
        start_s, end_s = self.span
        other_start_s, other_end_s = other.span
        return other_start_s - TOUCHING_S <= start_s and end_s <= other_end_s + TOUCHING_S

    def has_span_of(self, other: "Mark") -> bool:
        """Tell whether the two spans are the same, apart from rounding."""
        return self.lies_within(other) and other.lies_within(self)


class MarkedFile(NamedTuple):
    """A file as a mark names it."""

    content_id: str
    media: Path


class _MarkLine(NamedTuple):
    """A line that could be read."""

    number: int  # from 0
    written: str  # the line as it stands in the file
    mark: Mark  # its content id is empty if the line has none
    words: str  # the mark's text, in the form in which queries are compared

    @property
    def file(self) -> MarkedFile:
        return MarkedFile(self.mark.content_id, self.mark.media)


@dataclass
class _ParsedMarks:
    """The lines that could be read, and a sentence about each of the others."""

    lines: list[_MarkLine] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


class Marks:
    """The marks of one index. Every call sees the file as it is now, whoever has changed it.

    `content_at` tells which content the index has at a path, for lines that have no content id.
    """

    def __init__(
        self, index_folder: Path, content_at: Callable[[Path], str | None] = lambda path: None
    ) -> None:
        self.file = index_folder.with_name(index_folder.name + MARKS_SUFFIX)
        self._content_at = content_at
        # The file's stamp and what it held then. They are one value, as threads share it.
        self._cached: tuple[object, _ParsedMarks] = (None, _ParsedMarks())
        self._last_warning = ""

    # Reading

    def all(self) -> list[Mark]:
        """Return every mark that can be read, oldest first."""
        return [self._with_content_id(line.mark) for line in self._read_and_warn()]

    @checked
    def about(self, text: str | None) -> list[Mark]:
        """Return the marks of these words. Where two disagree, the later one in the list wins."""
        words = clean_text(text or "")
        lines = [line for line in self._read_and_warn() if line.words == words]
        marks = [self._with_content_id(line.mark) for line in lines]
        # Marks of spans come last, so that they win over a mark of the whole video.
        return sorted(marks, key=lambda mark: not mark.is_about_whole_file)

    def in_force(self) -> list[Mark]:
        """Return the marks that no later line overrules, oldest first. This gives no warning."""
        latest: dict[object, Mark] = {}
        for line in self._read().lines:
            mark = self._with_content_id(line.mark)
            statement = (mark.content_id or mark.media, line.words, mark.span)
            latest.pop(statement, None)
            latest[statement] = mark
        return list(latest.values())

    def stamp(self) -> object:
        """Return a value that changes whenever the marks do."""
        if not self._read().lines:
            return None
        stamp, _ = self._cached
        return stamp

    def problems(self) -> list[str]:
        """Return a sentence for each line that cannot be read."""
        return list(self._read().problems)

    def files(self) -> set[MarkedFile]:
        """Return the files that marks know by their content."""
        return {line.file for line in self._read().lines if line.mark.content_id}

    def manifest(self, locate: Callable[[str], Path | None]) -> str:
        """Return the marks whose files are there, as a manifest to train on.

        Each keeps all its columns, and gets the path that `locate` gives for its content id.
        """
        rows = []
        for line in self._read_and_warn():
            mark = self._with_content_id(line.mark)
            path = locate(mark.content_id) or mark.media
            if os.path.isfile(path):
                row = with_cells(line.written, {"media": str(path), "content_id": mark.content_id})
                object_start = row.index("{")  # a byte-order mark may stand before it
                rows.append(row[object_start:].rstrip() + "\n")
        return "".join(rows)

    # Writing

    @checked
    def put(self, hit: Hit, text: str, relevant: bool = True) -> None:
        """Mark a photo or a moment.

        An earlier mark of it with the same words is changed, and keeps its other columns.
        """
        check_query_text(text)
        self.put_all([Mark.of_hit(hit, text, relevant)])

    def put_all(self, marks: Sequence[Mark]) -> None:
        """Do what `put` does for several marks, which are written together or not at all."""
        for new in marks:
            _parse_line(_line_of(new), self.file, "The new mark")  # refuses a faulty span
        distinct_marks = {(new.content_id, clean_text(new.text), new.span): new for new in marks}
        with editing(self.file) as file:
            lines = self._parse(file).lines
            replaced = []
            new_lines = []
            for new in distinct_marks.values():
                alike = self._with_file_and_words_of(new, lines)
                earlier = [line for line in alike if line.mark.has_span_of(new)]
                replaced += earlier  # they move to the end, where the newest marks are
                new_lines += [_with_verdict_of(new, line) for line in earlier]
                if not earlier:
                    new_lines.append(_line_of(new))
            _drop_lines(file, replaced)
            for new_line in new_lines:
                file.append(new_line)

    def remove_words(self, texts: Collection[str]) -> None:
        """Take back every mark that has one of these texts."""
        words = {clean_text(text) for text in texts}
        with editing(self.file) as file:
            _drop_lines(file, [line for line in self._parse(file).lines if line.words in words])

    @checked
    def remove(
        self, content: str, text: str, start: float | None = None, end: float | None = None
    ) -> None:
        """Take back the mark of this span, or else the marks that make it show as marked.

        A mark of the whole video, or of a longer span that the user wrote, is never taken for a
        moment's.
        """
        unwanted = Mark(Path(), content, text, relevant=True, start=start, end=end)
        with editing(self.file) as file:
            alike = self._with_file_and_words_of(unwanted, self._parse(file).lines)
            to_drop = [line for line in alike if line.mark.has_span_of(unwanted)]
            if not to_drop:
                to_drop = [line for line in alike if _shows_as_mark_of(unwanted, line)]
            _drop_lines(file, to_drop)

    def hand_over(self, heirs: Mapping[MarkedFile, Sequence[MarkedFile]]) -> None:
        """Give each file's marks to its heirs: the files that it has become.

        The first heir gets the lines themselves, and the others get copies at the end of the file.
        """
        with editing(self.file) as file:
            lines = self._parse(file).lines
            statements = {(line.mark.content_id, line.words, line.mark.span) for line in lines}
            inherited = [line for line in lines if heirs.get(line.file)]
            for line in inherited:
                file.lines[line.number] = _pointed_at(heirs[line.file][0], line)

            for line in inherited:
                for heir in heirs[line.file][1:]:
                    # An unedited copy had this very line, which has just gone to the first heir.
                    is_unedited = heir.content_id == line.mark.content_id
                    has_such_a_mark = (heir.content_id, line.words, line.mark.span) in statements
                    if is_unedited or not has_such_a_mark:
                        file.append(_pointed_at(heir, line))

    def _with_file_and_words_of(self, mark: Mark, lines: list[_MarkLine]) -> list[_MarkLine]:
        """Return the lines about the same content and the same words, whatever their span."""
        words = clean_text(mark.text)
        alike = []
        for line in lines:
            if line.words != words:
                continue
            if self._with_content_id(line.mark).content_id == mark.content_id:
                alike.append(line)
        return alike

    def _with_content_id(self, mark: Mark) -> Mark:
        """Complete a mark that names only a path. Its id stays empty if no file is known there."""
        if mark.content_id:
            return mark
        content = self._content_at(mark.media)
        if not content:  # the index may still hold a copy of the file, under another path
            content = _content_on_disk(mark.media)
        return replace(mark, content_id=content)

    def _read_and_warn(self) -> list[_MarkLine]:
        """Return the lines that can be read, and warn about the others."""
        parsed = self._read()
        message = " ".join(parsed.problems[:_MAX_PROBLEMS_IN_A_WARNING])
        unnamed_count = len(parsed.problems) - _MAX_PROBLEMS_IN_A_WARNING
        if unnamed_count > 0:
            message += f" {unnamed_count:,} more lines cannot be read."
        if message:
            warn(message, is_repeated=message == self._last_warning)
        self._last_warning = message
        return parsed.lines

    def _read(self) -> _ParsedMarks:
        """Return what the file holds. If it cannot be read, that is its one problem."""
        try:
            return self._read_if_changed()
        except (FileNotFoundError, NotADirectoryError):
            if not os.path.islink(self.file):
                return _ParsedMarks()  # nothing has been marked yet
            problem = f"{self.file} leads to {self.file.readlink()}, which is not there."
        except OSError as error:
            problem = f"Cannot read {self.file}, so no mark counts: {explained(error)}."
        return _ParsedMarks(problems=[problem])

    def _read_if_changed(self) -> _ParsedMarks:
        status = self.file.stat()
        stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        cached_stamp, parsed = self._cached
        if stamp != cached_stamp:
            parsed = self._parse(MarksText.decode(read_bytes(self.file)))
            self._cached = (stamp, parsed)
        return parsed

    def _parse(self, file: MarksText) -> _ParsedMarks:
        parsed = _ParsedMarks()
        for number, written in enumerate(file.lines):
            try:
                mark = _parse_line(written, self.file, f"{self.file}, line {number + 1}")
            except UsageError as error:
                problem = f"{error} The line is kept, but does not count until you mend it."
                parsed.problems.append(problem)
                continue
            if mark is not None:
                parsed.lines.append(_MarkLine(number, written, mark, clean_text(mark.text)))
        return parsed


def warn(message: str, is_repeated: bool = False) -> None:
    """Tell a user of the command line once, on standard error, and a program through `warnings`."""
    if not progress.is_shown():
        warnings.warn(progress.plain(message), MarksWarning, stacklevel=2)
    elif not is_repeated:
        progress.say(message)


def _parse_line(line: str, manifest: Path, source: str) -> Mark | None:
    """Read a line as `train` would. Return None if it is empty, and raise if it is faulty.

    `source` names the line in the message of a `UsageError`.
    """
    line = line.lstrip(BYTE_ORDER_MARK)  # files that were joined with `cat` keep theirs
    if not line.strip():
        return None
    if "\0" in line:
        raise UsageError(
            f"{source}: it holds zero bytes, as after a power cut, so marks may be lost."
        )
    try:
        return _parse_json(line, manifest, source)
    except UsageError:  # it is a ValueError too, and has its message already
        raise
    except UnicodeError:
        raise UsageError(f"{source}: this is not UTF-8.") from None
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", error)
        raise UsageError(f"{source}: not valid JSON ({cause}).") from None


def _parse_json(line: str, manifest: Path, source: str) -> Mark | None:
    line.encode()  # raises if decoding the file had to let invalid bytes through
    written_cells = json.loads(line)
    if not isinstance(written_cells, dict):
        raise UsageError(f"{source}: each line has to be one JSON object.")
    cells = tidy_cells(written_cells)
    if not cells:
        return None
    row = row_from_cells(cells, manifest, source, needs_words=True)
    return Mark(
        media=row.media,
        content_id=row.content_id or "",
        text=row.text or row.label or "",
        relevant=row.relevant,
        start=row.start,
        end=row.end,
        is_name=str(cells.get("is_name")).lower() in _TRUE_WORDS,
    )


def _line_of(mark: Mark) -> str:
    """Return the line that `put` writes for a new mark."""
    cells = vars(mark) | {"media": str(mark.media)}
    if not mark.is_name:
        del cells["is_name"]
    return to_json({column: value for column, value in cells.items() if value is not None})


def _with_verdict_of(new: Mark, line: _MarkLine) -> str:
    """Return an earlier line, changed to say what the new mark says."""
    cells = {"content_id": new.content_id, "relevant": new.relevant}
    if new.is_name:
        cells["is_name"] = True
    if not os.path.exists(line.mark.media):
        cells["media"] = str(new.media)
    return with_cells(line.written, cells)


def _pointed_at(file: MarkedFile, line: _MarkLine) -> str:
    """Return a line, changed to be about another file."""
    cells = {"content_id": file.content_id}
    if file.media != line.mark.media:  # or a relative path that still holds would be lost
        cells["media"] = str(file.media)
    return with_cells(line.written, cells)


def _shows_as_mark_of(moment: Mark, line: _MarkLine) -> bool:
    """Tell whether a line lies within this moment, or was put on it when it had other ends.

    A mark moves the scores, so the moment that `put` was given may since show with other ends.
    """
    if line.mark.lies_within(moment):
        return True
    is_as_put_wrote_it = line.written.strip() == _line_of(line.mark)
    if not is_as_put_wrote_it:
        return False
    start_s, end_s = line.mark.span
    moment_start_s, moment_end_s = moment.span
    length_s = end_s - start_s
    overlap_s = min(end_s, moment_end_s) - max(start_s, moment_start_s)
    return length_s <= LONGEST_MOMENT_S and overlap_s > length_s / 2


def _drop_lines(file: MarksText, lines: Sequence[_MarkLine]) -> None:
    dropped = {line.number for line in lines}
    file.lines = [written for number, written in enumerate(file.lines) if number not in dropped]


def _content_on_disk(path: Path) -> str:
    """Return the content id of the file at this path, or "" if none can be read there."""
    if not os.path.isfile(path):
        return ""
    status = path.stat()
    stamp = (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return _remembered_content(path, stamp)


@functools.lru_cache(maxsize=4096)
def _remembered_content(path: Path, stamp: object) -> str:
    """Hash a file once. The stamp serves only as a part of the cache's key."""
    return content_id_or_none(path) or ""
