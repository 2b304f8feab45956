"""Indexing what real collections hold: odd names, wrong extensions, Live Photos, HDR and RAW."""

import csv
import io
import os
import shutil
import unicodedata
from datetime import datetime

import numpy as np
import pytest
from PIL import Image, ImageEnhance
from samples import difference, names, picture, save_photo, save_video, write_rows
from untidy import (
    HLG,
    NOT_UTF8_NAME,
    ODD_NAMES,
    PQ,
    jpeg,
    save_dng,
    save_hdr_video,
    save_song_with_cover,
)

import crossview

LIVE_PHOTO_TAGS = {"com.apple.quicktime.content.identifier": "0D1C2B3A-0000-4000-8000-000000000001"}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "files").mkdir()
    return tmp_path / "files"


def thumbnail_difference(index, path, expected):
    """Return how far the file's thumbnail is from a picture, whose shape it has to have."""
    (hit,) = index.browse(under=path)
    moment = index.get(hit.content_id, 0.5)
    thumbnail = Image.open(io.BytesIO(index.thumbnails([moment])[0]))
    expected_aspect = expected.width / expected.height
    assert thumbnail.width / thumbnail.height == pytest.approx(expected_aspect, rel=0.1)
    return difference(thumbnail.resize((48, 32)), expected.resize((48, 32)))


def first_column(csv_file):
    """Return the first cell of each row below the header."""
    with csv_file.open(encoding="utf-8-sig", newline="") as file:
        _, *rows = csv.reader(file)
    return [row[0] for row in rows]


def test_odd_names_stay_text_in_every_command(folder, tiny_model, tmp_path, run):
    # Each file lies in a folder that is named as oddly as it is.
    files = [save_photo(folder / name[:-4] / name, seed) for seed, name in enumerate(ODD_NAMES)]
    korean_file = files[3]
    file_with_escapes = files[6]
    broken = folder / "\x1b[2Jbroken.jpg"
    broken.touch()
    copy = folder / "copy.jpg"
    shutil.copy(file_with_escapes, copy)

    outcomes = {
        "index": run("index", folder, "--model", tiny_model),
        "search": run("search", "red", "-k", 50, "--export", tmp_path / "hits.csv"),
        "status": run("status"),
        "duplicates": run("duplicates"),
        "classify": run("classify", folder, "--labels", "[bold]a\x1b[0m,[bold]b"),
        "forget": run("forget", file_with_escapes),
        "index again": run("index", file_with_escapes),
        "forget the extra files": run("forget", copy, broken),
    }
    for step, outcome in outcomes.items():
        assert outcome.code == 0, step
        assert "\x1b" not in outcome.out + outcome.err, step
        assert "\x07" not in outcome.out + outcome.err, step
    assert "[bold]" in outcomes["classify"].out

    exported_paths = first_column(tmp_path / "hits.csv")
    assert len(exported_paths) == len(files)
    for exported_path in exported_paths:
        assert exported_path.startswith("/")

    for file in files:
        hits = run("search", "red", "--under", file.parent, "--json").lines
        assert [hit["path"] for hit in hits] == [str(file)]
    hits = run("search", '"할머니"', "--json").lines
    assert hits[0]["path"] == str(korean_file)
    assert run("search", "x' OR content IS NOT NULL; --\\ (?P<").code == 0
    assert run("forget", *files).err == f"Forgot {len(files)} files.\n"


def test_odd_names_and_captions_stay_text_in_reports(folder, taught, tmp_path):
    markup = "<script>alert(1)</script> $\\x$"
    language = "<script>$\\x$"
    files = [save_photo(folder / f"{seed}{ODD_NAMES[seed % 9]}", seed) for seed in range(24)]
    caption_rows = []
    label_rows = []
    for number, file in enumerate(files):
        caption_rows.append({"media": file, "text": f"{markup} {number}", "lang": language})
        label_rows.append({"media": file, "label": f"{markup}{file.name[0]}"})
    # On the disk, the letters of this Korean name are decomposed.
    caption_rows[3]["media"] = unicodedata.normalize("NFC", str(files[3]))
    captions = write_rows(tmp_path / NOT_UTF8_NAME.replace(".jpg", ".jsonl"), caption_rows)
    labels = write_rows(tmp_path / "labels.jsonl", label_rows)

    crossview.evaluate([captions, labels], taught, report=tmp_path / "measured")
    out = tmp_path / "<script>"
    trained = crossview.train("contrastive", captions, out, start=taught, settings={"steps": 2})

    for report in (tmp_path / "measured/evaluation.html", trained.report):
        page = report.read_text()
        assert "&lt;script&gt;" in page
        assert "<script" not in page
        assert "<img src=x" not in page


