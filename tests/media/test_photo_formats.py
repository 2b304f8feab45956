"""Less usual photos: other formats, HDR, a missing end, animations and light drawings."""

import io
import struct

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageDraw, ImageEnhance, PngImagePlugin
from PIL.ExifTags import Base
from samples import difference, picture, save_video
from untidy import hdr_picture, jpeg, save_dng

from crossview.errors import UnreadableError
from crossview.media.companions import without_companions
from crossview.media.files import media_kind, read_views
from crossview.media.hdr import BT2020, HLG, PQ
from crossview.media.misread import was_photo_misread
from crossview.media.photos import browser_type, read_photo

SCENE = picture(1)
MUTED_SCENE = SCENE.point(lambda value: 40 + value * 0.6)  # tone mapping leaves these levels alone


def shown(path):
    return read_photo(path, 64).picture


def exif_with(orientation=1):
    exif = Image.Exif()
    exif.update({Base.Orientation: orientation, Base.Model: "Scanner"})
    return exif


@pytest.mark.parametrize(
    ("name", "saved_as"),
    [("a.insp", "JPEG"), ("a.jps", "JPEG"), ("a.jp2", None), ("a.j2k", None), ("a.TGA", None)]
    + [(name, None) for name in ("a.qoi", "a.ppm", "a.dib")],
)
def test_other_extensions_of_pictures(tmp_path, name, saved_as):
    SCENE.save(tmp_path / name, saved_as)
    view, _ = read_views(tmp_path / name, 64)
    assert media_kind(name) == "photo"
    assert difference(view.picture, SCENE) < 5


@pytest.mark.parametrize("name", ["a.ORI", "a.gpr", "a.arq"])
def test_other_extensions_of_raw_files(tmp_path, name):
    save_dng(tmp_path / name, picture(1, (384, 256)))
    assert media_kind(name) == "photo"
    assert read_photo(tmp_path / name, 64).facts.width == 384


def test_other_extensions_of_videos(tmp_path):
    video = save_video(tmp_path / "a.mp4", [(SCENE, 1)]).rename(tmp_path / "PXL_1.MP")
    still = tmp_path / "PXL_1.MP.jpg"
    SCENE.save(still)
    assert media_kind("GS01.360") == "video"
    assert media_kind(video) == "video"
    assert without_companions([video, still]) == [still]


# JPEG XL


@pytest.fixture
def jxl():
    return pytest.importorskip("pyjpegxl")


def written(path, data):
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "LA"])
@pytest.mark.parametrize("lossless", [False, True])
def test_jpeg_xl(tmp_path, jxl, mode, lossless):
    image = SCENE.convert(mode)
    expected = image.convert("RGB")
    if mode.endswith("A"):
        image.paste(0, (0, 0, 16, 64))
        expected.paste("white", (0, 0, 16, 64))
    path = written(tmp_path / "a.jxl", jxl.encode_from_numpy(np.array(image), lossless=lossless))
    assert difference(shown(path), expected) < 3


def test_jpeg_xl_made_from_a_jpeg_is_turned_once_and_keeps_its_tags(tmp_path, jxl):
    sideways = jpeg(SCENE.rotate(90, expand=True), exif=exif_with(orientation=6))
    view, facts = read_views(written(tmp_path / "a.jxl", jxl.jpeg_to_jxl(sideways)), 64)
    assert difference(view.picture, SCENE) < 5
    assert facts.width == 96
    assert facts.camera == "Scanner"


@pytest.mark.parametrize("lossless", [False, True])
def test_jpeg_xl_with_a_profile_and_sixteen_bits(tmp_path, jxl, lossless):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    blue_first = np.asarray(SCENE, np.uint16)[..., ::-1] * 257
    data = jxl.encode_from_numpy(blue_first, icc=swapped, lossless=lossless)
    assert difference(shown(written(tmp_path / "a.jxl", data)), SCENE) < 3


