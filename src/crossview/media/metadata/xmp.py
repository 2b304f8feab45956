"""Reading XMP, the XML in which photo programs save what the owner typed.

XMP may write one property as an attribute, an element, or an item of a list. So a packet is first
flattened into *paths* of property names, such as "mwg-rs:Regions/mwg-rs:RegionList/mwg-rs:Name",
each with its values.
"""

import re
from collections import defaultdict
from xml.parsers import expat

from crossview.media.metadata.dates import Date, earlier_or_first, parse_dates
from crossview.media.metadata.tags import (
    Position,
    Tags,
    camera_name,
    distinct_names,
    first_of,
    in_degrees,
    place_name,
    position_at,
    written_text,
)

Properties = defaultdict[str, list[str]]  # the values by their path

_MAX_DEPTH = 64

# A file may choose its own prefixes, so each is replaced by the usual one for its namespace.
_USUAL_PREFIXES = {
    "adobe:ns:meta/": "x",
    "http://www.w3.org/1999/02/22-rdf-syntax-ns#": "rdf",
    "http://purl.org/dc/elements/1.1/": "dc",
    "http://ns.adobe.com/xap/1.0/": "xmp",
    "http://ns.adobe.com/exif/1.0/": "exif",
    "http://ns.adobe.com/tiff/1.0/": "tiff",
    "http://ns.adobe.com/pdf/1.3/": "pdf",
    "http://ns.adobe.com/photoshop/1.0/": "photoshop",
    "http://ns.adobe.com/lightroom/1.0/": "lr",
    "http://ns.adobe.com/xmp/1.0/DynamicMedia/": "xmpDM",
    "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/": "Iptc4xmpCore",
    "http://iptc.org/std/Iptc4xmpExt/2008-02-29/": "Iptc4xmpExt",
    "http://www.metadataworkinggroup.com/schemas/regions/": "mwg-rs",
    "http://www.metadataworkinggroup.com/schemas/keywords/": "mwg-kw",
    "http://www.digikam.org/ns/1.0/": "digiKam",
    "http://ns.microsoft.com/photo/1.0": "MicrosoftPhoto",
    "http://ns.microsoft.com/photo/1.0/": "MicrosoftPhoto",
    "http://ns.microsoft.com/photo/1.2/": "MP",
    "http://ns.microsoft.com/photo/1.2/t/RegionInfo#": "MPRI",
    "http://ns.microsoft.com/photo/1.2/t/Region#": "MPReg",
    "http://ns.iview-multimedia.com/mediapro/1.0/": "mediapro",
    "http://ns.acdsee.com/iptc/1.0/": "acdsee",
    "http://ns.acdsee.com/regions/": "acdsee-rs",
}
_SYNTAX_PREFIXES = ("x", "rdf", "xml", "xmlns")  # these give structure, and name no property

_PEOPLE = [
    "Iptc4xmpExt:PersonInImage",
    "Iptc4xmpExt:PersonInImageWDetails/Iptc4xmpExt:PersonName",
    "mwg-rs:Regions/mwg-rs:RegionList/mwg-rs:Name",
    "MP:RegionInfo/MPRI:Regions/MPReg:PersonDisplayName",
    "acdsee-rs:Regions/acdsee-rs:RegionList/acdsee-rs:Name",
    "mediapro:People",
]
# Each of these holds a keyword after its parents, with this separator between them.
_NESTED_KEYWORDS = {
    "lr:hierarchicalSubject": "|",
    "mediapro:CatalogSets": "|",
    "digiKam:TagsList": "/",
    "MicrosoftPhoto:LastKeywordXMP": "/",
}
_PROGRAMS_OWN_KEYWORDS = ("darktable|", "_Digikam_Internal_Tags_/")
_PLACE_PARTS = ["Iptc4xmpCore:Location", "photoshop:City", "photoshop:State", "photoshop:Country"]
_LOCATIONS = ["Iptc4xmpExt:LocationShown", "Iptc4xmpExt:LocationCreated"]
_LOCATION_PARTS = ["LocationName", "Sublocation", "City", "ProvinceState", "CountryName"]

# "64,8.796N" and "64,8,47.8N" follow the standard. Some programs write plain degrees: "-64.1466".
_ANGLE = re.compile(r"(?P<numbers>[-+]?\d{1,3}(?:\.\d+)?(?:, ?\d\d?(?:\.\d+)?){0,2}) ?([NSEW]?)")


def xmp_tags(packet: bytes, is_sidecar: bool = False) -> Tags:
    """Return what an XMP packet says. Raise ValueError, with the cause, if it cannot be read."""
    properties = _Flattener().flatten(packet)
    return Tags(
        dates=_dates(properties, "sidecar" if is_sidecar else "xmp"),
        position=_position(properties),
        camera=camera_name(first_of(properties["tiff:Make"]), first_of(properties["tiff:Model"])),
        title=_text(properties, "dc:title", "photoshop:Headline", "acdsee:caption"),
        caption=_text(
            properties,
            "dc:description",
            "tiff:ImageDescription",
            "acdsee:notes",
            "xmpDM:logComment",
        ),
        place=_place(properties),
        people=distinct_names(name for path in _PEOPLE for name in properties[path]),
        keywords=_keywords(properties),
    )


