"""Reading the JSON record that Google Takeout puts beside each photo and video."""

import json
from typing import Any

from crossview.media.metadata.dates import Date, dates_from_epoch
from crossview.media.metadata.tags import (
    Position,
    Tags,
    distinct_names,
    position_at,
    written_text,
)

# Where Google Photos knew no date, it gives the time of the upload as the time taken.
_SAME_AS_UPLOAD_S = 60


def takeout_tags(data: bytes) -> Tags:
    """Return what a record says. Raise ValueError, with the cause, if it is not JSON.

    The JSON of another program says nothing. The record's "title" is only the file's name.
    """
    try:
        record = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"its JSON is damaged ({error})") from None
    if not isinstance(record, dict) or record.keys().isdisjoint({"photoTakenTime", "creationTime"}):
        return Tags()

    people = record.get("people")
    if not isinstance(people, list):
        people = []
    return Tags(
        dates=_dates(record),
        position=_position(record.get("geoData")) or _position(record.get("geoDataExif")),
        caption=written_text(record.get("description")),
        people=distinct_names(_member(person, "name") for person in people),
    )


def _dates(record: dict[str, Any]) -> list[Date]:
    taken_s = _number(record.get("photoTakenTime"), "timestamp")
    uploaded_s = _number(record.get("creationTime"), "timestamp")
    if taken_s is None:
        return []
    is_upload_time = uploaded_s is not None and abs(taken_s - uploaded_s) < _SAME_AS_UPLOAD_S
    return dates_from_epoch(taken_s, "upload" if is_upload_time else "takeout")


def _position(geo_data: object) -> Position | None:
    latitude = _number(geo_data, "latitude")
    longitude = _number(geo_data, "longitude")
    if latitude is None or longitude is None:
        return None
    return position_at(latitude, longitude)


def _member(holder: object, name: str) -> Any:
    return holder.get(name) if isinstance(holder, dict) else None


def _number(holder: object, name: str) -> float | None:
    """Return a member as a number. Takeout writes its timestamps as strings."""
    try:
        return float(_member(holder, name))
    except (TypeError, ValueError, OverflowError):
        return None
