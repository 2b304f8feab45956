"""What a file says about itself: when and where it was taken, with what, and its keywords."""

import contextlib
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from html import unescape
from typing import Any

from PIL import Image, IptcImagePlugin
from PIL.ExifTags import GPS, IFD, Base

FactsByName = dict[str, Any]  # some of the fields of `Facts`, to be passed to it as keywords

_UNSET_CLOCK_YEAR = 1970
_DAY_S = 86400
_IPTC_KEYWORDS = (2, 25)

_XMP_DATE = re.compile(r"(?:DateTimeOriginal|DateCreated|CreateDate)(?:=[\"']|>)([^\"'<]+)")
_ISO_6709_LOCATION = re.compile(r"(?P<latitude>[+-]\d+\.?\d*)(?P<longitude>[+-]\d+\.?\d*)")
_DATE_IN_NAME = re.compile(
    r"(?<![0-9a-f])"  # not in the middle of a number or a hash
    r"(?P<year>(?:19|20)\d\d)(?P<separator>[-_.]?)(?P<month>\d\d)(?P=separator)(?P<day>\d\d)(?!\d)"
    r"(?:[ _T-](?P<hour>\d\d)[-.]?(?P<minute>\d\d)[-.]?(?P<second>\d\d))?"
)


@dataclass(frozen=True)
class Facts:
    """What is known of a media file besides what it shows."""

    kind: str  # "photo", "video" or "audio"
    width: int  # as shown, after rotation
    height: int
    taken_at: datetime | None = None  # the clock on the wall where it was taken
    utc_offset_s: int | None = None
    taken_source: str | None = None  # "exif", "xmp", "quicktime", "container", "name" or "mtime"
    latitude: float | None = None
    longitude: float | None = None
    camera: str | None = None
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


# Photos


def photo_facts(image: Image.Image) -> FactsByName:
    """Return the date, location, camera and keywords that a photo's tags give."""
    facts: FactsByName = {}
    # EXIF's date comes after XMP's, and so prevails.
    for read_tags in (_xmp_date, _exif_date, _exif_location, _exif_camera, _photo_keywords):
        # A damaged group of tags should cost neither the other groups nor the photo.
        with contextlib.suppress(Exception):
            facts |= read_tags(image)
    return facts


def _xmp_packet(image: Image.Image) -> str:
    packet = image.info.get("xmp") or b""
    if isinstance(packet, str):
        return packet
    return packet.decode(errors="replace")


def _xmp_date(image: Image.Image) -> FactsByName:
    match = _XMP_DATE.search(_xmp_packet(image))
    if match is None:
        return {}
    return _date_facts(_parse_time(match[1]), "xmp")


def _exif_date(image: Image.Image) -> FactsByName:
    exif = image.getexif()
    tags = {**exif, **exif.get_ifd(IFD.Exif)}

    moment = _exif_time(tags, Base.DateTimeOriginal, Base.OffsetTimeOriginal)
    if moment is None:
        moment = _exif_time(tags, Base.DateTimeDigitized, Base.OffsetTimeDigitized)
    if moment is None and not _xmp_date(image):
        # This tag is the time of the last edit, so it is the last resort.
        moment = _exif_time(tags, Base.DateTime, Base.OffsetTime)
    return _date_facts(moment, "exif")


def _exif_time(tags: Mapping[int, Any], time_tag: int, offset_tag: int) -> datetime | None:
    """Return the time in a tag, with its offset from UTC unless that cannot be read."""
    clock = _text(tags.get(time_tag))
    offset = _text(tags.get(offset_tag))
    return _parse_time(clock + offset) or _parse_time(clock)


def _exif_location(image: Image.Image) -> FactsByName:
    gps = image.getexif().get_ifd(IFD.GPSInfo)
    latitude = _gps_degrees(gps, GPS.GPSLatitude, GPS.GPSLatitudeRef)
    longitude = _gps_degrees(gps, GPS.GPSLongitude, GPS.GPSLongitudeRef)
    return _location_facts(latitude, longitude)


def _gps_degrees(gps: Mapping[int, Any], angle_tag: int, hemisphere_tag: int) -> float:
    """Turn degrees, minutes and seconds into degrees, which are negative to the south and west."""
    degrees = sum(float(part) / 60**power for power, part in enumerate(gps[angle_tag]))
    if _text(gps.get(hemisphere_tag)) in ("S", "W"):
        return -degrees
    return degrees


def _exif_camera(image: Image.Image) -> FactsByName:
    exif = image.getexif()
    return {"camera": _camera_name(exif.get(Base.Make), exif.get(Base.Model))}


def _photo_keywords(image: Image.Image) -> FactsByName:
    keywords = [*_xmp_keywords(image), *_windows_keywords(image), *_iptc_keywords(image)]
    return {"keywords": _distinct_keywords(keywords)}


def _xmp_keywords(image: Image.Image) -> list[str]:
    subjects = re.findall(r"<dc:subject.*?</dc:subject>", _xmp_packet(image), re.DOTALL)
    keywords = re.findall(r"<rdf:li[^>]*>([^<]*)", "".join(subjects))
    return [unescape(keyword) for keyword in keywords]