def _dates(properties: Properties, source: str) -> list[Date]:
    def date_at(path: str, source: str) -> Date | None:
        return first_of(parse_dates(first_of(properties[path]) or "", source))

    # The first is a copy of the camera's tag, and the second is the field that owners type into.
    shot = date_at("exif:DateTimeOriginal", source)
    typed = date_at("photoshop:DateCreated", source)
    dates = [
        earlier_or_first(shot, typed),
        date_at("xmp:CreateDate", "digitized"),
        date_at("exif:DateTimeDigitized", "digitized"),
    ]
    return [date for date in dates if date is not None]


def _position(properties: Properties) -> Position | None:
    for holder in ("", *(f"{location}/" for location in _LOCATIONS)):
        latitude = _angle(properties, f"{holder}exif:GPSLatitude")
        longitude = _angle(properties, f"{holder}exif:GPSLongitude")
        if latitude is not None and longitude is not None:
            return position_at(latitude, longitude)
    return None


def _angle(properties: Properties, path: str) -> float | None:
    match = _ANGLE.fullmatch(first_of(properties[path]) or "")
    if match is None:
        return None
    hemisphere = match[2] or first_of(properties[f"{path}Ref"]) or ""
    return in_degrees(match["numbers"].split(","), hemisphere)


def _text(properties: Properties, *paths: str) -> str | None:
    """Return the first of these texts that is there. Each of its languages gets a line."""
    return written_text(*("\n".join(distinct_names(properties[path])) for path in paths))


def _place(properties: Properties) -> str | None:
    paths = list(_PLACE_PARTS)
    for part in _LOCATION_PARTS:
        paths += [f"{location}/Iptc4xmpExt:{part}" for location in _LOCATIONS]
    return place_name(name for path in paths for name in properties[path])


def _keywords(properties: Properties) -> tuple[str, ...]:
    keywords = []
    programs_own = set()
    for path, separator in _NESTED_KEYWORDS.items():
        for nested in properties[path]:
            if nested.startswith(_PROGRAMS_OWN_KEYWORDS):  # they are among the flat ones too
                programs_own.update(nested.split(separator))
            else:
                keywords += nested.split(separator)
    for path, values in properties.items():
        if path.startswith("mwg-kw:Keywords/") and path.endswith("/mwg-kw:Keyword"):
            keywords += values  # this is a tree, so they lie at any depth
    for listed in properties["pdf:Keywords"]:
        keywords += re.split("[,;]", listed)
    flat = [keyword for keyword in properties["dc:subject"] if keyword not in programs_own]
    return distinct_names([*flat, *keywords])


class _Flattener:
    """Gathers the properties of one packet from the events of an XML parser."""

    def __init__(self) -> None:
        self._properties: Properties = defaultdict(list)
        self._prefixes: dict[str, str] = {}  # the usual prefix for each one that the file declares
        self._open_paths = [""]  # the path of each element that has begun and not ended
        self._text_pieces: list[str] = []
        self._is_complete = False

    def flatten(self, packet: bytes) -> Properties:
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler = self._start_element
        parser.EndElementHandler = self._end_element
        parser.CharacterDataHandler = self._text_pieces.append
        parser.StartDoctypeDeclHandler = self._refuse_doctype
        try:
            parser.Parse(packet, True)
        except (expat.ExpatError, LookupError) as error:
            if not self._is_complete:  # many programs leave padding after the packet
                raise ValueError(f"its XML is damaged ({error})") from None
        return self._properties

    def _refuse_doctype(self, *_: object) -> None:
        """Without a DOCTYPE there are no entities, which could name other files or fill memory."""
        raise ValueError("it has a DOCTYPE, which XMP does not allow")

    def _start_element(self, name: str, attributes: dict[str, str]) -> None:
        if len(self._open_paths) > _MAX_DEPTH:
            raise ValueError("its XML is nested too deeply")
        for attribute, value in attributes.items():
            prefix, _, declared = attribute.partition(":")
            if prefix == "xmlns":
                self._prefixes[declared] = _USUAL_PREFIXES.get(value, "unknown")

        path = self._extended(self._open_paths[-1], name)
        self._open_paths.append(path)
        self._text_pieces.clear()
        for attribute, value in attributes.items():
            attribute_path = self._extended(path, attribute)
            if ":" in attribute and attribute_path != path:
                self._properties[attribute_path].append(value.strip())

    def _end_element(self, name: str) -> None:
        path = self._open_paths.pop()
        text = "".join(self._text_pieces).strip()
        self._text_pieces.clear()
        if text:
            self._properties[path].append(text)
        self._is_complete = len(self._open_paths) == 1

    def _extended(self, path: str, name: str) -> str:
        """Return the path of an element or an attribute inside the element with this path."""
        prefix, _, local_name = name.rpartition(":")
        prefix = self._prefixes.get(prefix, prefix)
        if prefix in _SYNTAX_PREFIXES:
            return path
        if prefix == "unknown":
            local_name = ""  # nobody asks for it, and a long name would be copied into every path
        return f"{path}/{prefix}:{local_name[:64]}".removeprefix("/")
