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
from untidy import ODD_NAMES, jpeg, save_dng, save_hdr_video, save_song_with_cover

import crossview

LIVE = {"com.apple.quicktime.content.identifier": "0D1C2B3A-0000-4000-8000-000000000001"}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "files").mkdir()
    return tmp_path / "files"


def seen(index, name, like):
    """How far the thumbnail of that file is from a picture."""
    (hit,) = index.browse(under=name)
    thumbnail = Image.open(io.BytesIO(index.thumbnails([index.get(hit.content_id, 0.5)])[0]))
    assert thumbnail.width / thumbnail.height == pytest.approx(like.width / like.height, rel=0.1)
    return difference(thumbnail.resize((48, 32)), like.resize((48, 32)))


def test_odd_names_stay_text_in_every_command(folder, tiny_model, tmp_path, run):
    files = [save_photo(folder / name[:-4] / name, seed) for seed, name in enumerate(ODD_NAMES)]
    (broken := folder / "\x1b[2Jbroken.jpg").touch()
    shutil.copy(files[6], copy := folder / "copy.jpg")
    printed = [
        run("index", folder, "--model", tiny_model),
        run("search", "red", "-k", 50, "--export", tmp_path / "hits.csv"),
        run("status"),
        run("duplicates"),
        run("classify", folder, "--labels", "[bold]a\x1b[0m,[bold]b"),
        run("forget", files[6]),
        run("index", files[6]),
        run("forget", copy, broken),
    ]
    assert [outcome.code for outcome in printed] == [0] * len(printed)
    assert not any(set("\x1b\x07") & set(outcome.out + outcome.err) for outcome in printed)
    assert "[bold]" in printed[4].out

    with (tmp_path / "hits.csv").open(encoding="utf-8-sig", newline="") as file:
        cells = [row[0] for row in csv.reader(file)][1:]
    assert (len(cells), {cell[0] for cell in cells}) == (len(files), {"/"})
    for file in files:
        assert [
            line["path"] for line in run("search", "red", "--under", file.parent, "--json").lines
        ] == [str(file)]
    assert run("search", '"할머니"', "--json").lines[0]["path"] == str(files[3])
    assert run("search", "x' OR content IS NOT NULL; --\\ (?P<").code == 0
    assert run("forget", *files).err == f"Forgot {len(files)} files.\n"


def test_odd_names_and_captions_stay_text_in_reports(folder, taught, tmp_path):
    markup = "<script>alert(1)</script> $\\x$"
    files = [save_photo(folder / f"{seed}{ODD_NAMES[seed % 9]}", seed) for seed in range(24)]
    rows = [
        {"media": f, "text": f"{markup} {n}", "lang": markup[:8] + "$\\x$"}
        for n, f in enumerate(files)
    ]
    rows[3]["media"] = unicodedata.normalize("NFC", str(files[3]))
    manifest = write_rows(tmp_path / ODD_NAMES[4].replace(".jpg", ".jsonl"), rows)
    labels = write_rows(
        tmp_path / "labels.jsonl", [{"media": f, "label": f"{markup}{f.name[0]}"} for f in files]
    )
    crossview.evaluate([manifest, labels], taught, report=tmp_path / "measured")
    out = tmp_path / "<script>"
    trained = crossview.train("contrastive", manifest, out, start=taught, settings={"steps": 2})
    for report in (tmp_path / "measured/evaluation.html", trained.report):
        assert "&lt;script&gt;" in report.read_text()
        assert "<script" not in report.read_text()
        assert "<img src=x" not in report.read_text()


@pytest.mark.parametrize("name", ["100%41 #1?a=b", 's3:c\'d "사진" [1]*', ODD_NAMES[4]])
def test_an_index_in_an_odd_place(photos, tiny_model, tmp_path, run, name):
    place = tmp_path / "indexes" / name
    outcome = run(
        "search", "red", "--in", photos, "--model", tiny_model, "--index", place, "--json"
    )
    if name == ODD_NAMES[4]:
        assert (outcome.code, "not valid UTF-8" in outcome.err) == (2, True)
    else:
        assert (len(outcome.lines), list(place.parent.iterdir())) == (4, [place]), outcome.err
        assert (
            run("forget", photos / "a.jpg", "--index", place).code
            == run("doctor", "--index", place).code
            == 0
        )


