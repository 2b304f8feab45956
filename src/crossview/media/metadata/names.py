"""The date in a file's name. Messengers strip a photo's tags, but name it by its day."""

import re
from datetime import datetime, timedelta

from crossview.media.metadata.dates import Date, dates_from_epoch

_NOT_INSIDE_A_HASH = r"(?<![0-9a-f])"
_YEAR_FIRST = re.compile(
    _NOT_INSIDE_A_HASH
    + r"(?P<year>(?:19|20)\d\d)(?P<separator>[-_.]?)(?P<month>\d\d)(?P=separator)(?P<day>\d\d)"
    + r"(?=\D|$|\d{6}(?:\d{3})?(?!\d))"  # more digits have to be a time, perhaps with milliseconds
)
# Only Telegram's export is known to put the day first. In other names, 01-02 could be either.
_TELEGRAM_DAY = re.compile(r"@(?P<day>\d\d)-(?P<month>\d\d)-(?P<year>20\d\d)(?=_)")

# What follows the day: "_214005", or a time with separators after a word such as " at " or " um ".
_RUN_TOGETHER_TIME = re.compile(r"[ _T-]?(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)")
_SEPARATED_TIME = re.compile(
    r"(?P<before>\D{1,12})(?P<hour>\d\d?)[-.:_h](?P<minute>\d\d)[-.:_m](?P<second>\d\d)"
    r"(?P<after>\s?[ap]\.?\s?m\b)?",
    re.IGNORECASE,
)
_AFTERNOON = re.compile(r"\bp\.?\s?m\b|오후|下午|晚上|午後", re.IGNORECASE)
_MORNING = re.compile(r"\ba\.?\s?m\b|오전|上午|凌晨|午前", re.IGNORECASE)

# WeChat, LINE and Facebook count milliseconds since 1970. Among other numbers, it would be an id.
_MILLISECONDS = re.compile(r"\D*" + _NOT_INSIDE_A_HASH + r"(1[2-9]\d{11})(?:[-_ (.]\D*\d{0,3}\D*)?")
_NAMED_IN_UTC = "PXL_"  # Google's phones; other makers write the local time


def dates_in_name(name: str) -> list[Date]:
    """Return the date in a file's name as a list of one, or an empty list if it has none."""
    tomorrow = datetime.now() + timedelta(days=1)
    dates = _calendar_dates(name) or _epoch_dates(name)
    return [date for date in dates if date.is_plausible and date.start <= tomorrow]


def _calendar_dates(name: str) -> list[Date]:
    match = _YEAR_FIRST.search(name) or _TELEGRAM_DAY.search(name)
    if match is None:
        return []
    try:
        day = datetime(int(match["year"]), int(match["month"]), int(match["day"]))
    except ValueError:  # the digits only looked like a date
        return []

    rest = name[match.end() :]
    moment = _with_time(day, rest)
    if moment is not None:
        return [Date(moment, "name", is_utc=name.startswith(_NAMED_IN_UTC))]
    is_part_of_a_number = rest[:1].isdigit()
    return [] if is_part_of_a_number else [Date(day, "name", "day")]


def _with_time(day: datetime, text: str) -> datetime | None:
    """Return the day at the time with which the text begins, or None if it begins with none."""
    match = _RUN_TOGETHER_TIME.match(text) or _SEPARATED_TIME.match(text)
    if match is None:
        return None
    parts = match.groupdict(default="")
    words = parts.get("before", "") + " " + parts.get("after", "")
    hour = int(match["hour"])
    if _AFTERNOON.search(words):
        hour = hour % 12 + 12
    elif _MORNING.search(words):
        hour = hour % 12
    try:
        return day.replace(hour=hour, minute=int(match["minute"]), second=int(match["second"]))
    except ValueError:
        return None


def _epoch_dates(name: str) -> list[Date]:
    match = _MILLISECONDS.fullmatch(name)
    if match is None:
        return []
    return dates_from_epoch(int(match[1]) // 1000, "name")
