"""An index stays right beside other processes, and when files change under a scan."""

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
from PIL import ExifTags, Image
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
    media = make_library(tmp_path / "media")
    index.add([media])
    indexing = ["index", media, "--model", tiny_model, "--index", tmp_path / "both"]
    writers = [Command(tmp_path / f"{number}.log", *indexing) for number in range(2)]
    outcomes = [writer.wait() for writer in writers]
    assert sorted(code for code, _ in outcomes) == [0, 1]
    printed_by_code = dict(outcomes)
    assert "Another crossview is writing" in printed_by_code[1]
    assert hold_the_same(holdings(tmp_path / "both"), holdings(index.folder))


def assert_finds_the_whole_trip(reader, trip):
    """Check that the forty photos of the trip are found, with their thumbnails and facts."""
    hits = reader.search("a red square", 100, under=trip)
    assert len(hits) == 40
    assert all(reader.thumbnails(hits))
    assert reader.facts(hits[0]).kind == "photo"
    assert reader.status().photos >= 40


def test_readers_get_answers_throughout(index, tmp_path):
    media = make_library(tmp_path / "media")
    index.add([media / "trip"])
    reader = crossview.Index()
    other_model = tiny_checkpoint(tmp_path / "other", "siglip", seed=1)
    writes = [
        (["index", media], from_the_first_upkeep),
        (["use", other_model], saving_often),
        (["forget", media / "private"], None),
    ]
    answer_count = 0
    for arguments, prelude in writes:
        writer = Command(tmp_path / "log", *arguments, prelude=prelude)
        while writer.process.is_alive():
            assert_finds_the_whole_trip(reader, media / "trip")
            answer_count += 1
        code, printed = writer.wait()
        assert code == 0, printed
    assert answer_count >= 3


def rotate_in_place(path):
    """Turn a photo as a photo manager does: by one byte, with the modification time put back."""
    before = path.stat()
    data = bytearray(path.read_bytes())
    orientation_tag = data.index(b"\x01\x12\x00\x03")
    data[orientation_tag + 9] ^= 7  # its value changes between 1 and 6
    path.write_bytes(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("change", [rotate_in_place, lambda path: save_photo(path, 77), os.unlink])
@pytest.mark.parametrize("when", ["before it is hashed", "before it is decoded"])
def test_a_file_that_changes_during_a_scan(index, photos, tmp_path, monkeypatch, change, when):
    file = photos / "changing.jpg"
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 1
    picture(9).save(file, exif=exif)
    original_bytes = file.read_bytes()
    sampled_id = intake.sampled_id

    def identify_while_it_changes(path):
        id_before = sampled_id(path)
        if path != file:
            return id_before
        change(path)
        if when == "before it is hashed":
            return sampled_id(path)
        return id_before

    with monkeypatch.context() as patch:
        patch.setattr(intake, "sampled_id", identify_while_it_changes)
        report = index.add([photos])
    assert [failure.path for failure in report.failed] == [file]

    # The second round shows that the original bytes have not got the vector of the changed ones.
    for state in ("as changed", "as it was"):
        index.add()
        fresh_folder = tmp_path / state
        crossview.Index(fresh_folder, index.encoder).add([photos])
        assert hold_the_same(holdings(index.folder), holdings(fresh_folder))
        file.write_bytes(original_bytes)


def impatient(begin):
    """Make a scan give up on a silent decoder after six seconds. This is a prelude."""
    decoders.PATIENCE_S = 6
    begin()


def test_a_file_that_crashes_or_hangs_its_decoder_costs_only_itself(
    photos, tiny_model, tmp_path, monkeypatch
):
    save_photo(photos / "crash.jpg", 10)
    save_photo(photos / "hang.jpg", 11)
    (tmp_path / "sitecustomize.py").write_text(SITECUSTOMIZE)
    with monkeypatch.context() as patch:
        patch.syspath_prepend(tmp_path)
        scan = Command(tmp_path / "log", "index", photos, "--model", tiny_model, prelude=impatient)
        code, printed = scan.wait()
    assert code == 0
    assert "4 added" in printed
    assert "crash.jpg: it crashed its decoder" in printed
    assert "hang.jpg: its decoder made no progress" in printed
    assert crossview.Index().add().encoded == 2
