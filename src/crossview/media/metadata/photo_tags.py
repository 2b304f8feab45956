"""The tags inside a photo or a RAW file. They are read without decoding its picture."""

import contextlib
import io
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

from PIL import Image, IptcImagePlugin, PngImagePlugin
from PIL.ExifTags import IFD, Base

from crossview.errors import UnreadableError
from crossview.media.metadata.boxes import Box, boxes_at, boxes_in, contents_of
from crossview.media.metadata.dates import parse_dates
from crossview.media.metadata.exif import exif_tags, iptc_tags
from crossview.media.metadata.tags import Tags, joined, written_text
from crossview.media.metadata.video_tags import xmp_packets_at_top
from crossview.media.metadata.xmp import xmp_tags
from crossview.media.photos import open_picture
from crossview.media.raw import may_be_raw

TagReader = Callable[[], Tags]

_TIFF_BYTE_ORDERS = {b"II": "<", b"MM": ">"}
_TIFF_HEADER_BYTES = 8
_BIG_TIFF_HEADERS = (b"II+\0", b"MM\0+")
_PNG_SIGNATURE_BYTES = 8
_PNG_CHECKSUM_BYTES = 4
_PNG_TAG_CHUNKS = (b"eXIf", b"iTXt", b"tEXt", b"zTXt")
_CANON_UUID = bytes.fromhex("85c0b687820f11e08111f4ce462b6a48")


def photo_tags(path: Path) -> Tags:
    """Return what a photo says. Raise UnreadableError if the file cannot be opened."""
    try:
        with path.open("rb") as file:
            if not may_be_raw(file):
                return _picture_tags(file)
            return _raw_tags(file)
    except OSError as error:
        raise UnreadableError(path, error.strerror or str(error)) from None


def _read_all(*readers: TagReader) -> Tags:
    """Join what the readers return. A damaged group of tags costs only itself."""
    sources = []
    for read in readers:
        with contextlib.suppress(Exception):  # on damage, Pillow and LibRaw raise almost anything
            sources.append(read())
    return joined(sources)


# Pillow's formats


def _picture_tags(file: BinaryIO) -> Tags:
    def open_and_read() -> Tags:
        with open_picture(file) as image:
            if image.format == "PNG":
                with contextlib.suppress(Exception):
                    image.info |= _png_info(file)
            return _image_tags(image)

    return _read_all(open_and_read)


def _image_tags(image: Image.Image) -> Tags:
    """XMP prevails, as it is the newest format, and so the one that the last program wrote."""
    return _read_all(
        lambda: xmp_tags(_as_bytes(image.info["xmp"])),
        lambda: iptc_tags(IptcImagePlugin.getiptcinfo(image) or {}),  # type: ignore[arg-type]
        # PNG's own `getexif` would decode the picture, to find what `_png_info` has found.
        lambda: exif_tags(Image.Image.getexif(image)),
        lambda: _png_texts(image),
    )


def _as_bytes(packet: str | bytes) -> bytes:
    return packet.encode() if isinstance(packet, str) else packet


def _png_info(file: BinaryIO) -> dict[str | tuple[int, int], object]:
    """Return the tags of a PNG. Some may come after its pixels, which are skipped here."""
    file.seek(_PNG_SIGNATURE_BYTES)
    stream = PngImagePlugin.PngStream(file)
    while True:
        chunk_type, position, length = stream.read()
        if chunk_type == b"IEND":
            return stream.im_info
        if chunk_type in _PNG_TAG_CHUNKS:
            stream.call(chunk_type, position, length)
        file.seek(position + length + _PNG_CHECKSUM_BYTES)


def _png_texts(image: Image.Image) -> Tags:
    return Tags(
        title=written_text(image.info.get("Title")),
        caption=written_text(image.info.get("Description")),
    )


# RAW files, and TIFF, which starts like most of them


def _raw_tags(file: BinaryIO) -> Tags:
    tags = _read_all(lambda: _tiff_tags(file), lambda: _cr3_tags(file))
    file.seek(0)
    is_tiff = file.read(2) in _TIFF_BYTE_ORDERS
    if is_tiff:  # only Pillow reads its IPTC, if it is a picture that Pillow knows
        tags = joined([tags, _picture_tags(file)])
    if any(date.source == "exif" for date in tags.dates):
        return tags
    return joined([tags, _read_all(lambda: _libraw_tags(file))])  # which has to read the whole file


def _tiff_tags(file: BinaryIO) -> Tags:
    exif = _tiff_directory(file)
    return _read_all(lambda: xmp_tags(_as_bytes(exif[Base.XMLPacket])), lambda: exif_tags(exif))


def _tiff_directory(file: BinaryIO) -> Image.Exif:
    """Open the first directory of a TIFF. Olympus and Panasonic change only its magic number."""
    file.seek(0)
    header = file.read(_TIFF_HEADER_BYTES)
    exif = Image.Exif()
    if header.startswith(_BIG_TIFF_HEADERS):
        return exif  # it is no RAW file, so Pillow opens it as a picture
    exif.endian = _TIFF_BYTE_ORDERS[header[:2]]
    (offset,) = struct.unpack(f"{exif.endian}I", header[4:])
    exif.load_from_fp(file, offset)
    return exif


def _cr3_tags(file: BinaryIO) -> Tags:
    """Canon's CR3 is made of boxes, and has each directory of EXIF as a small TIFF in one."""
    directories = {box.type: contents_of(file, box) for box in _canon_boxes(file)}
    exif = _tiff_directory(io.BytesIO(directories[b"CMT1"]))
    exif.update(_tiff_directory(io.BytesIO(directories[b"CMT2"])))
    if b"CMT4" in directories:
        exif.get_ifd(IFD.GPSInfo).update(_tiff_directory(io.BytesIO(directories[b"CMT4"])))
    return _read_all(lambda: xmp_tags(xmp_packets_at_top(file)[0]), lambda: exif_tags(exif))


def _canon_boxes(file: BinaryIO) -> Iterator[Box]:
    for box in boxes_at(file, b"moov", b"uuid"):
        file.seek(box.start)
        if file.read(len(_CANON_UUID)) == _CANON_UUID:
            yield from boxes_in(file, box._replace(start=box.start + len(_CANON_UUID)))


def _libraw_tags(file: BinaryIO) -> Tags:
    """Return the tags of the preview that LibRaw finds, and the time that it reads."""
    import rawpy

    file.seek(0)
    with rawpy.RawPy() as raw:
        raw.open_buffer(file)

        def preview_tags() -> Tags:
            return _picture_tags(io.BytesIO(bytes(raw.extract_thumb().data)))

        def clock_tags() -> Tags:
            return Tags(dates=parse_dates(raw.other.timestamp.isoformat(), "camera"))

        return _read_all(preview_tags, clock_tags)
