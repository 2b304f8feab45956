from datetime import datetime

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps
from PIL.ExifTags import GPS, IFD, Base
from samples import difference, picture, save_photo

from crossview.errors import UnreadableError
from crossview.media import photos
from crossview.media.files import read_views
from crossview.media.photos import read_photo
from crossview.media.previews import perceptual_hash


def shown(path):
    return read_photo(path, 64).picture


@pytest.mark.parametrize("extension", ["jpg", "png", "webp", "heic", "avif", "tiff", "gif", "bmp"])
def test_every_format_gives_the_picture(tmp_path, extension):
    assert difference(shown(save_photo(tmp_path / f"a.{extension}", 1)), picture(1)) < 7


@pytest.mark.parametrize("extension", ["jpg", "png", "webp", "tiff", "heic", "avif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_comes_out_upright(tmp_path, extension, orientation):
    undone = picture(1)
    undone.getexif()[Base.Orientation] = {6: 8, 8: 6}.get(orientation, orientation)
    stored = Image.fromarray(np.asarray(ImageOps.exif_transpose(undone)))
    exif = Image.Exif()
    exif[Base.Orientation] = orientation
    stored.save(
        tmp_path / f"a.{extension}", exif=exif.tobytes(), quality=95
    ) if extension != "tiff" else stored.save(tmp_path / "a.tiff", exif=exif)

    photo = read_photo(tmp_path / f"a.{extension}", 64)
    assert difference(photo.picture, picture(1)) < 4
    assert (photo.facts.width, photo.facts.height) == (96, 64)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_transparency_shows_white(tmp_path, mode):
    Image.new(mode, (8, 8)).save(tmp_path / "a.png", **({"transparency": 0} if mode == "P" else {}))
    assert np.asarray(shown(tmp_path / "a.png")).min() == 255


def test_sixteen_bit_grey_is_scaled_and_cmyk_is_converted(tmp_path):
    Image.fromarray(np.full((8, 8), 128 * 257, np.uint16)).save(tmp_path / "deep.png")
    picture(1).convert("CMYK").save(tmp_path / "print.jpg", quality=95)
    assert shown(tmp_path / "deep.png").getpixel((0, 0)) == (128, 128, 128)
    assert difference(shown(tmp_path / "print.jpg"), picture(1)) < 3


def test_a_colour_profile_is_applied(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    Image.new("RGB", (8, 8), "red").save(tmp_path / "a.png", icc_profile=swapped)
    assert shown(tmp_path / "a.png").getpixel((0, 0)) == pytest.approx((0, 0, 255), abs=3)


def test_a_large_photo_is_decoded_small_but_keeps_its_size(tmp_path):
    picture(1, (2048, 1024)).save(tmp_path / "a.jpg")
    photo = read_photo(tmp_path / "a.jpg", 100)
    assert (photo.picture.size, photo.facts.width) == ((256, 128), 2048)


def in_mode(image, mode):
    """With its left edge transparent, if the mode can show that."""
    if mode == "I;16":
        return Image.fromarray(np.asarray(image.convert("L"), np.uint16) * 257)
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
def test_a_huge_picture_looks_as_a_small_one_does(
    tmp_path, monkeypatch, name, mode, options, orientation
):
    exif = Image.Exif()
    exif.update({Base.Orientation: orientation, Base.Model: "Scanner"})
    in_mode(picture(1, (384, 256)), mode).save(tmp_path / name, exif=exif, **options)
    expected = read_photo(tmp_path / name, 64)
    monkeypatch.setattr(photos, "_HUGE_PIXELS", 50_000)
    photo = read_photo(tmp_path / name, 64)
    assert photo.facts == expected.facts
    assert photo.picture.size == expected.picture.size
    assert difference(photo.picture, expected.picture) < 2


def test_a_huge_picture_that_is_cut_short_is_refused(tmp_path, monkeypatch):
    path = save_photo(tmp_path / "a.png", 1)
    path.write_bytes(path.read_bytes()[:-2000])
    monkeypatch.setattr(photos, "_HUGE_PIXELS", 5000)
    with pytest.raises(UnreadableError, match="cut short"):
        shown(path)


def test_converting_in_bands_changes_no_pixel(tmp_path):
    image = picture(1, (2501, 2003)).convert("P")
    image.save(tmp_path / "a.png", compress_level=1)
    assert (
        read_photo(tmp_path / "a.png", 300).picture.tobytes()
        == image.convert("RGB").reduce(6).tobytes()
    )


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
    xmp = "<dc:subject><rdf:Bag><rdf:li>바다</rdf:li><rdf:li>R&amp;B</rdf:li></rdf:Bag></dc:subject>".encode()
    facts = read_photo(save_photo(tmp_path / "a.jpg", 1, exif=exif, xmp=xmp), 64).facts
    assert (facts.taken_at, facts.utc_offset_s, facts.taken_source) == (
        datetime(2021, 3, 4, 5, 6, 7),
        9 * 3600,
        "exif",
    )
    assert (facts.latitude, facts.longitude, facts.camera) == (-33.5, 70.25, "NIKON D90")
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
    assert (facts.taken_at.date() == datetime(2020, 1, 31).date()) == (source == "name")


@pytest.mark.parametrize(
    ("keep", "cause"), [(0, "empty"), (2, "not a picture"), (-300, "truncated")]
)
def test_a_damaged_photo_is_refused_with_its_cause(tmp_path, keep, cause):
    path = save_photo(tmp_path / "a.jpg", 1)
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(UnreadableError, match=cause):
        shown(path)


def test_the_perceptual_hash_survives_resizing_only():
    textured = Image.fromarray(
        np.random.default_rng(0).integers(0, 256, (12, 12, 3), np.uint8)
    ).resize((240, 240), 3)
    original = perceptual_hash(textured)
    assert (original ^ perceptual_hash(textured.resize((100, 100)))).bit_count() <= 4
    assert (original ^ perceptual_hash(textured.rotate(90))).bit_count() > 16
