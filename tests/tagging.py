"""Tags for tests, written as cameras and photo programs write them."""

import json
import struct
from datetime import UTC, datetime

from PIL import Image
from PIL.ExifTags import IFD, Base

_NAMESPACES = {
    "dc": "http://purl.org/dc/elements/1.1/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "iptcExt": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",  # Exiv2's prefix, and not Adobe's
    "mwg-rs": "http://www.metadataworkinggroup.com/schemas/regions/",
    "mwg-kw": "http://www.metadataworkinggroup.com/schemas/keywords/",
    "MP": "http://ns.microsoft.com/photo/1.2/",
    "MPRI": "http://ns.microsoft.com/photo/1.2/t/RegionInfo#",
    "MPReg": "http://ns.microsoft.com/photo/1.2/t/Region#",
    "xmpMM": "http://ns.adobe.com/xap/1.0/mm/",
}
UPLOADED = "2023-09-14T08:00"


def xmp(elements="", attributes=""):
    """Return an XMP packet with these elements and attributes in its description."""
    declarations = " ".join(f'xmlns:{prefix}="{uri}"' for prefix, uri in _NAMESPACES.items())
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f"<rdf:Description {declarations} {attributes}>{elements}</rdf:Description>"
        "</rdf:RDF></x:xmpmeta>"
    ).encode()


def listed(name, *items):
    """Return an XMP property that holds a list."""
    list_items = "".join(f"<rdf:li>{item}</rdf:li>" for item in items)
    return f"<{name}><rdf:Bag>{list_items}</rdf:Bag></{name}>"


def keywords_xmp(*keywords):
    return xmp(listed("dc:subject", *keywords))


def exif(shot=None, **tags):
    """Return EXIF with these tags, given by Pillow's names. `shot` is the DateTimeOriginal."""
    if shot:
        tags["DateTimeOriginal"] = shot
    block = Image.Exif()
    for name, value in tags.items():
        is_in_inner_directory = name.startswith(("DateTimeO", "DateTimeD", "Offset", "User"))
        directory = block.get_ifd(IFD.Exif) if is_in_inner_directory else block
        directory[Base[name]] = value
    return block


def with_iptc(jpeg_path, *records):
    """Put IPTC records, each a number and its bytes, into a JPEG as Photoshop does."""
    iptc = b"".join(struct.pack(">BBBH", 28, 2, tag, len(data)) + data for tag, data in records)
    resource = b"Photoshop 3.0\0" + b"8BIM" + struct.pack(">HHI", 0x0404, 0, len(iptc)) + iptc
    segment = b"\xff\xed" + struct.pack(">H", len(resource) + 2) + resource
    data = jpeg_path.read_bytes()
    jpeg_path.write_bytes(data[:2] + segment + data[2:])
    return jpeg_path


def takeout(taken_utc=UPLOADED, **members):
    """Return a record of Google Takeout."""

    def timestamp(text):
        return {"timestamp": str(int(datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()))}

    record = {"creationTime": timestamp(UPLOADED), "photoTakenTime": timestamp(taken_utc)}
    return json.dumps(record | members).encode()


def box(box_type, *contents):
    """Return a box of an MP4 file."""
    data = b"".join(contents)
    return struct.pack(">I4s", len(data) + 8, box_type) + data


def with_user_data(video_path, *boxes):
    """Add user data to the "moov" box, which FFmpeg writes last."""
    data = video_path.read_bytes()
    start = data.rindex(b"moov") - 4
    video_path.write_bytes(data[:start] + box(b"moov", data[start + 8 :], box(b"udta", *boxes)))
    return video_path


def xtra(name, *texts):
    """Return the box in which Windows Explorer saves a video's tags."""
    values = b""
    for text in texts:
        encoded = (text + "\0").encode("utf-16-le")
        values += struct.pack(">IH", len(encoded) + 6, 8) + encoded
    entry = struct.pack(">I", len(name)) + name + struct.pack(">I", len(texts)) + values
    return box(b"Xtra", struct.pack(">I", len(entry) + 4), entry)
