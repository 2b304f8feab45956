"""What the user said of results. It cannot be computed again, so it lives beside the index, in a plain manifest."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from crossview.data.manifests import parse_manifest
from crossview.data.tables import lines_of, read_text
from crossview.errors import UsageError
from crossview.index.hits import Hit
from crossview.index.query import check_query
from crossview.index.ranking import TOUCHING_S
from crossview.media.files import content_id_or_none
from crossview.models.text import clean_text
from crossview.storage import write_text

MARKS_SUFFIX = ".marks.jsonl"


@dataclass(frozen=True)
class Mark:
    """That these words do, or do not, describe a photo or a span of a video. A caption is a mark that they do."""

    media: Path  # where the file was; the content id finds it after a move
    content_id: str
    text: str
    relevant: bool
    start: float | None = None
    end: float | None = None

    def is_about(self, content: str, text: str, start: float | None, end: float | None) -> bool:
        starts, ends = (self.start or 0, start or 0), (math.inf if e is None else e for e in (self.end, end))
        is_same_span = min(ends) - max(starts) > TOUCHING_S or (self.start, self.end) == (start, end)
        return self.content_id == content and is_same_span and clean_text(self.text) == clean_text(text)


class Marks:
    def __init__(self, index_folder: Path) -> None:
        self.file = index_folder.with_name(index_folder.name + MARKS_SUFFIX)
        self._read: tuple[object, list[tuple[Mark, str]]] = None, []

    def all(self) -> list[Mark]:
        return [mark for mark, _ in self._with_words()]

    def about(self, text: str | None) -> list[Mark]:
        words = clean_text(text or "")
        return [mark for mark, its_words in self._with_words() if its_words == words]

    def put(self, hit: Hit, text: str, relevant: bool = True) -> None:
        """Replaces any earlier mark of the same words on the same photo or moment."""
        check_query(text, None)
        span = {} if hit.start is None else {"start": round(hit.start, 3), "end": round(hit.end or 0, 3)}
        row = {"media": str(hit.path), "content_id": hit.content_id, "text": text.strip(), "relevant": relevant, **span}
        self._rewrite(
            lambda mark: mark.is_about(hit.content_id, text, hit.start, hit.end), [json.dumps(row, ensure_ascii=False)]
        )

    def remove(self, content: str, text: str, start: float | None = None, end: float | None = None) -> None:
        self._rewrite(lambda mark: mark.is_about(content, text, start, end), [])

    def _rewrite(self, is_dropped: Callable[[Mark], bool], added: list[str]) -> None:
        """The other lines stay as they are, with any columns that the user added."""
        self.file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.file.with_name(f".{self.file.name}.lock")):
            lines = (
                [line.strip() for line in lines_of(read_text(self.file)) if line.strip()] if self.file.exists() else []
            )
            marks = self.all()
            if len(lines) != len(marks):
                raise UsageError(f"{self.file} has to be JSON Lines, with one mark on each line.")
            kept = [line for line, mark in zip(lines, marks) if not is_dropped(mark)]
            write_text(self.file, "".join(line + "\n" for line in [*kept, *added]))

    def _with_words(self) -> list[tuple[Mark, str]]:
        if not self.file.exists():
            return []
        status = self.file.stat()
        if self._read[0] != (stamp := (status.st_ino, status.st_size, status.st_mtime_ns)):
            rows = parse_manifest(self.file) if read_text(self.file).strip() else []
            marks = [
                Mark(
                    row.media,
                    row.content_id or content_id_or_none(row.media) or "",  # a line that the user wrote has none
                    row.text or row.label or "",
                    row.relevant,
                    row.start,
                    row.end,
                )
                for row in rows
            ]
            self._read = stamp, [(mark, clean_text(mark.text)) for mark in marks]
        return self._read[1]
