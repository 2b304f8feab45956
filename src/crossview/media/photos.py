"""Photos as a viewer shows them: upright, in sRGB, transparency on white."""

import contextlib
import functools
import io
import threading
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pillow_heif
from PIL import Image, ImageCms, UnidentifiedImageError
from PIL.ExifTags import Base

from crossview.errors import UnreadableError
from crossview.media.facts import Facts, photo_facts
from crossview.media.hdr import tone_mapped
from crossview.media.raw import may_be_raw, read_raw

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)

MAX_PIXELS = 300_000_000  # above the 200 megapixels of phones
Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2  # Pillow warns past this, and refuses past twice this
warnings.filterwarnings("ignore", module=r"PIL\.")  # about sizes and odd tags, without a file's name

# Named, because Pillow otherwise hands a PostScript file with a photo's extension to Ghostscript.
_FORMATS = ["JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "GIF", "BMP"]
_PLAIN_TIFF = (".tif", ".tiff")
_LARGE_PIXELS = 30_000_000
_one_large_photo = threading.Lock()  # keeps peak memory the same however many threads decode

_TURNS = {  # by EXIF orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


@dataclass(frozen=True)
class Photo:
    picture: Image.Image
    facts: Facts


def read_photo(path: Path, short_side: int, data: bytes | None = None) -> Photo:
    """Decode a photo, or the first frame of an animation, no larger than it takes to keep short_side.

    With data, those bytes are the photo, and path only names it.
    """
    try:
        with path.open("rb") if data is None else io.BytesIO(data) as file:
            is_raw = may_be_raw(file.read(16)) and (path.suffix.lower() not in _PLAIN_TIFF or not _opens(file))
            if is_raw and (raw := read_raw(file, short_side, MAX_PIXELS)):
                return Photo(as_shown(raw[0], short_side), raw[1])
            return _read_picture(file, short_side)
    except UnidentifiedImageError:
        cause = "it is not a picture in a known format" if data or path.stat().st_size else "the file is empty"
    except Image.DecompressionBombError:
        cause = f"it has more than {MAX_PIXELS // 10**6} megapixels"
    except MemoryError:
        cause = "there is not enough memory for it"
    except Exception as error:  # decoders raise anything from OSError to SyntaxError on damaged files
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
    raise UnreadableError(path, cause)


def _read_picture(file: BinaryIO, short_side: int) -> Photo:
    with Image.open(file, formats=_FORMATS) as image:
        stored_size = image.size
        image.draft(None, (short_side, short_side))  # JPEG can skip most of its work
        with _one_large_photo if image.width * image.height > _LARGE_PIXELS else contextlib.nullcontext():
            picture = as_shown(image, short_side)
            width, height = stored_size[::-1] if _orientation(image) > 4 else stored_size
            return Photo(picture, Facts("photo", width, height, **photo_facts(image)))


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
            return not path.suffix.lower().startswith(".mjp") and (may_be_raw(file.read(16)) or _opens(file))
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
    if image.mode.startswith(("I", "F")):
        image = _eight_bits(image)
    if image.has_transparency_data:
        image = image.convert("LA" if image.mode in ("L", "LA") else "RGBA")
    elif image.mode not in ("RGB", "L", "CMYK", "LAB"):
        image = image.convert("RGB")
    image = image.reduce(max(1, min(image.size) // short_side))

    alpha = image.getchannel("A") if image.mode in ("LA", "RGBA") else None
    image = _in_srgb(image.convert(image.mode[:-1]) if alpha else image, profile)
    image = tone_mapped(image, coding.get("transfer_characteristics", 0), coding.get("color_primaries", 0))
    if alpha:
        image = Image.composite(image, Image.new("RGB", image.size, "white"), alpha)
    image.info = {}
    return image.transpose(_TURNS[orientation]) if orientation in _TURNS else image


def _orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(Base.Orientation, 1))
    except (ValueError, TypeError, SyntaxError, OSError):  # a damaged tag should not cost the picture
        return 1


def _eight_bits(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips deep grey to white instead of scaling it."""
    values = np.nan_to_num(np.asarray(image, np.float32))
    top = float(values.max())
    ranges = (65535,) if image.mode.startswith("I;16") else (1, 255, 65535, top)
    white = next(limit for limit in ranges if top <= limit)
    return Image.fromarray((values * (255 / white)).clip(0, 255).round().astype(np.uint8))


def _in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    transform = _transform(profile, image.mode) if profile else None
    return transform.apply(image) if transform else image.convert("RGB")


@functools.lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        # Without its one-pixel cache, threads can share a transform.
        srgb, flags = ImageCms.createProfile("sRGB"), ImageCms.Flags.NOCACHE
        return ImageCms.buildTransform(ImageCms.ImageCmsProfile(io.BytesIO(profile)), srgb, mode, "RGB", flags=flags)
    except (ImageCms.PyCMSError, OSError):  # viewers ignore a broken profile too
        return None