def _windows_keywords(image: Image.Image) -> list[str]:
    encoded = bytes(image.getexif().get(Base.XPKeywords, b""))
    return encoded.decode("utf-16-le", "replace").split(";")


def _iptc_keywords(image: Image.Image) -> list[bytes]:
    records = IptcImagePlugin.getiptcinfo(image) or {}  # type: ignore[arg-type]
    keywords = records.get(_IPTC_KEYWORDS) or []
    if isinstance(keywords, bytes):  # a single keyword does not come in a list
        return [keywords]
    return keywords


# Videos and sound


def video_facts(tags: Mapping[str, str]) -> FactsByName:
    """Return the date, location, camera, keywords and timecode that a container's tags give."""
    # Apple and Android put the same names behind their own prefixes.
    tags = {key.lower().rpartition(".")[2]: value for key, value in tags.items()}
    make = tags.get("make") or tags.get("manufacturer")
    keywords = re.split("[,;]", tags.get("keywords", ""))
    return {
        **_video_date(tags),
        **_video_location(tags),
        "camera": _camera_name(make, tags.get("model")),
        "keywords": _distinct_keywords(keywords),
        "start_timecode": tags.get("timecode"),
    }


def _video_date(tags: Mapping[str, str]) -> FactsByName:
    local_time = _parse_time(tags.get("creationdate"))
    if local_time is not None:
        return _date_facts(local_time, "quicktime")

    moment = _parse_time(tags.get("creation_time"))
    if moment is None or moment.year <= _UNSET_CLOCK_YEAR:
        return {}
    # This one is in UTC, and the camera's zone is lost; the user's own is the best guess.
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=UTC)
    return _date_facts(moment.astimezone(), "container")


def _video_location(tags: Mapping[str, str]) -> FactsByName:
    location = tags.get("iso6709") or tags.get("location", "")
    match = _ISO_6709_LOCATION.match(location)
    if match is None:
        return {}
    return _location_facts(float(match["latitude"]), float(match["longitude"]))


# Dates from elsewhere than the tags


def fallback_date(name: str, mtime_s: float) -> FactsByName:
    """Date a file that has no date in its tags: by its name, or else by when it was modified.

    Messengers strip the tags, but name a file by its day: IMG-20240131-WA0001.jpg.
    """
    named_time = _date_in_name(name)
    tomorrow = datetime.now() + timedelta(days=1)
    if named_time is not None and named_time <= tomorrow:
        return _date_facts(named_time, "name")
    modified = datetime.fromtimestamp(max(mtime_s, _DAY_S))  # not before 1970 in any time zone
    return _date_facts(modified.astimezone(), "mtime")


def _date_in_name(name: str) -> datetime | None:
    match = _DATE_IN_NAME.search(name)
    if match is None:
        return None
    digits = match.groupdict(default="0")
    try:
        return datetime(
            int(digits["year"]),
            int(digits["month"]),
            int(digits["day"]),
            int(digits["hour"]),
            int(digits["minute"]),
            int(digits["second"]),
        )
    except ValueError:  # the digits only looked like a date
        return None


def clock_date(moment: datetime) -> FactsByName:
    """Date a file by a camera's clock, unless that was never set and so stands at 1970."""
    if moment.year <= _UNSET_CLOCK_YEAR:
        return {}
    return _date_facts(moment, "exif")


# The values of tags


def _date_facts(moment: datetime | None, source: str) -> FactsByName:
    if moment is None:
        return {}
    offset = moment.utcoffset()
    offset_s = None if offset is None else int(offset.total_seconds())
    return {
        "taken_at": moment.replace(tzinfo=None),
        "utc_offset_s": offset_s,
        "taken_source": source,
    }


def _parse_time(text: str | None) -> datetime | None:
    """Read a time in ISO 8601, or as EXIF writes it: 2024:01:31 10:00:00."""
    iso_text = re.sub(r"^(\d{4}):(\d\d):", r"\1-\2-", _text(text))
    try:
        return datetime.fromisoformat(iso_text)
    except ValueError:
        return None


def _location_facts(latitude: float, longitude: float) -> FactsByName:
    """Return no facts for what a GPS receiver writes while it has no fix."""
    is_zero = latitude == 0 and longitude == 0
    if is_zero or not math.isfinite(latitude + longitude):
        return {}
    return {"latitude": latitude, "longitude": longitude}


def _camera_name(make: object, model: object) -> str | None:
    """Join the make and the model, unless the model has the brand: NIKON CORPORATION, NIKON D90."""
    maker = _text(make)
    name = _text(model)
    brand = maker.lower().partition(" ")[0]
    if not name.lower().startswith(brand):
        name = f"{maker} {name}".strip()
    return name or None


def _distinct_keywords(values: list[Any]) -> tuple[str, ...]:
    """Return the keywords as text, in their order, without the empty and the repeated ones."""
    keywords = [_text(value) for value in values]
    return tuple(keyword for keyword in dict.fromkeys(keywords) if keyword)


def _text(value: object) -> str:
    """Return a tag's value as valid text, without its padding. A missing tag gives ""."""
    if isinstance(value, bytes):
        encoded = value
    else:
        encoded = str(value or "").encode(errors="replace")
    return encoded.decode(errors="replace").strip("\0 \n\t")
