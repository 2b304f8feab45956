"""The dates that a file has, and which of them says when it was taken.

`choose_date` is the only place that ranks them. docs/metadata.md states the same order for users.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from crossview.hits import Precision
from crossview.media.facts import PRECISIONS

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FIRST_PHOTO_YEAR = 1800
_LAST_YEAR = 9000  # so that adding a year or a zone to a date cannot overflow
# A clock that was never set stands on one of these days: the zero of QuickTime, or that of Unix.
_UNSET_CLOCK_DAYS = (datetime(1904, 1, 1).date(), _EPOCH.date())

# How far a local clock can be from UTC. An hour is added, as phones stamp a video when it ends.
_MOST_BEHIND_UTC = timedelta(hours=13)
_MOST_AHEAD_OF_UTC = timedelta(hours=15)
_CLEARLY_EARLIER = timedelta(days=1)

_EXIF_DAY = re.compile(r"^(\d{4})[:/](\d\d)(?:[:/](\d\d))?")
_DAY_OR_LESS = re.compile(r"(?P<year>\d{4})(?:-?(?P<month>\d\d)(?:-?(?P<day>\d\d))?)?")
# EXIF and IPTC have no short form, and fill the unknown parts with zeros or blanks.
_UNKNOWN_PARTS = re.compile(r"^(\d{4}(?:-?(?!00)\d\d)?)(?:-?00(?:-?00)?(?:[ T].*)?|[-: ]+)$")


@dataclass(frozen=True)
class Date:
    """A moment, a day, a month or a year that some source gives for a file."""

    start: datetime  # its first instant, with no time zone attached
    source: str  # one of those that `choose_date` names
    precision: Precision = "second"
    utc_offset_s: int | None = None
    is_utc: bool = False  # the local time is not known, and `start` is in UTC

    @property
    def end(self) -> datetime:
        """An instant by which it is over."""
        return self.start + PRECISIONS[self.precision]

    @property
    def is_plausible(self) -> bool:
        """Whether it can be meant, and is not what a clock shows that was never set."""
        if not _FIRST_PHOTO_YEAR <= self.start.year <= _LAST_YEAR:
            return False
        if self.precision != "second" or self.start.date() not in _UNSET_CLOCK_DAYS:
            return True
        # An owner who knows only that a print is from 1970 types its first day, and some hour.
        return self.source in ("sidecar", "exif", "xmp", "iptc") and self.start.hour > 0

    def in_zone(self, utc_offset_s: int | None = None) -> "Date":
        """Return a date in UTC as a local one. Without an offset, the user's zone is the guess."""
        if not self.is_utc:
            return self
        if utc_offset_s is None:
            utc_offset_s = _users_offset_s(self.start)
        local_start = self.start + timedelta(seconds=utc_offset_s)
        return replace(self, start=local_start, utc_offset_s=utc_offset_s, is_utc=False)


def _users_offset_s(utc_time: datetime) -> int:
    try:
        offset = utc_time.replace(tzinfo=UTC).astimezone().utcoffset()
    except (OSError, OverflowError):  # Windows knows no zones before 1970
        offset = datetime.now().astimezone().utcoffset()
    return int(offset.total_seconds()) if offset else 0


def parse_dates(text: str, source: str) -> list[Date]:
    """Return the date in a tag as a list of one, or an empty list if the tag holds none.

    It may be in ISO 8601 or as EXIF writes it (2024:01:31 10:00:00), and may stop after the year,
    the month or the day.
    """
    text = _EXIF_DAY.sub(_with_hyphens, text.strip())
    text = _UNKNOWN_PARTS.sub(r"\1", text)
    try:
        partial = _DAY_OR_LESS.fullmatch(text)
        date = _partial_date(partial, source) if partial else _moment(text, source)
    except ValueError:
        return []
    return [date] if date.is_plausible else []


def _with_hyphens(day: re.Match[str]) -> str:
    return "-".join(part for part in day.groups() if part)


def _partial_date(match: re.Match[str], source: str) -> Date:
    year, month, day = match.groups(default="1")
    start = datetime(int(year), int(month), int(day))
    if match["day"]:
        return Date(start, source, "day")
    if match["month"]:
        return Date(start, source, "month")
    return Date(start, source, "year")


def _moment(text: str, source: str) -> Date:
    moment = datetime.fromisoformat(text)
    clock = moment.replace(tzinfo=None)
    if text.endswith("Z"):  # unlike "+00:00", this says nothing of where the camera was
        return Date(clock, source, is_utc=True)
    offset = moment.utcoffset()
    offset_s = None if offset is None else int(offset.total_seconds())
    return Date(clock, source, utc_offset_s=offset_s)


def dates_from_epoch(seconds: float, source: str) -> list[Date]:
    """Do what `parse_dates` does, for a number of seconds since 1970."""
    try:
        moment = _EPOCH + timedelta(seconds=seconds)
    except (OverflowError, ValueError):
        return []
    date = Date(moment.replace(tzinfo=None), source, is_utc=True)
    return [date] if date.is_plausible else []


