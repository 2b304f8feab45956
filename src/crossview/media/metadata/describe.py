"""Completing a file's facts with all that was written about it."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from crossview.errors import UnreadableError
from crossview.media.facts import Facts
from crossview.media.metadata.dates import Date, choose_date
from crossview.media.metadata.names import dates_in_name
from crossview.media.metadata.photo_tags import photo_tags
from crossview.media.metadata.tags import Tags, first_of, joined
from crossview.media.metadata.video_tags import video_tags

_DAY_S = 86400


def embedded_tags(path: Path, kind: str) -> Tags:
    """Return the tags inside a file. Raise UnreadableError if it cannot be opened."""
    if kind == "photo":
        return photo_tags(path)
    return video_tags(path)


def described(facts: Facts, path: Path, sidecars: Sequence[Tags] = ()) -> Facts:
    """Return the facts with the file's date, position, camera and words. Sidecars prevail.

    No picture is decoded. Raise UnreadableError if the file cannot be opened.
    """
    tags = joined([*sidecars, embedded_tags(path, facts.kind)])
    latitude, longitude = tags.position or (None, None)
    facts = replace(
        facts,
        latitude=latitude,
        longitude=longitude,
        camera=tags.camera,
        title=tags.title,
        caption=tags.caption if tags.caption != tags.title else None,
        place=tags.place,
        people=tuple(tags.people),
        keywords=tuple(tags.keywords),
    )

    named = dates_in_name(path.name) or _date_of_earlier_name(facts)
    date = choose_date([*tags.dates, *named], tags.position)
    if date is None:
        return _undated(facts, path, first_of(tags.edited))
    return replace(
        facts,
        taken_at=date.start,
        taken_precision=date.precision,
        utc_offset_s=date.utc_offset_s,
        taken_source=date.source,
        modified_at=None,
    )


def _date_of_earlier_name(facts: Facts) -> list[Date]:
    """A file keeps the date that its name gave, although it was renamed or copied since."""
    if facts.taken_source != "name" or facts.taken_at is None:
        return []
    return [Date(facts.taken_at, "name", facts.taken_precision or "second", facts.utc_offset_s)]


def _undated(facts: Facts, path: Path, edited: Date | None) -> Facts:
    """Give the facts a modification time, by which the file is sorted. Copies keep EXIF's."""
    if edited is not None:
        modified_at = edited.start
    else:
        modified_at = facts.modified_at or _modification_time(path)
    return replace(
        facts,
        taken_at=None,
        taken_precision=None,
        utc_offset_s=None,
        taken_source="mtime",
        modified_at=modified_at,
    )


def _modification_time(path: Path) -> datetime:
    try:
        mtime_s = path.stat().st_mtime
    except OSError as error:
        raise UnreadableError(path, error.strerror or str(error)) from None
    return datetime.fromtimestamp(max(mtime_s, _DAY_S))  # not before 1970 in any time zone
