"""What a search returns."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path


@dataclass(frozen=True)
class Moment:
    """Seconds as a player shows them; `time` is that of the frame that matches best."""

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
    path: Path
    kind: str
    score: float
    start: float | None  # of a video's best moment, like `end` and `time`
    end: float | None
    time: float | None
    confident: bool  # false for a hit that is only the least bad one
    marked: bool | None  # whether the user marked it right or wrong for these words
    words: str | None  # the line, name or keyword that matched
    found_by: str  # "seen", "spoken", "written", "name" or "footage"
    online: bool  # false when the file's drive is away
    moments: tuple[Moment, ...]  # the others, best first
    copies: tuple[
        Path, ...
    ]  # identical files; those on drives that are away only if this one is too
    taken_at: datetime
    width: int
    height: int
    duration: float | None
    content_id: str
