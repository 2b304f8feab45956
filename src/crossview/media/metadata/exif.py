"""Reading EXIF, which cameras write, and IPTC, in which older programs saved captions."""

import contextlib
from collections.abc import Mapping
from typing import Any

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from crossview.media.metadata.dates import Date, parse_dates
from crossview.media.metadata.tags import (
    Position,
    Tags,
    camera_name,
    clean_text,
    distinct_names,
    in_degrees,
    place_name,
    position_at,
    written_text,
)

ExifTags = Mapping[int, Any]
IptcRecords = Mapping[tuple[int, int], Any]  # a value is bytes, or a list of them if it is repeated

_CHARSET_BYTES = 8  # a UserComment begins with the name of its character set

_IPTC_TITLE = (2, 5)
_IPTC_KEYWORDS = (2, 25)
_IPTC_DAY = (2, 55)
_IPTC_TIME = (2, 60)
_IPTC_HEADLINE = (2, 105)
_IPTC_CAPTION = (2, 120)
_IPTC_PLACE_PARTS = [(2, 92), (2, 90), (2, 95), (2, 101)]  # sublocation, city, state and country


def exif_tags(exif: Image.Exif) -> Tags:
    """Return what a block of EXIF says."""
    tags = dict(exif)
    with contextlib.suppress(Exception):  # a damaged directory should not cost the others
        tags |= exif.get_ifd(IFD.Exif)

    camera = camera_name(_ascii(tags, Base.Make), _ascii(tags, Base.Model))
    dates = _dates(tags, Base.DateTimeOriginal, Base.OffsetTimeOriginal, "exif")
    dates += _dates(tags, Base.DateTimeDigitized, Base.OffsetTimeDigitized, "digitized")
    saved = _dates(tags, Base.DateTime, Base.OffsetTime, "digitized")
    if camera and not dates:
        dates = saved  # some cameras write no other, and an editor would have left the others

    description = _ascii(tags, Base.ImageDescription)
    comments = [_windows_text(tags, Base.XPComment), _windows_text(tags, Base.XPSubject)]
    return Tags(
        dates=dates,
        edited=saved,
        position=_position(exif),
        camera=camera,
        title=written_text(_windows_text(tags, Base.XPTitle)),
        caption=written_text(description, *comments, _user_comment(tags, exif.endian)),
        keywords=distinct_names(_windows_text(tags, Base.XPKeywords).split(";")),
    )


def _ascii(tags: ExifTags, tag: int) -> str:
    """Return a tag that should be ASCII. Pillow reads it as Latin-1, but programs use UTF-8."""
    value = tags.get(tag)
    if isinstance(value, str):
        value = value.encode("latin-1", errors="replace")
    return clean_text(value)


def _windows_text(tags: ExifTags, tag: int) -> str:
    value = tags.get(tag)
    return value.decode("utf-16-le", "replace") if isinstance(value, bytes) else ""


def _user_comment(tags: ExifTags, byte_order: str | None) -> str:
    value = tags.get(Base.UserComment)
    if not isinstance(value, bytes):
        return ""
    encoded = value[_CHARSET_BYTES:]
    if value.startswith(b"UNICODE"):
        comment = encoded.decode("utf-16-le" if byte_order == "<" else "utf-16-be", "replace")
    else:
        comment = clean_text(encoded)
    return "" if _lists_settings(comment) else comment


def _lists_settings(comment: str) -> bool:
    """Tell whether it is what phones put there, such as "filter: 0; module: photo;"."""
    separator_count = comment.count(";") + comment.count("=")
    return "{" in comment or (separator_count >= 2 and (":" in comment or "=" in comment))


def _dates(tags: ExifTags, time_tag: int, offset_tag: int, source: str) -> list[Date]:
    """Return the time in a tag, with its offset from UTC unless that cannot be read."""
    clock = _ascii(tags, time_tag)
    offset = _ascii(tags, offset_tag).replace("Z", "+00:00")
    return parse_dates(clock + offset, source) or parse_dates(clock, source)


def _position(exif: Image.Exif) -> Position | None:
    with contextlib.suppress(Exception):  # the tags are missing, or hold anything but numbers
        gps = exif.get_ifd(IFD.GPSInfo)
        latitude = in_degrees(gps[GPS.GPSLatitude], _ascii(gps, GPS.GPSLatitudeRef))
        longitude = in_degrees(gps[GPS.GPSLongitude], _ascii(gps, GPS.GPSLongitudeRef))
        return position_at(latitude, longitude)
    return None


def iptc_tags(records: IptcRecords) -> Tags:
    """Return what IPTC records say, as Pillow has parsed them."""
    day = clean_text(records.get(_IPTC_DAY))
    time = clean_text(records.get(_IPTC_TIME))
    keywords = records.get(_IPTC_KEYWORDS)
    if not isinstance(keywords, list):
        keywords = [keywords]
    return Tags(
        dates=parse_dates(f"{day}T{time}", "iptc") or parse_dates(day, "iptc"),
        title=written_text(records.get(_IPTC_TITLE), records.get(_IPTC_HEADLINE)),
        caption=written_text(records.get(_IPTC_CAPTION)),
        place=place_name(records.get(part) for part in _IPTC_PLACE_PARTS),
        keywords=distinct_names(keywords),
    )
