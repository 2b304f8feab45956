"""What a search returns."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

Span = tuple[float, float]  # a start and an end, in seconds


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
    words: str | None  # the line, name or keyword that matched
    found_by: str  # "seen", "spoken", "written", "name" or "footage"
    online: bool  # false when the file's drive is away
    moments: tuple[Moment, ...]  # the other moments that match, best first
    copies: tuple[Path, ...]  # the identical files that are online, or offline if this one is
    taken_at: datetime
    width: int
    height: int
    duration: float | None  # in seconds
    content_id: str  # names the file's bytes, so identical files share it