def test_jpeg_xl_that_is_cut_short_is_refused(tmp_path, jxl):
    data = jxl.encode_from_numpy(np.array(SCENE))
    with pytest.raises(UnreadableError):
        shown(written(tmp_path / "a.jxl", data[: len(data) // 2]))


# Photoshop

PHOTOSHOP_MODES = {"L": 1, "RGB": 3, "CMYK": 4}


def photoshop_document(image, bits=8, version=1, packed=False, extra=(), layers=0, resources=None):
    """Return a PSD, or with version 2 a PSB. `extra` are further channels."""
    values = np.stack([np.asarray(channel) for channel in [*image.split(), *extra]]) / 255
    if image.mode == "CMYK":
        values = 1 - values
    if bits == 32:
        values = (values**2.2).astype(">f4")
    else:
        values = (values * (2**bits - 1)).round().astype(f">u{bits // 8}")
    rows = [row.tobytes() for channel in values for row in channel]
    if packed:
        rows = [packed_bits(row) for row in rows]
        rows = [len(row).to_bytes(2 * version) for row in rows] + rows

    tags = b""
    for number, data in (resources or {}).items():
        tags += struct.pack(">4sHxxI", b"8BIM", number, len(data)) + data + bytes(len(data) % 2)
    layer_list = (2).to_bytes(4 * version) + layers.to_bytes(2, signed=True)
    shape = (len(values), image.height, image.width, bits, PHOTOSHOP_MODES[image.mode])
    header = struct.pack(">4sH6xHIIHH4x", b"8BPS", version, *shape)
    sections = len(tags).to_bytes(4) + tags + len(layer_list).to_bytes(4 * version) + layer_list
    return header + sections + packed.to_bytes(2) + b"".join(rows)


def packed_bits(row):
    runs = [row[start : start + 96] for start in range(0, len(row), 96)]
    return b"".join(bytes([len(run) - 1]) + run for run in runs)


@pytest.mark.parametrize(("mode", "bits"), [("RGB", 8), ("RGB", 16), ("L", 32), ("CMYK", 8)])
@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("packed", [False, True])
def test_photoshop_documents_with_saved_selections(tmp_path, mode, bits, version, packed):
    image = SCENE.convert(mode)
    selections = [Image.new("L", SCENE.size)] * 2
    data = photoshop_document(image, bits, version, packed, selections, layers=1)
    assert difference(shown(written(tmp_path / "a.psd", data)), image.convert("RGB")) < 2


def test_a_transparent_photoshop_document_with_tags(tmp_path):
    alpha = Image.new("L", SCENE.size, 128)
    on_white = Image.composite(SCENE, Image.new("RGB", SCENE.size, "white"), alpha)
    resources = {1058: exif_with().tobytes().removeprefix(b"Exif\0\0")}
    data = photoshop_document(on_white, extra=[alpha], layers=-1, resources=resources)
    view, facts = read_views(written(tmp_path / "a.psd", data), 64)
    assert difference(view.picture, on_white) < 2
    assert facts.camera == "Scanner"


def test_a_photoshop_document_without_its_picture_is_refused(tmp_path):
    only_layers = photoshop_document(SCENE, resources={1057: b"\0\0\0\1\0"})
    with pytest.raises(UnreadableError, match="Maximize Compatibility"):
        shown(written(tmp_path / "a.psd", only_layers))
    with pytest.raises(UnreadableError, match="truncated"):
        shown(written(tmp_path / "b.psd", photoshop_document(SCENE)[:-10]))


# HDR


def save_hdr_photo(path, transfer):
    image = hdr_picture(MUTED_SCENE, transfer)
    code = bytes([BT2020, transfer, 0, 1])
    if path.suffix == ".png":
        chunks = PngImagePlugin.PngInfo()
        chunks.add(b"cICP", code)
        image.save(path, pnginfo=chunks)
    elif path.suffix == ".heic":
        colours = {"color_primaries": BT2020, "transfer_characteristics": transfer}
        image.save(path, quality=100, chroma=444, save_nclx_profile=True, **colours)
    elif path.suffix == ".avif":
        image.save(path, quality=100, subsampling="4:4:4", speed=10)
        hdr_box = struct.pack(">4sHH", b"nclx", BT2020, transfer)
        path.write_bytes(path.read_bytes().replace(b"nclx\0\1\0\x0d", hdr_box))
    else:  # in an ICC profile, which is also how libjxl reports it
        profile = bytes(128) + struct.pack(">I4sII4s4x", 1, b"cicp", 144, 12, b"cicp") + code
        image.save(path, icc_profile=profile)
    return path


@pytest.mark.parametrize("name", ["a.avif", "a.heic", "a.png", "a.tiff"])
@pytest.mark.parametrize("transfer", [PQ, HLG])
def test_hdr_stills_are_tone_mapped(tmp_path, name, transfer):
    path = save_hdr_photo(tmp_path / name, transfer)
    assert difference(shown(path), MUTED_SCENE) < 4
    assert browser_type(path) is None
    assert was_photo_misread(path, 64) == (name != "a.heic")


# JPEG without its end


@pytest.mark.parametrize(
    "options", [{}, {"progressive": True}, {"restart_marker_rows": 1}, {"optimize": True}]
)
def test_a_jpeg_may_lack_its_end_marker_but_no_more(tmp_path, options):
    buffer = io.BytesIO()
    picture(1, (640, 480)).save(buffer, "JPEG", **options)
    whole = buffer.getvalue()
    expected = shown(written(tmp_path / "a.jpg", whole))
    for lost_bytes in (1, 2):
        assert shown(written(tmp_path / "a.jpg", whole[:-lost_bytes])) == expected
    for lost_bytes in (30, 300, len(whole) // 2):
        with pytest.raises(UnreadableError, match="truncated"):
            shown(written(tmp_path / "a.jpg", whole[:-lost_bytes]))


# Animations


def save_animation(path, frames):
    frames[0].save(path, save_all=True, append_images=frames[1:], duration=100, lossless=True)
    return path


def dimmed(brightness):
    return ImageEnhance.Brightness(SCENE).enhance(brightness)


OPENINGS = {
    "black": [dimmed(0)],
    "white": [Image.new("RGB", SCENE.size, "white")],
    "clear": [Image.new("RGBA", SCENE.size)],
    "fade from black": [dimmed(brightness) for brightness in (0, 0.3, 0.6)],
    "fade from dim": [dimmed(brightness) for brightness in (0.2, 0.5, 0.8)],
}


@pytest.mark.parametrize("name", ["a.gif", "a.png", "a.webp"])
@pytest.mark.parametrize("opening", OPENINGS)
def test_an_animation_is_not_shown_by_a_blank_opening(tmp_path, name, opening):
    frames = [frame.convert("RGBA") for frame in [*OPENINGS[opening], SCENE, dimmed(0)]]
    path = save_animation(tmp_path / name, frames)
    assert difference(shown(path), SCENE) < 7
    assert was_photo_misread(path, 64)


@pytest.mark.parametrize("first", [SCENE, dimmed(0.2)])
def test_an_animation_that_opens_on_a_picture_is_shown_by_it(tmp_path, first):
    path = save_animation(tmp_path / "a.png", [first, picture(2), picture(3)])
    assert difference(shown(path), first) == 0
    assert not was_photo_misread(path, 64)


# Light drawings


def drawing(fill, outline=None, emblem=None):
    image = Image.new("RGBA", (96, 64))
    draw = ImageDraw.Draw(image)
    draw.ellipse((20, 10, 70, 54), fill, outline, width=3)
    if emblem:
        draw.rectangle((76, 24, 92, 40), emblem)
    return image


@pytest.mark.parametrize("name", ["a.png", "a.webp", "a.gif", "a.tiff", "palette.png", "grey.png"])
@pytest.mark.parametrize(
    "image", [drawing("white"), drawing("#eeeecc"), drawing("white", emblem="red")]
)
def test_a_light_drawing_is_shown_on_dark(tmp_path, name, image):
    mode = {"palette.png": "P", "grey.png": "LA"}.get(name, "RGBA")
    image.convert(mode).save(tmp_path / name)
    result = shown(tmp_path / name)
    assert max(result.getpixel((0, 0))) < 60
    assert min(result.getpixel((45, 32))) > 190
    assert was_photo_misread(tmp_path / name, 64)


@pytest.mark.parametrize("image", [drawing("black"), drawing("red"), drawing("white", "black")])
def test_a_drawing_that_shows_on_white_stays_there(tmp_path, image):
    image.save(tmp_path / "a.png")
    assert shown(tmp_path / "a.png").getpixel((0, 0)) == (255, 255, 255)
    assert not was_photo_misread(tmp_path / "a.png", 64)
