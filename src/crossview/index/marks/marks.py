"""What the user said of results. It cannot be computed again, so it lives beside the index, in a plain manifest."""

import functools
import json
import math
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from crossview import progress
from crossview.data.manifests import row_from_cells
from crossview.data.tables import cell_value, column_name
from crossview.errors import UsageError, explained
from crossview.hits import Hit
from crossview.index.arguments import check_query_text, checked
from crossview.index.marks.marks_file import MarksText, editing, to_json, with_cells
from crossview.index.snapshot.gallery import LONGEST_MOMENT_S, TOUCHING_S
from crossview.media.files import content_id_or_none
from crossview.models.text import clean_text

MARKS_SUFFIX = ".marks.jsonl"
_PROBLEMS_IN_A_WARNING = 3


class MarksWarning(UserWarning):
    """Some marks cannot be read or kept up to date. The others count."""


@dataclass(frozen=True)
class Mark:
    """That these words do, or do not, describe a photo or a span of a video. A caption is a mark that they do."""

    media: Path  # where the file was; the content id finds it after a move
    content_id: str
    text: str
    relevant: bool
    start: float | None = None
    end: float | None = None

    @property
    def span(self) -> tuple[float, float]:
        return self.start or 0.0, math.inf if self.end is None else self.end

    @property
    def is_about_whole_file(self) -> bool:
        return self.span == (0.0, math.inf)

    def lies_within(self, other: "Mark") -> bool:
        start, end = self.span
        other_start, other_end = other.span
        return other_start - TOUCHING_S <= start and end <= other_end + TOUCHING_S

    def has_span_of(self, other: "Mark") -> bool:
        return self.lies_within(other) and other.lies_within(self)


class MarkedFile(NamedTuple):
    content_id: str
    media: Path


class _Entry(NamedTuple):
    """A line that could be read."""

    number: int  # from 0
    line: str
    mark: Mark  # its content id is empty if the line has none
    words: str  # its text, as queries are compared


@dataclass
class _Reading:
    entries: list[_Entry] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


