"""A camera's RAW file, through the preview that the camera put in it."""

import io
from typing import Any, BinaryIO

from PIL import Image
from PIL.ExifTags import Base

from crossview.media.facts import Facts, clock_date, photo_facts

EXTENSIONS = "dng cr2 cr3 crw nef nrw arw srf sr2 raf orf rw2 rwl pef srw 3fr iiq erf kdc mrw"
_ORIENTATIONS = {0: 1, 1: 2, 2: 4, 3: 3, 4: 5, 5: 8, 6: 6, 7: 7}  # EXIF's, by LibRaw's
_ENOUGH_SIDE = 480  # a smaller preview is only an icon


def may_be_raw(head: bytes) -> bool:
    """By a file's first 16 bytes. A plain TIFF starts the same way."""
    return head.startswith((b"II", b"MM", b"FUJIFILM", b"\0MRM")) or head[4:11] == b"ftypcrx"


def read_raw(file: BinaryIO, short_side: int, max_pixels: int) -> tuple[Image.Image, Facts] | None:
    """The picture with its orientation as a tag. None if LibRaw does not know the file."""
    import rawpy

    file.seek(0)
    data = file.read()
    with rawpy.RawPy() as raw:
        try:
            raw.open_buffer(io.BytesIO(data))
        except rawpy.LibRawError:
            return None
        sizes, preview = raw.sizes, _preview(raw)
        if sizes.width * sizes.height > max_pixels:
            raise Image.DecompressionBombError
        (header := Image.new("1", (1, 1))).info["exif"] = (
            data  # most RAW formats are TIFF underneath
        )
        facts = clock_date(raw.other.timestamp)
        for tagged in filter(None, (preview, header)):
            facts |= {
                name: value
                for name, value in photo_facts(tagged).items()
                if value or name == "utc_offset_s"
            }
        if preview is None or min(preview.size) < min(short_side, _ENOUGH_SIDE):
            try:
                preview = Image.fromarray(
                    raw.postprocess(half_size=True, use_camera_wb=True, user_flip=0)
                )
            except rawpy.LibRawError:
                raise ValueError(
                    "it has no preview, and its RAW data is cut short or unknown"
                ) from None
    preview.draft(None, (short_side, short_side))
    preview.getexif()[Base.Orientation] = orientation = _ORIENTATIONS.get(sizes.flip, 1)
    width, height = (sizes.height, sizes.width) if orientation > 4 else (sizes.width, sizes.height)
    return preview, Facts("photo", width, height, **facts)


def _preview(raw: Any) -> Image.Image | None:
    import rawpy

    try:
        form, data = raw.extract_thumb()
        return (
            Image.open(io.BytesIO(data), formats=["JPEG"])
            if form == rawpy.ThumbFormat.JPEG
            else Image.fromarray(data)
        )
    except (rawpy.LibRawError, OSError):
        return None