def test_wrong_extensions_and_cut_files(index, folder, tmp_path):
    video = save_video(tmp_path / "v.mkv", [(picture(seed), 2) for seed in range(20)]).read_bytes()
    movie = save_video(tmp_path / "v.mp4", [(picture(30), 2)]).read_bytes()
    photo = jpeg(picture(40, (640, 480)))
    read = {
        "jpeg.png": photo,
        "jpeg.mov": jpeg(picture(41)),
        "jpeg.dng": jpeg(picture(42)),
        "movie.jpg": movie,
    }
    read |= {
        "png.heic": save_photo(tmp_path / "p.png", 43).read_bytes(),
        "half.mkv": video[: len(video) // 2],
    }
    raw = save_dng(tmp_path / "r.dng", picture(1, (600, 400))).read_bytes()
    read |= {"raw.tif": raw, "video.dng": video}
    refused = {f"empty.{kind}": b"" for kind in ("jpg", "heic", "nef", "mp4")}
    refused |= {
        "half.jpg": photo[: len(photo) // 2],
        "head.mp4": movie[:200],
        "page.jpg": b"<html>404</html>",
    }
    refused |= {"head.dng": raw[:2000]}
    for name, data in (read | refused).items():
        (folder / name).write_bytes(data)
    causes = {failure.path.name: failure.cause for failure in index.add([folder]).failed}
    assert (names(index.browse()), sorted(causes)) == (sorted(read), sorted(refused))
    assert {cause for name, cause in causes.items() if name.startswith("empty")} == {
        "the file is empty"
    }
    assert {hit.path.name for hit in index.browse(kind="video")} == {
        "movie.jpg",
        "half.mkv",
        "video.dng",
    }
    assert index.search(like=folder / "movie.jpg", span=(0, 1))[0].path.name == "movie.jpg"


def test_a_photo_of_200_megapixels_and_panoramas(index, folder):
    sizes = {"phone.jpg": (16320, 12240), "panorama.jpg": (40_000, 2_000), "strip.png": (3, 30_000)}
    for seed, (name, size) in enumerate(sizes.items()):
        picture(seed).convert("L").resize(size, Image.Resampling.NEAREST).save(folder / name)
    assert not index.add([folder]).failed
    assert {hit.path.name: (hit.width, hit.height) for hit in index.browse()} == sizes
    assert seen(index, folder / "phone.jpg", picture(0, (80, 60)).convert("L").convert("RGB")) < 4
    assert (
        seen(index, folder / "panorama.jpg", picture(1, (400, 20)).convert("L").convert("RGB")) < 4
    )


@pytest.mark.parametrize("transfer", [16, 18])
def test_hdr_video_looks_as_the_scene_does(index, folder, transfer):
    scene = ImageEnhance.Brightness(picture(3)).enhance(
        0.8
    )  # below the highlights, which are squeezed
    index.add([video := save_hdr_video(folder / "hdr.mp4", scene, transfer)])
    assert seen(index, video, scene) < 4


def test_cover_art_is_not_taken_for_a_video(index, folder):
    ((path, cause),) = index.add([save_song_with_cover(folder / "song.mp4").parent]).failed
    assert (path.name, "sound only" in cause, index.browse()) == ("song.mp4", True, [])


@pytest.mark.parametrize("video_first", [False, True])
def test_a_live_photo_is_one_photo(index, folder, video_first):
    save_video(folder / "IMG_1.MOV", [(picture(1), 3)], tags=LIVE)
    save_video(folder / "clip.mov", [(picture(2), 3)])
    save_photo(folder / "clip.jpg", 2)  # a poster frame
    if video_first:
        index.add([folder])
    save_photo(folder / "IMG_1.HEIC", 1)
    assert index.add([folder]).encoded == (1 if video_first else 3)
    assert (names(index.browse()), index.add().encoded) == (
        ["IMG_1.HEIC", "clip.jpg", "clip.mov"],
        0,
    )

    index.forget(folder / "IMG_1.HEIC")
    index.add()
    assert names(index.browse()) == ["clip.jpg", "clip.mov"]
    (folder / "IMG_1.HEIC").unlink()
    (folder / "IMG_1.MOV").rename(folder / "moved.MOV")
    index.add()
    assert names(index.browse()) == ["clip.jpg", "clip.mov"]


@pytest.mark.parametrize("lose", [os.unlink, lambda still: still.write_bytes(b"")])
def test_a_live_photos_video_stands_in_for_a_lost_still(index, folder, lose):
    save_video(folder / "IMG_1.MOV", [(picture(1), 3)], tags=LIVE)
    index.add([save_photo(folder / "IMG_1.JPG", 1).parent])
    lose(folder / "IMG_1.JPG")
    index.add()
    index.add()
    assert names(index.browse()) == ["IMG_1.MOV"]


@pytest.mark.parametrize("name", ["PXL_1.MP.jpg", "samsung.heic"])
def test_a_motion_photo_is_its_still(index, folder, tmp_path, name):
    movie = save_video(tmp_path / "motion.mp4", [(picture(2), 2)]).read_bytes()
    with save_photo(folder / name, 1).open("ab") as file:
        file.write((len(movie) + 8).to_bytes(4) + b"mpvd" + movie)
    index.add([folder])
    assert (index.browse()[0].kind, seen(index, folder / name, picture(1)) < 4) == ("photo", True)


@pytest.mark.parametrize(("orientation", "turn"), [(1, 0), (6, -90), (8, 90)])
def test_raw_goes_by_its_preview(index, folder, orientation, turn):
    index.add(
        [save_dng(folder / "a.DNG", picture(1, (1200, 800)), picture(2, (600, 400)), orientation)]
    )
    facts, upright = index.facts(index.browse()[0]), picture(2).rotate(turn, expand=True)
    assert seen(index, folder / "a.DNG", upright) < 4
    assert (facts.width, facts.height) == ((800, 1200) if turn else (1200, 800))
    assert (facts.camera, facts.taken_at) == ("Acme R1", datetime(2021, 3, 4, 5, 6, 7))


@pytest.mark.parametrize("preview", [None, picture(2)])
def test_raw_without_a_usable_preview_is_developed(index, folder, preview):
    index.add([file := save_dng(folder / "a.dng", picture(1, (1200, 800)), preview)])
    assert np.argmin([seen(index, file, picture(seed)) for seed in range(8)]) == 1
