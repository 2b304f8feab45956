"""What a search returns."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

Span = tuple[float, float]  # a start and an end, in seconds
Precision = Literal["second", "day", "month", "year"]  # how exactly a date is known


@dataclass(frozen=True)
class Moment:
    """A stretch of a video or an audio file that matches, in seconds as a player shows them.

    `time` is that of the frame that matches best. The other fields mean what they do in a `Hit`.
    """

    start: float
    end: float
    time: float
    score: float = 0.0
    confident: bool = True
    marked: bool | None = None
    words: str | None = None
    found_by: str = "seen"


@dataclass(frozen=True)
class Hit:
    """A file that a search found, with its best moment. A photo has None for every time."""

    path: Path
    kind: str  # "photo", "video" or "audio"
    score: float
    start: float | None  # of the best moment, in seconds, like `end` and `time`
    end: float | None
    time: float | None
    confident: bool  # false for a hit that is only the least bad one
    marked: bool | None  # whether the user marked it right or wrong for these words
    words: str | None  # the line, caption, name or keyword that matched
    found_by: str  # "seen", "spoken", "written", "text", "caption", "name", "example" or "footage"
    online: bool  # false when the file's drive is away
    moments: tuple[Moment, ...]  # the other moments that match, best first
    copies: tuple[Path, ...]  # the identical files that are online, or offline if this one is
    taken_at: datetime | None  # in local time; None if the file does not say
    width: int
    height: int
    duration: float | None  # in seconds
    content_id: str  # names the file's bytes, so identical files share it
    taken_precision: Precision | None = None  # of a day, month or year, `taken_at` is the start
    modified_at: datetime | None = None  # only for a file with no `taken_at`
    title: str | None = None
    caption: str | None = None
    place: str | None = None
    people: tuple[str, ...] = ()
    keywords: tuple[str, ...] = ()

    def _repr_html_(self) -> str:
        """Have a notebook show the picture."""
        return HitList([self])._repr_html_()


class HitList(list[Hit]):
    """A list like any other, which a notebook shows as pictures. So it does a slice of it."""

    def __getitem__(self, position: Any) -> Any:
        selected = super().__getitem__(position)
        return HitList(selected) if isinstance(position, slice) else selected

    def _repr_html_(self) -> str:
        from crossview.hits.notebook import as_html  # which imports this module

        return as_html(self)
