"""Photos as a viewer shows them: upright, in sRGB, transparency on white."""

import contextlib
import functools
import io
import math
import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pillow_heif
from PIL import Image, ImageCms, PngImagePlugin, UnidentifiedImageError
from PIL.ExifTags import Base

from crossview.errors import UnreadableError
from crossview.media.facts import Facts, photo_facts
from crossview.media.hdr import tone_mapped
from crossview.media.raw import may_be_raw, read_raw
from crossview.media.reducing import read_reduced, reduce_loaded

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)

MAX_PIXELS = 300_000_000  # above the 200 megapixels of phones
Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2  # Pillow warns past this, and refuses past twice this
warnings.filterwarnings(
    "ignore", module=r"PIL\."
)  # about sizes and odd tags, without a file's name

# Named, because Pillow otherwise hands a PostScript file with a photo's extension to Ghostscript.
_FORMATS = ["JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "GIF", "BMP"]
_JPEG_FORMATS = ("JPEG", "MPO")
_PLAIN_TIFF = (".tif", ".tiff")

# Most decoders hold all of a picture, and some several times over. These take up to about 1.5 GB.
_MAX_HELD_PIXELS = 210_000_000
_MAX_HELD_PIXELS_BY_FORMAT = {"WEBP": 70_000_000, "AVIF": 110_000_000}
_HUGE_PIXELS = 52_000_000  # above this, a PNG or TIFF is reduced while it is read
_LARGE_PIXELS = (
    30_000_000  # above this, photos take turns, so that many decoders need no more memory
)

one_large_photo = threading.Lock()
_large_photo_turn: Callable[[], contextlib.AbstractContextManager[object]] = lambda: one_large_photo  # noqa: E731

_TURNS = {  # by EXIF orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_ADDED_EDGE_SHOWN_LEFT = (2, 3, 6, 7)
_ADDED_EDGE_SHOWN_ABOVE = (3, 4, 7, 8)


@dataclass(frozen=True)
class Photo:
    picture: Image.Image
    facts: Facts


def read_photo(
    path: Path, short_side: int, data: bytes | None = None, *, trimmed: bool = False
) -> Photo:
    """Decode a photo, or the first frame of an animation, no larger than it takes to keep short_side.

    With data, those bytes are the photo, and path only names it.
    Reducing rounds the size up, and so stretches the picture by a part of a pixel. With `trimmed`
    that is undone, so that copies of different sizes lie exactly on top of each other.
    """
    try:
        with path.open("rb") if data is None else io.BytesIO(data) as file:
            is_raw = may_be_raw(file.read(16)) and (
                path.suffix.lower() not in _PLAIN_TIFF or not _opens(file)
            )
            if is_raw and (raw := read_raw(file, short_side, MAX_PIXELS)):
                return Photo(as_shown(raw[0], short_side), raw[1])
            return _read_picture(file, short_side, trimmed)
    except UnidentifiedImageError:
        cause = (
            "it is not a picture in a known format"
            if data or path.stat().st_size
            else "the file is empty"
        )
    except Image.DecompressionBombError:
        cause = f"it has more than {MAX_PIXELS // 10**6} megapixels"
    except MemoryError:
        cause = "there is not enough memory for it"
    except (
        Exception
    ) as error:  # decoders raise anything from OSError to SyntaxError on damaged files
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
    raise UnreadableError(path, cause)


def take_turns_through(turn: Callable[[], contextlib.AbstractContextManager[object]]) -> None:
    """Decode large photos inside `turn()`. A process that works for another one shares its lock so."""
    global _large_photo_turn
    _large_photo_turn = turn


def _read_picture(file: BinaryIO, short_side: int, trimmed: bool) -> Photo:
    with Image.open(file, formats=_FORMATS) as image:
        if _is_reduced_while_read(image):
            return _read_huge_picture(file, image, short_side)
        stored_size = image.size
        image.draft(None, (short_side, short_side))  # JPEG can skip most of its work
        held_pixels = image.width * image.height
        if image.format not in _JPEG_FORMATS or image.info.get("progressive"):
            held_pixels = math.prod(stored_size)
            _check_held_pixels(image, held_pixels)
        with _large_photo_turn() if held_pixels > _LARGE_PIXELS else contextlib.nullcontext():
            photo = Photo(as_shown(image, short_side), _facts(image, stored_size))
            if trimmed:
                photo = Photo(_trimmed(photo, _orientation(image)), photo.facts)
            image.close()  # frees its pixels before the next photo's turn
        return photo


def _facts(image: Image.Image, stored_size: tuple[int, int]) -> Facts:
    width, height = stored_size[::-1] if _orientation(image) > 4 else stored_size
    return Facts("photo", width, height, **photo_facts(image))


def _trimmed(photo: Photo, orientation: int) -> Image.Image:
    """Cut off what rounding added at the stored picture's right and bottom edges."""
    picture = photo.picture
    factor = round(max(photo.facts.width, photo.facts.height) / max(picture.size))
    width = min(photo.facts.width / factor, picture.width)
    height = min(photo.facts.height / factor, picture.height)
    left = picture.width - width if orientation in _ADDED_EDGE_SHOWN_LEFT else 0
    top = picture.height - height if orientation in _ADDED_EDGE_SHOWN_ABOVE else 0
    return picture.resize(
        picture.size, Image.Resampling.LANCZOS, (left, top, left + width, top + height)
    )


def _check_held_pixels(image: Image.Image, pixels: int) -> None:
    limit = _MAX_HELD_PIXELS_BY_FORMAT.get(image.format or "", _MAX_HELD_PIXELS)
    if pixels > limit:
        raise ValueError(
            f"it has more than {limit // 10**6} megapixels, which is the limit for this kind of file"
        )


def _is_reduced_while_read(image: Image.Image) -> bool:
    is_huge = image.width * image.height > _HUGE_PIXELS
    if not is_huge or image.format not in ("PNG", "TIFF"):
        return False
    # The rows of an interlaced PNG are not complete before its end, and libvips fails on Lab.
    return not image.info.get("interlace") and image.mode != "LAB"


def _read_huge_picture(file: BinaryIO, image: Image.Image, short_side: int) -> Photo:
    """Take the tags from `image`, which is never loaded, and the pixels from its file."""
    tagged = image
    if isinstance(image, PngImagePlugin.PngImageFile):  # asked for its tags, it would load itself
        tagged = Image.new("1", (1, 1))
        tagged.info = image.info
    orientation = _orientation(tagged)
    tags = photo_facts(tagged)
    size = image.size  # Pillow gives a TIFF's size upright
    if image.format == "PNG" and orientation > 4:
        size = (image.height, image.width)
    with _large_photo_turn():
        reduced = read_reduced(file, image.format or "", _reduction(image, short_side))
        reduced.info["icc_profile"] = image.info.get("icc_profile")
        reduced.getexif()[Base.Orientation] = orientation
        return Photo(as_shown(reduced, short_side), Facts("photo", *size, **tags))


def jpeg_steps(path: Path) -> np.ndarray | None:
    """Return the steps to which a JPEG's brightness was rounded, upright: (8, 8). None for other files."""
    with contextlib.suppress(Exception), Image.open(path, formats=["JPEG"]) as image:
        steps = np.reshape(image.quantization[0], (8, 8))  # type: ignore[attr-defined]
        return steps.T if _orientation(image) > 4 else steps
    return None


def browser_type(path: Path) -> str | None:
    """A photo's media type, if every browser shows it as it is."""
    with contextlib.suppress(Exception), Image.open(path, formats=_FORMATS) as image:
        if image.format in ("JPEG", "MPO", "PNG", "WEBP", "GIF", "AVIF") and image.mode != "CMYK":
            return "image/" + image.format.lower().replace("mpo", "jpeg")
    return None


def is_picture(path: Path) -> bool:
    """Whether the file starts like a picture, whole or not. Raw MJPEG only seems to."""
    try:
        with path.open("rb") as file:
            return not path.suffix.lower().startswith(".mjp") and (
                may_be_raw(file.read(16)) or _opens(file)
            )
    except OSError as error:
        raise UnreadableError(path, error.strerror or str(error)) from None


def _opens(file: BinaryIO) -> bool:
    try:
        with Image.open(file, formats=_FORMATS):
            return True
    except Exception as error:
        return not isinstance(error, UnidentifiedImageError)


def as_shown(image: Image.Image, short_side: int) -> Image.Image:
    """An RGB copy that looks as it does in a viewer, reduced as far as short_side allows."""
    image.load()  # first: TIFF turns itself while loading, and then drops its orientation tag
    orientation, profile = _orientation(image), image.info.get("icc_profile")
    coding = image.info.get("nclx_profile") or {}  # HEIF's way to name its colours
    image = reduce_loaded(image, _reduction(image, short_side))

    alpha = image.getchannel("A") if image.mode in ("LA", "RGBA") else None
    image = _in_srgb(image.convert(image.mode[:-1]) if alpha else image, profile)
    image = tone_mapped(
        image, coding.get("transfer_characteristics", 0), coding.get("color_primaries", 0)
    )
    if alpha:
        image = Image.composite(image, Image.new("RGB", image.size, "white"), alpha)
    image.info = {}
    return image.transpose(_TURNS[orientation]) if orientation in _TURNS else image


def _reduction(image: Image.Image, short_side: int) -> int:
    """Return the factor that keeps short_side, or a larger one if the result would still be huge."""
    least = math.ceil(math.sqrt(image.width * image.height / _HUGE_PIXELS))
    return max(1, least, min(image.size) // short_side)


def _orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(Base.Orientation, 1))
    except (
        ValueError,
        TypeError,
        SyntaxError,
        OSError,
    ):  # a damaged tag should not cost the picture
        return 1


def _in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    transform = _transform(profile, image.mode) if profile else None
    return transform.apply(image) if transform else image.convert("RGB")


@functools.lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        # Without its one-pixel cache, threads can share a transform.
        srgb, flags = ImageCms.createProfile("sRGB"), ImageCms.Flags.NOCACHE
        return ImageCms.buildTransform(
            ImageCms.ImageCmsProfile(io.BytesIO(profile)), srgb, mode, "RGB", flags=flags
        )
    except (ImageCms.PyCMSError, OSError):  # viewers ignore a broken profile too
        return None