@pytest.mark.parametrize("name", ["100%41 #1?a=b", 's3:c\'d "사진" [1]*', NOT_UTF8_NAME])
def test_an_index_in_an_odd_place(photos, tiny_model, tmp_path, run, name):
    location = tmp_path / "indexes" / name
    options = ["--in", photos, "--model", tiny_model, "--index", location, "--json"]
    outcome = run("search", "red", *options)
    if name == NOT_UTF8_NAME:
        assert outcome.code == 2
        assert "not valid UTF-8" in outcome.err
    else:
        assert len(outcome.lines) == 4, outcome.err
        assert list(location.parent.iterdir()) == [location], outcome.err
        assert run("forget", photos / "a.jpg", "--index", location).code == 0
        assert run("doctor", "--index", location).code == 0


def test_wrong_extensions_and_cut_files(index, folder, tmp_path):
    mkv = save_video(tmp_path / "v.mkv", [(picture(seed), 2) for seed in range(20)]).read_bytes()
    mp4 = save_video(tmp_path / "v.mp4", [(picture(30), 2)]).read_bytes()
    photo = jpeg(picture(40, (640, 480)))
    png = save_photo(tmp_path / "p.png", 43).read_bytes()
    raw = save_dng(tmp_path / "r.dng", picture(1, (600, 400))).read_bytes()
    readable = {
        "jpeg.png": photo,
        "jpeg.mov": jpeg(picture(41)),
        "jpeg.dng": jpeg(picture(42)),
        "movie.jpg": mp4,
        "png.heic": png,
        "half.mkv": mkv[: len(mkv) // 2],
        "raw.tif": raw,
        "video.dng": mkv,
    }
    empty = {f"empty.{extension}": b"" for extension in ("jpg", "heic", "nef", "mp4")}
    unreadable = {
        **empty,
        "half.jpg": photo[: len(photo) // 2],
        "head.mp4": mp4[:200],
        "page.jpg": b"<html>404</html>",
        "head.dng": raw[:2000],
    }
    for name, data in (readable | unreadable).items():
        (folder / name).write_bytes(data)

    report = index.add([folder])

    causes = {failure.path.name: failure.cause for failure in report.failed}
    assert names(index.browse()) == sorted(readable)
    assert sorted(causes) == sorted(unreadable)
    for name in empty:
        assert causes[name] == "the file is empty"
    assert names(index.browse(kind="video")) == ["half.mkv", "movie.jpg", "video.dng"]
    hits = index.search(like=folder / "movie.jpg", span=(0, 1))
    assert hits[0].path.name == "movie.jpg"


def grey_picture(seed, size):
    return picture(seed, size).convert("L").convert("RGB")


def test_a_photo_of_200_megapixels_and_panoramas(index, folder):
    sizes = {"phone.jpg": (16320, 12240), "panorama.jpg": (40_000, 2_000), "strip.png": (3, 30_000)}
    for seed, (name, size) in enumerate(sizes.items()):
        grey = picture(seed).convert("L")
        grey.resize(size, Image.Resampling.NEAREST).save(folder / name)

    assert not index.add([folder]).failed
    assert {hit.path.name: (hit.width, hit.height) for hit in index.browse()} == sizes
    assert thumbnail_difference(index, folder / "phone.jpg", grey_picture(0, (80, 60))) < 4
    assert thumbnail_difference(index, folder / "panorama.jpg", grey_picture(1, (400, 20))) < 4


@pytest.mark.parametrize("transfer", [PQ, HLG])
def test_hdr_video_looks_as_the_scene_does(index, folder, transfer):
    # The scene is dimmed to stay below the highlights, which are squeezed.
    scene = ImageEnhance.Brightness(picture(3)).enhance(0.8)
    video = save_hdr_video(folder / "hdr.mp4", scene, transfer)
    index.add([video])
    assert thumbnail_difference(index, video, scene) < 4


def test_cover_art_is_not_taken_for_a_video(index, folder):
    save_song_with_cover(folder / "song.mp4")
    (failure,) = index.add([folder]).failed
    assert failure.path.name == "song.mp4"
    assert "sound only" in failure.cause
    assert index.browse() == []


@pytest.mark.parametrize("video_first", [False, True])
def test_a_live_photo_is_one_photo(index, folder, video_first):
    save_video(folder / "IMG_1.MOV", [(picture(1), 3)], tags=LIVE_PHOTO_TAGS)
    save_video(folder / "clip.mov", [(picture(2), 3)])
    save_photo(folder / "clip.jpg", 2)  # a poster frame
    if video_first:
        index.add([folder])
    save_photo(folder / "IMG_1.HEIC", 1)
    expected_encoded = 1 if video_first else 3
    assert index.add([folder]).encoded == expected_encoded
    assert names(index.browse()) == ["IMG_1.HEIC", "clip.jpg", "clip.mov"]
    assert index.add().encoded == 0

    index.forget(folder / "IMG_1.HEIC")
    index.add()
    assert names(index.browse()) == ["clip.jpg", "clip.mov"]

    (folder / "IMG_1.HEIC").unlink()
    (folder / "IMG_1.MOV").rename(folder / "moved.MOV")
    index.add()
    assert names(index.browse()) == ["clip.jpg", "clip.mov"]


def make_empty(file):
    file.write_bytes(b"")


@pytest.mark.parametrize("lose", [os.unlink, make_empty])
def test_a_live_photos_video_stands_in_for_a_lost_still(index, folder, lose):
    save_video(folder / "IMG_1.MOV", [(picture(1), 3)], tags=LIVE_PHOTO_TAGS)
    still = save_photo(folder / "IMG_1.JPG", 1)
    index.add([folder])
    lose(still)
    index.add()
    index.add()
    assert names(index.browse()) == ["IMG_1.MOV"]


@pytest.mark.parametrize("name", ["PXL_1.MP.jpg", "samsung.heic"])
def test_a_motion_photo_is_its_still(index, folder, tmp_path, name):
    movie = save_video(tmp_path / "motion.mp4", [(picture(2), 2)]).read_bytes()
    box_header = (len(movie) + 8).to_bytes(4) + b"mpvd"
    photo = save_photo(folder / name, 1)
    with photo.open("ab") as file:
        file.write(box_header + movie)

    index.add([folder])
    assert index.browse()[0].kind == "photo"
    assert thumbnail_difference(index, photo, picture(1)) < 4


@pytest.mark.parametrize(
    ("orientation", "degrees", "width", "height"),
    [(1, 0, 1200, 800), (6, -90, 800, 1200), (8, 90, 800, 1200)],
)
def test_raw_goes_by_its_preview(index, folder, orientation, degrees, width, height):
    sensor = picture(1, (1200, 800))
    preview = picture(2, (600, 400))
    raw = save_dng(folder / "a.DNG", sensor, preview, orientation)
    index.add([raw])

    upright = picture(2).rotate(degrees, expand=True)
    assert thumbnail_difference(index, raw, upright) < 4
    facts = index.facts(index.browse()[0])
    assert facts.width == width
    assert facts.height == height
    assert facts.camera == "Acme R1"
    assert facts.taken_at == datetime(2021, 3, 4, 5, 6, 7)


@pytest.mark.parametrize("preview", [None, picture(2)])
def test_raw_without_a_usable_preview_is_developed(index, folder, preview):
    sensor_seed = 1
    raw = save_dng(folder / "a.dng", picture(sensor_seed, (1200, 800)), preview)
    index.add([raw])
    differences = [thumbnail_difference(index, raw, picture(seed)) for seed in range(8)]
    assert np.argmin(differences) == sensor_seed
