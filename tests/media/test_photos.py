"""Photos of every format come out as a viewer shows them, with their facts."""

from datetime import date, datetime

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps
from PIL.ExifTags import GPS, IFD, Base
from samples import difference, picture, save_photo

from crossview.errors import UnreadableError
from crossview.media import reducing
from crossview.media.files import read_views
from crossview.media.photos import read_photo
from crossview.media.previews import perceptual_hash


def shown(path):
    """Return the picture that is read from the file."""
    return read_photo(path, 64).picture


@pytest.mark.parametrize("extension", ["jpg", "png", "webp", "heic", "avif", "tiff", "gif", "bmp"])
def test_every_format_gives_the_picture(tmp_path, extension):
    path = save_photo(tmp_path / f"a.{extension}", 1)
    assert difference(shown(path), picture(1)) < 7


def as_stored(upright, orientation):
    """Return the pixels that look like `upright` when they are shown with this EXIF orientation."""
    inverses = {6: 8, 8: 6}  # every other orientation is its own inverse
    upright.getexif()[Base.Orientation] = inverses.get(orientation, orientation)
    turned = ImageOps.exif_transpose(upright)
    return Image.fromarray(np.asarray(turned))  # without any tags


@pytest.mark.parametrize("extension", ["jpg", "png", "webp", "tiff", "heic", "avif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_comes_out_upright(tmp_path, extension, orientation):
    path = tmp_path / f"a.{extension}"
    stored = as_stored(picture(1), orientation)
    exif = Image.Exif()
    exif[Base.Orientation] = orientation
    if extension == "tiff":
        stored.save(path, exif=exif)
    else:
        stored.save(path, exif=exif.tobytes(), quality=95)

    photo = read_photo(path, 64)
    assert difference(photo.picture, picture(1)) < 4
    assert photo.facts.width == 96
    assert photo.facts.height == 64


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_transparency_shows_white(tmp_path, mode):
    options = {"transparency": 0} if mode == "P" else {}
    Image.new(mode, (8, 8)).save(tmp_path / "a.png", **options)
    assert np.asarray(shown(tmp_path / "a.png")).min() == 255


def test_sixteen_bit_grey_is_scaled_and_cmyk_is_converted(tmp_path):
    Image.fromarray(np.full((8, 8), 128 * 257, np.uint16)).save(tmp_path / "deep.png")
    picture(1).convert("CMYK").save(tmp_path / "print.jpg", quality=95)
    assert shown(tmp_path / "deep.png").getpixel((0, 0)) == (128, 128, 128)
    assert difference(shown(tmp_path / "print.jpg"), picture(1)) < 3


def test_a_colour_profile_is_applied(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    # This profile has the red and the blue primary swapped.
    swapped = profile.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    Image.new("RGB", (8, 8), "red").save(tmp_path / "a.png", icc_profile=swapped)
    assert shown(tmp_path / "a.png").getpixel((0, 0)) == pytest.approx((0, 0, 255), abs=3)


def test_a_large_photo_is_decoded_small_but_keeps_its_size(tmp_path):
    picture(1, (2048, 1024)).save(tmp_path / "a.jpg")
    photo = read_photo(tmp_path / "a.jpg", 100)
    assert photo.picture.size == (256, 128)
    assert photo.facts.width == 2048


def in_mode(image, mode):
    """Convert the picture, and make its left edge transparent if the mode can show that."""
    if mode == "I;16":
        grey = np.asarray(image.convert("L"), np.uint16)
        return Image.fromarray(grey * 257)
    converted = image.convert(mode)
    if mode.endswith("A"):
        converted.paste(0, (0, 0, 40, image.height))
    return converted


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        *[("a.png", mode, {}) for mode in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")],
        ("a.png", "P", {"transparency": 0}),
        *[("a.tiff", mode, {}) for mode in ("L", "P", "RGBA", "CMYK", "LAB", "I;16", "F")],
        ("a.tiff", "RGB", {"compression": "tiff_lzw"}),
    ],
)
@pytest.mark.parametrize("orientation", [1, 6])
def test_a_picture_of_many_bands_looks_as_one_of_a_single_band_does(
    tmp_path, monkeypatch, name, mode, options, orientation
):
    exif = Image.Exif()
    exif.update({Base.Orientation: orientation, Base.Model: "Scanner"})
    image = in_mode(picture(1, (384, 256)), mode)
    image.save(tmp_path / name, exif=exif, **options)
    expected = read_photo(tmp_path / name, 64)

    monkeypatch.setattr(reducing, "_BAND_PIXELS", 10_000)
    photo = read_photo(tmp_path / name, 64)
    assert photo.facts == expected.facts
    assert photo.picture.size == expected.picture.size
    assert difference(photo.picture, expected.picture) < 2


def test_a_png_that_is_cut_short_is_refused(tmp_path):
    path = save_photo(tmp_path / "a.png", 1)
    path.write_bytes(path.read_bytes()[:-2000])
    with pytest.raises(UnreadableError, match="truncated"):
        shown(path)


def test_converting_in_bands_changes_no_pixel(tmp_path):
    image = picture(1, (2501, 2003)).convert("P")
    image.save(tmp_path / "a.png", compress_level=1)
    in_bands = read_photo(tmp_path / "a.png", 300).picture
    all_at_once = image.convert("RGB").reduce(6)
    assert in_bands.tobytes() == all_at_once.tobytes()


def test_date_place_camera_and_keywords(tmp_path):
    exif = Image.Exif()
    exif.update({Base.Make: "NIKON CORPORATION", Base.Model: "NIKON D90"})
    exif[IFD.Exif] = {
        Base.DateTimeOriginal: "2021:03:04 05:06:07",
        Base.OffsetTimeOriginal: "+09:00",
    }
    exif[IFD.GPSInfo] = {
        GPS.GPSLatitude: (33, 30, 0),
        GPS.GPSLatitudeRef: "S",
        GPS.GPSLongitude: (70, 15, 0),
    }
    keywords = "<rdf:li>바다</rdf:li><rdf:li>R&amp;B</rdf:li>"
    xmp = f"<dc:subject><rdf:Bag>{keywords}</rdf:Bag></dc:subject>"
    path = save_photo(tmp_path / "a.jpg", 1, exif=exif, xmp=xmp.encode())

    *_, facts = read_views(path, 64)
    assert facts.taken_at == datetime(2021, 3, 4, 5, 6, 7)
    assert facts.utc_offset_s == 9 * 3600
    assert facts.taken_source == "exif"
    assert facts.latitude == -33.5
    assert facts.longitude == 70.25
    assert facts.camera == "NIKON D90"
    assert facts.keywords == ("바다", "R&B")


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("IMG-20200131-WA0001.jpg", "name"),
        ("2020-01-31 10.00.00.jpg", "name"),
        ("20209999.jpg", "mtime"),
    ],
)
def test_an_untagged_photo_is_dated_by_its_name_or_its_file(tmp_path, name, source):
    *_, facts = read_views(save_photo(tmp_path / name, 1), 64)
    assert facts.taken_source == source
    if source == "name":
        assert facts.taken_at.date() == date(2020, 1, 31)
    else:
        assert facts.taken_at is None


@pytest.mark.parametrize(
    ("cut_at", "cause"), [(0, "empty"), (2, "not a picture"), (-300, "truncated")]
)
def test_a_damaged_photo_is_refused_with_its_cause(tmp_path, cut_at, cause):
    path = save_photo(tmp_path / "a.jpg", 1)
    path.write_bytes(path.read_bytes()[:cut_at])
    with pytest.raises(UnreadableError, match=cause):
        shown(path)


def differing_hash_bits(one, other):
    return (perceptual_hash(one) ^ perceptual_hash(other)).bit_count()


def test_the_perceptual_hash_survives_resizing_only():
    noise = np.random.default_rng(0).integers(0, 256, (12, 12, 3), np.uint8)
    textured = Image.fromarray(noise).resize((240, 240), Image.Resampling.BICUBIC)
    assert differing_hash_bits(textured, textured.resize((100, 100))) <= 4
    assert differing_hash_bits(textured, textured.rotate(90)) > 16