def choose_date(dates: Sequence[Date], position: tuple[float, float] | None = None) -> Date | None:
    """Return the date on which the file was most likely taken, in local time.

    The order is:

    1. "sidecar": what an XMP sidecar says. Owners correct dates there.
    2. "takeout": what Google Takeout says, if no other date agrees with it. Then it was corrected
       in Google Photos. Otherwise it is only another date's copy, which has lost its time zone.
    3. When the shutter was pressed: "exif", "xmp", "iptc", and a video's "quicktime" or "camera".
    4. When the file was made: "digitized", a video's "container", and its "name".
    5. "upload": when it came to Google Photos, which is all that Takeout knows of some files.

    In steps 3 and 4, a date that a person may have written wins if it is clearly earlier, because a
    scan or a copy is younger than its picture. A modification time is never chosen.

    A date in UTC is put in the time zone of the position, a latitude and a longitude, if given.
    """
    typed = _first(dates, "xmp", "iptc")
    shot = earlier_or_first(_first(dates, "exif", "xmp", "iptc", "quicktime", "camera"), typed)
    named = _first(dates, "name")
    made = earlier_or_first(_first(dates, "digitized", "container", "name"), named)

    ranked = [_first(dates, "sidecar"), _corrected_in_takeout(dates), shot, made]
    ranked.append(_first(dates, "takeout", "upload"))
    for date in ranked:
        if date is not None:
            return _in_local_time(_most_exact_form(date, dates), position)
    return None


def _in_local_time(date: Date, position: tuple[float, float] | None) -> Date:
    if not date.is_utc or position is None:
        return date.in_zone()
    # Imported here, or every process that decodes would load Arrow.
    from crossview.geography.gazetteer import gazetteer

    zone_name = gazetteer().time_zone_at(*position)
    if zone_name is None:
        return date.in_zone()
    try:
        zone = ZoneInfo(zone_name)
    except ZoneInfoNotFoundError:  # Windows has no zones without the package tzdata
        return date.in_zone()
    offset = date.start.replace(tzinfo=UTC).astimezone(zone).utcoffset() or timedelta()
    return date.in_zone(int(offset.total_seconds()))


def earlier_or_first(first: Date | None, other: Date | None) -> Date | None:
    """Return the first date, unless it is missing or the other is more than a day before it."""
    if first is None or other is None:
        return first or other
    is_clearly_earlier = other.end + _CLEARLY_EARLIER < first.start
    return other if is_clearly_earlier else first


def _first(dates: Iterable[Date], *sources: str) -> Date | None:
    """Return a date of the first of these sources that has one."""
    matching = [date for date in dates if date.source in sources]
    return min(matching, key=lambda date: sources.index(date.source), default=None)


def _corrected_in_takeout(dates: Sequence[Date]) -> Date | None:
    takeout = _first(dates, "takeout")
    if takeout is None:
        return None
    # Google reads the tags, and the name only if those have no date.
    in_tags = [date for date in dates if date.source not in ("takeout", "upload", "name")]
    others = in_tags or [date for date in dates if date.source == "name"]
    if any(_can_be_the_same(takeout, other) for other in others):
        return None
    return takeout


def _can_be_the_same(utc_date: Date, other: Date) -> bool:
    """Tell whether there is a time zone in which a moment in UTC falls on the other date."""
    earliest = utc_date.start - _MOST_BEHIND_UTC
    latest = utc_date.start + _MOST_AHEAD_OF_UTC
    return earliest <= other.end and other.start <= latest


def _most_exact_form(chosen: Date, dates: Sequence[Date]) -> Date:
    """Return another source's date if it tells the same more exactly, and else the chosen one.

    A moment in UTC gains its local time so. A day, a month or a year gains what the camera knew.
    """
    local_times = [date for date in dates if date.precision == "second" and not date.is_utc]
    if chosen.is_utc:
        agreeing = [date for date in local_times if _can_be_the_same(chosen, date)]
        exact = _first(agreeing, "exif", "xmp", "iptc", "quicktime", "camera", "digitized", "name")
    elif chosen.precision != "second":
        agreeing = [date for date in dates if _lies_within(date, chosen)]
        exact = _first(agreeing, "exif", "quicktime", "camera")
        if chosen.source == "quicktime":  # such as the year that a video's editor adds
            exact = exact or _first(agreeing, "container")
    else:  # a sidecar's copy of the camera's time often lacks its offset
        same = [date for date in local_times if date.start == chosen.start]
        with_offset = [date for date in [chosen, *same] if date.utc_offset_s is not None]
        exact = with_offset[0] if with_offset else None
    return exact or chosen


def _lies_within(moment: Date, period: Date) -> bool:
    if moment.precision != "second":
        return False
    length = {"year": len("2024"), "month": len("2024-01"), "day": len("2024-01-31")}
    return moment.start.isoformat().startswith(period.start.isoformat()[: length[period.precision]])
