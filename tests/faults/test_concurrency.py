"""Other processes, and files that change under a scan."""

import os

import pytest
from mishaps import (
    Command,
    from_the_first_upkeep,
    hold_the_same,
    holdings,
    make_library,
    saving_often,
)
from PIL import Image
from samples import picture, save_photo, tiny_checkpoint

import crossview
from crossview.index.ingest import intake
from crossview.index.pipeline import decoders

# Python runs a module of this name when it starts, so it reaches the decoders' processes.
SITECUSTOMIZE = """
import ctypes, time
from PIL import Image
opened = Image.open
def open_or_fail(file, *arguments, **options):
    name = str(getattr(file, "name", file))
    if name.endswith("crash.jpg"):
        ctypes.string_at(0)
    if name.endswith("hang.jpg"):
        time.sleep(600)
    return opened(file, *arguments, **options)
Image.open = open_or_fail
"""


def test_two_writers_at_once(index, tiny_model, tmp_path):
    index.add([media := make_library(tmp_path / "media")])
    indexing = ["index", media, "--model", tiny_model, "--index", tmp_path / "both"]
    outcomes = [
        each.wait()
        for each in [Command(tmp_path / f"{number}.log", *indexing) for number in range(2)]
    ]
    assert sorted(code for code, _ in outcomes) == [0, 1]
    assert "Another crossview is writing" in max(outcomes)[1]
    assert hold_the_same(holdings(tmp_path / "both"), holdings(index.folder))


def test_readers_get_answers_throughout(index, tmp_path):
    media = make_library(tmp_path / "media")
    index.add([media / "trip"])
    reader, other, answers = (
        crossview.Index(),
        tiny_checkpoint(tmp_path / "other", "siglip", seed=1),
        0,
    )
    for prelude, *arguments in [
        (from_the_first_upkeep, "index", media),
        (saving_often, "use", other),
        (None, "forget", media / "private"),
    ]:
        writer = Command(tmp_path / "log", *arguments, prelude=prelude)
        while writer.process.is_alive():
            hits = reader.search("a red square", 100, under=media / "trip")
            assert (len(hits), all(reader.thumbnails(hits)), reader.facts(hits[0]).kind) == (
                40,
                True,
                "photo",
            )
            assert reader.status().photos >= 40
            answers += 1
        assert writer.wait()[0] == 0
    assert answers >= 3


def rotate_in_place(path):
    """As a photo manager does: one byte of the orientation tag, and the modification time put back."""
    before, data = path.stat(), bytearray(path.read_bytes())
    data[data.index(b"\x01\x12\x00\x03") + 9] ^= 7  # between 1 and 6
    path.write_bytes(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("change", [rotate_in_place, lambda path: save_photo(path, 77), os.unlink])
@pytest.mark.parametrize("when", ["before it is hashed", "before it is decoded"])
def test_a_file_that_changes_during_a_scan(index, photos, tmp_path, monkeypatch, change, when):
    (exif := Image.Exif())[0x0112] = 1
    picture(9).save(file := photos / "changing.jpg", exif=exif)
    original, identify = file.read_bytes(), intake.sampled_id

    def changing(path):
        if path != file:
            return identify(path)
        early = identify(path)
        change(path)
        return identify(path) if when == "before it is hashed" else early

    with monkeypatch.context() as patch:
        patch.setattr(intake, "sampled_id", changing)
        assert [failure.path for failure in index.add([photos]).failed] == [file]
    for attempt in (
        "as changed",
        "as it was",
    ):  # the first bytes must not have got the vector of the second
        index.add()
        crossview.Index(tmp_path / attempt, index.encoder).add([photos])
        assert hold_the_same(holdings(index.folder), holdings(tmp_path / attempt))
        file.write_bytes(original)


def impatient(begin):
    decoders.PATIENCE_S = 6
    begin()


def test_a_file_that_crashes_or_hangs_its_decoder_costs_only_itself(
    photos, tiny_model, tmp_path, monkeypatch
):
    for seed, name in enumerate(["crash.jpg", "hang.jpg"], 10):
        save_photo(photos / name, seed)
    (tmp_path / "sitecustomize.py").write_text(SITECUSTOMIZE)
    with monkeypatch.context() as patch:
        patch.syspath_prepend(tmp_path)
        code, printed = Command(
            tmp_path / "log", "index", photos, "--model", tiny_model, prelude=impatient
        ).wait()
    assert (code, "4 added" in printed) == (0, True)
    assert "crash.jpg: it crashed its decoder" in printed
    assert "hang.jpg: its decoder made no progress" in printed
    assert crossview.Index().add().encoded == 2
