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


@dataclass(frozen=True)
class Facts:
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


def photo_facts(image: Image.Image) -> dict[str, Any]:
    """Each group of tags is read apart, as a damaged one should cost neither the others nor the photo."""
    facts: dict[str, Any] = {}
    for read in (_xmp_date, _exif_date, _exif_place, _exif_camera, _keywords):
        with contextlib.suppress(Exception):
            facts |= read(image)
    return facts


def video_facts(tags: Mapping[str, str]) -> dict[str, Any]:
    # Apple and Android put the same names behind their own prefixes.
    tags = {key.lower().rpartition(".")[2]: value for key, value in tags.items()}
    facts = _taken(_parse_time(tags.get("creationdate")), "quicktime")
    if not facts and (moment := _parse_time(tags.get("creation_time"))) and moment.year > 1970:
        # This one is in UTC, and the camera's zone is lost; the user's own is the best guess.
        facts = _taken(moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(), "container")
    if place := re.match(
        r"([+-]\d+\.?\d*)([+-]\d+\.?\d*)", tags.get("iso6709") or tags.get("location", "")
    ):
        facts |= _place(float(place[1]), float(place[2]))
    return facts | {
        "camera": _camera(tags.get("make") or tags.get("manufacturer"), tags.get("model")),
        "keywords": _distinct(re.split("[,;]", tags.get("keywords", ""))),
        "start_timecode": tags.get("timecode"),
    }


def fallback_date(name: str, mtime_s: float) -> dict[str, Any]:
    """Messengers strip the tags but name a file by its day: IMG-20240131-WA0001.jpg."""
    pattern = r"(?<![0-9a-f])((?:19|20)\d\d)([-_.]?)(\d\d)\2(\d\d)(?!\d)(?:[ _T-](\d\d)[-.]?(\d\d)[-.]?(\d\d))?"
    if found := re.search(pattern, name):
        year, _, *rest = found.groups()
        with contextlib.suppress(ValueError):
            named = datetime(int(year), *(int(part) for part in rest if part))  # type: ignore[arg-type]
            if named <= datetime.now() + timedelta(days=1):
                return _taken(named, "name")
    return _taken(datetime.fromtimestamp(max(mtime_s, 86400)).astimezone(), "mtime")


def clock_date(moment: datetime) -> dict[str, Any]:
    """From a camera's clock, which stands at 1970 if it was never set."""
    return _taken(moment if moment.year > 1970 else None, "exif")


def _taken(moment: datetime | None, source: str) -> dict[str, Any]:
    if moment is None:
        return {}
    offset = moment.utcoffset()
    return {
        "taken_at": moment.replace(tzinfo=None),
        "utc_offset_s": None if offset is None else int(offset.total_seconds()),
        "taken_source": source,
    }


def _parse_time(text: str | None) -> datetime | None:
    try:
        return datetime.fromisoformat(re.sub(r"^(\d{4}):(\d\d):", r"\1-\2-", _text(text)))
    except ValueError:
        return None


def _exif_date(image: Image.Image) -> dict[str, Any]:
    tags = {**image.getexif(), **image.getexif().get_ifd(IFD.Exif)}
    for time_tag, offset_tag in [
        (Base.DateTimeOriginal, Base.OffsetTimeOriginal),
        (Base.DateTimeDigitized, Base.OffsetTimeDigitized),
        (Base.DateTime, Base.OffsetTime),
    ]:
        if time_tag == Base.DateTime and _xmp_date(image):  # that tag is the time of the last edit
            break
        clock = _text(tags.get(time_tag))
        if moment := _parse_time(clock + _text(tags.get(offset_tag))) or _parse_time(clock):
            return _taken(moment, "exif")
    return {}


def _xmp(image: Image.Image) -> str:
    packet = image.info.get("xmp") or b""
    return packet if isinstance(packet, str) else packet.decode(errors="replace")


def _xmp_date(image: Image.Image) -> dict[str, Any]:
    found = re.search(
        r"(?:DateTimeOriginal|DateCreated|CreateDate)(?:=[\"']|>)([^\"'<]+)", _xmp(image)
    )
    return _taken(_parse_time(found[1]) if found else None, "xmp")


def _exif_place(image: Image.Image) -> dict[str, Any]:
    gps = image.getexif().get_ifd(IFD.GPSInfo)

    def degrees(value_tag: int, side_tag: int) -> float:
        sign = -1 if _text(gps.get(side_tag)) in ("S", "W") else 1
        return sign * sum(float(part) / 60**place for place, part in enumerate(gps[value_tag]))

    return _place(
        degrees(GPS.GPSLatitude, GPS.GPSLatitudeRef), degrees(GPS.GPSLongitude, GPS.GPSLongitudeRef)
    )


def _place(latitude: float, longitude: float) -> dict[str, Any]:
    has_fix = math.isfinite(latitude + longitude) and (latitude, longitude) != (0, 0)
    return {"latitude": latitude, "longitude": longitude} if has_fix else {}


def _exif_camera(image: Image.Image) -> dict[str, Any]:
    return {"camera": _camera(image.getexif().get(Base.Make), image.getexif().get(Base.Model))}


def _camera(make: object, model: object) -> str | None:
    maker, name = _text(make), _text(model)
    repeats_maker = name.lower().startswith(
        maker.lower().partition(" ")[0]
    )  # "NIKON CORPORATION", "NIKON D90"
    return (name if repeats_maker else f"{maker} {name}".strip()) or None


def _keywords(image: Image.Image) -> dict[str, Any]:
    subjects = "".join(re.findall(r"<dc:subject.*?</dc:subject>", _xmp(image), re.DOTALL))
    words = [unescape(word) for word in re.findall(r"<rdf:li[^>]*>([^<]*)", subjects)]
    words += (
        bytes(image.getexif().get(Base.XPKeywords, b"")).decode("utf-16-le", "replace").split(";")
    )
    iptc = (IptcImagePlugin.getiptcinfo(image) or {}).get((2, 25)) or []  # type: ignore[arg-type]
    return {"keywords": _distinct([*words, *([iptc] if isinstance(iptc, bytes) else iptc)])}


def _distinct(words: list[Any]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(_text, words))))


def _text(value: object) -> str:
    raw = value if isinstance(value, bytes) else str(value or "").encode(errors="replace")
    return raw.decode(errors="replace").strip("\0 \n\t")