class Marks:
    """content_at tells which content the index has at a path, for lines that name nothing but a path."""

    def __init__(
        self, index_folder: Path, content_at: Callable[[Path], str | None] = lambda path: None
    ) -> None:
        self.file = index_folder.with_name(index_folder.name + MARKS_SUFFIX)
        self._content_at = content_at
        self._cached: tuple[object, _Reading] = None, _Reading()
        self._last_warning = ""

    def all(self) -> list[Mark]:
        """Every mark that can be read, oldest first."""
        return [self._identified(entry.mark) for entry in self._entries()]

    @checked
    def about(self, text: str | None) -> list[Mark]:
        """The marks of these words. Where two disagree, the one that is later in this list wins."""
        words = clean_text(text or "")
        marks = [self._identified(entry.mark) for entry in self._entries() if entry.words == words]
        return sorted(marks, key=lambda mark: not mark.is_about_whole_file)

    def problems(self) -> list[str]:
        """A sentence for each line that cannot be read. Such lines stay in the file, and count for nothing."""
        return list(self._read().problems)

    @checked
    def put(self, hit: Hit, text: str, relevant: bool = True) -> None:
        """Mark a photo or a moment. An earlier mark of it with the same words changes, and keeps its columns."""
        check_query_text(text)
        new = Mark(hit.path, hit.content_id, text.strip(), bool(relevant))
        if hit.start is not None:
            new = replace(new, start=round(float(hit.start), 3), end=round(float(hit.end or 0), 3))
        new_line = _line_of(new)
        self._parse_line(new_line, "The new mark")  # refuses a span that could not be read back
        with editing(self.file) as file:
            earlier = [entry for entry in self._alike(file, new) if entry.mark.has_span_of(new)]
            _drop(file, earlier)
            for entry in earlier:  # at the end, where the newest marks are
                cells = {"content_id": new.content_id, "relevant": new.relevant}
                if not os.path.exists(entry.mark.media):
                    cells["media"] = str(new.media)
                file.append(with_cells(entry.line, cells))
            if not earlier:
                file.append(new_line)

    @checked
    def remove(
        self, content: str, text: str, start: float | None = None, end: float | None = None
    ) -> None:
        """Take back the mark of this span. If there is none, take back those that make it show as marked.

        A mark of the whole video, or a longer span that the user wrote, is never taken for a moment's.
        """
        unwanted = Mark(Path(), content, text, True, start, end)
        with editing(self.file) as file:
            alike = self._alike(file, unwanted)
            exact = [entry for entry in alike if entry.mark.has_span_of(unwanted)]
            shown = [
                entry
                for entry in alike
                if entry.mark.lies_within(unwanted) or _is_same_moment(entry, unwanted)
            ]
            _drop(file, exact or shown)

    def files(self) -> set[MarkedFile]:
        """The files that marks know by their content."""
        marks = (entry.mark for entry in self._read().entries)
        return {MarkedFile(mark.content_id, mark.media) for mark in marks if mark.content_id}

    def hand_over(self, heirs: Mapping[MarkedFile, Sequence[MarkedFile]]) -> None:
        """Give a file's marks to the files that have taken its place. The first gets the lines, the others copies."""
        with editing(self.file) as file:
            entries = self._parse(file).entries
            said = {(entry.mark.content_id, entry.words, entry.mark.span) for entry in entries}
            handed = []
            for entry in entries:
                if its_heirs := heirs.get(MarkedFile(entry.mark.content_id, entry.mark.media)):
                    file.lines[entry.number] = _pointed_at(entry, its_heirs[0])
                    handed.append((entry, its_heirs[1:]))
            for entry, others in handed:
                for heir in others:
                    stays = heir.content_id == entry.mark.content_id
                    if stays or (heir.content_id, entry.words, entry.mark.span) not in said:
                        file.append(_pointed_at(entry, heir))

    def manifest(self, locate: Callable[[str], Path | None]) -> str:
        """The marks that can be trained on, with all their columns and with the paths that their files have now."""
        lines = []
        for entry in self._entries():
            mark = self._identified(entry.mark)
            path = locate(mark.content_id) or mark.media
            if os.path.isfile(path):
                line = with_cells(entry.line, {"media": str(path), "content_id": mark.content_id})
                lines.append(line[line.index("{") :].rstrip() + "\n")
        return "".join(lines)

    def _alike(self, file: MarksText, mark: Mark) -> list[_Entry]:
        """The lines about the same file and the same words, whatever their span."""
        words = clean_text(mark.text)
        worded = [entry for entry in self._parse(file).entries if entry.words == words]
        return [
            entry for entry in worded if self._identified(entry.mark).content_id == mark.content_id
        ]

    def _identified(self, mark: Mark) -> Mark:
        if mark.content_id:
            return mark
        return replace(
            mark, content_id=self._content_at(mark.media) or _content_outside_index(mark.media)
        )

    def _entries(self) -> list[_Entry]:
        """The lines that can be read, with a warning about the others."""
        reading = self._read()
        message = " ".join(reading.problems[:_PROBLEMS_IN_A_WARNING])
        if len(reading.problems) > _PROBLEMS_IN_A_WARNING:
            message += (
                f" {len(reading.problems) - _PROBLEMS_IN_A_WARNING:,} more lines cannot be read."
            )
        if message:
            warn(message, is_repeated=message == self._last_warning)
        self._last_warning = message
        return reading.entries

    def _read(self) -> _Reading:
        try:
            status = self.file.stat()
            stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            if self._cached[0] != stamp:
                self._cached = stamp, self._parse(MarksText.decode(self.file.read_bytes()))
        except (FileNotFoundError, NotADirectoryError):
            if os.path.islink(self.file):
                return _Reading(
                    problems=[f"{self.file} leads to {self.file.readlink()}, which is not there."]
                )
            return _Reading()
        except OSError as error:
            return _Reading(
                problems=[f"Cannot read {self.file}, so no mark counts: {explained(error)}."]
            )
        return self._cached[1]

    def _parse(self, file: MarksText) -> _Reading:
        reading = _Reading()
        for number, line in enumerate(file.lines):
            try:
                mark = self._parse_line(line, f"{self.file}, line {number + 1}")
            except UsageError as error:
                reading.problems.append(
                    f"{error} The line is kept, but does not count until you mend it."
                )
                continue
            if mark:
                reading.entries.append(_Entry(number, line, mark, clean_text(mark.text)))
        return reading

    def _parse_line(self, line: str, source: str) -> Mark | None:
        """Read a line as `train` would. One with nothing in it gives None."""
        line = line.lstrip("\ufeff")  # files joined with `cat` keep their byte-order marks
        if not line.strip():
            return None
        if "\0" in line:
            raise UsageError(
                f"{source}: it holds zero bytes, as after a power cut, so marks may be lost."
            )
        try:
            line.encode()
            written = json.loads(line)
            if not isinstance(written, dict):
                raise UsageError(f"{source}: each line has to be one JSON object.")
            cells = {
                column_name(name): cell_value(value)
                for name, value in written.items()
                if cell_value(value) not in ("", None)
            }
            if not cells:
                return None
            row = row_from_cells(cells, self.file, source, True)
        except UsageError:
            raise
        except UnicodeError:
            raise UsageError(f"{source}: this is not UTF-8.") from None
        except (ValueError, RecursionError) as error:
            raise UsageError(
                f"{source}: not valid JSON ({getattr(error, 'msg', error)})."
            ) from None
        return Mark(
            row.media,
            row.content_id or "",
            row.text or row.label or "",
            row.relevant,
            row.start,
            row.end,
        )


def warn(message: str, is_repeated: bool = False) -> None:
    """Tell a user of the command line once, on standard error, and a program through `warnings`."""
    if not progress.is_shown():
        warnings.warn(progress.plain(message), MarksWarning, stacklevel=2)
    elif not is_repeated:
        progress.say(message)


def _line_of(mark: Mark) -> str:
    cells = vars(mark) | {"media": str(mark.media)}
    return to_json({column: value for column, value in cells.items() if value is not None})


def _pointed_at(entry: _Entry, file: MarkedFile) -> str:
    cells = {"content_id": file.content_id}
    if file.media != entry.mark.media:  # or a relative path that still holds would be lost
        cells["media"] = str(file.media)
    return with_cells(entry.line, cells)


def _is_same_moment(entry: _Entry, moment: Mark) -> bool:
    """A mark moves the scores, so the moment that `put` was given may since show with other ends."""
    start, end = entry.mark.span
    moment_start, moment_end = moment.span
    overlap_s = min(end, moment_end) - max(start, moment_start)
    is_as_put_wrote_it = entry.line.strip() == _line_of(entry.mark)
    return is_as_put_wrote_it and end - start <= LONGEST_MOMENT_S and overlap_s > (end - start) / 2


def _drop(file: MarksText, entries: Sequence[_Entry]) -> None:
    numbers = {entry.number for entry in entries}
    file.lines = [line for number, line in enumerate(file.lines) if number not in numbers]


def _content_outside_index(path: Path) -> str:
    """The index may hold a copy of a file that it does not know by this path."""
    if not os.path.isfile(path):
        return ""
    status = path.stat()
    return _hashed(path, (status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@functools.lru_cache(4096)
def _hashed(path: Path, stamp: object) -> str:
    return content_id_or_none(path) or ""
