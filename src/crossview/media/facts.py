"""What is known of a media file besides what it shows. `metadata/` reads most of it."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from crossview.hits import Precision

# How long a date of each precision can last.
PRECISIONS: dict[Precision, timedelta] = {
    "second": timedelta(0),
    "day": timedelta(days=1),
    "month": timedelta(days=31),
    "year": timedelta(days=366),
}


@dataclass(frozen=True)
class Facts:
    """What is known of a media file besides what it shows."""

    kind: str  # "photo", "video" or "audio"
    width: int  # as shown, after rotation
    height: int
    taken_at: datetime | None = None  # the clock on the wall where it was taken
    taken_precision: Precision | None = None  # of a day, month or year, `taken_at` is the start
    utc_offset_s: int | None = None
    taken_source: str | None = None  # see `choose_date`; "mtime" if there is only `modified_at`
    modified_at: datetime | None = None  # only for a file with no `taken_at`
    latitude: float | None = None
    longitude: float | None = None
    camera: str | None = None
    title: str | None = None
    caption: str | None = None
    place: str | None = None
    people: tuple[str, ...] = ()
    keywords: tuple[str, ...] = ()
    duration_s: float | None = None
    frame_rate: str | None = None  # exact, such as "30000/1001"
    start_timecode: str | None = None
    first_frame_s: float | None = None  # above 0 where the sound starts before the picture


def is_sideways(orientation: int) -> bool:
    """Tell whether an EXIF orientation swaps the width and the height."""
    return orientation > 4


def upright_size(stored_size: tuple[int, int], orientation: int) -> tuple[int, int]:
    """Return the width and the height at which a picture of this EXIF orientation is shown."""
    width, height = stored_size
    if is_sideways(orientation):
        return height, width
    return width, height
