"""Drives that fill up, go away or cannot be written, and a CPU that is too old."""

import errno
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from mishaps import Command, hold_the_same, holdings, make_library, saving_often
from samples import save_photo

import crossview


@pytest.fixture
def disk():
    """A real file system, and a way to change its options."""
    with tempfile.TemporaryDirectory() as folder:
        if (
            not shutil.which("mount")
            or subprocess.run(["mount", "-t", "tmpfs", "test", folder]).returncode
        ):
            pytest.skip("mounting a small file system needs root on Linux")
        yield (
            Path(folder),
            lambda options: subprocess.run(
                ["mount", "-o", f"remount,{options}", folder], check=True
            ),
        )
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture(scope="module")
def media(tmp_path_factory):
    return make_library(tmp_path_factory.mktemp("media"))


@pytest.mark.parametrize("kilobytes", [12, 60, 200])
def test_a_disk_that_fills_up_during_a_scan(disk, media, index, tiny_model, tmp_path, kilobytes):
    folder, remount = disk
    index.add([media])
    remount(f"size={kilobytes}k")
    indexing = ["index", media, "--model", tiny_model, "--index", folder / "index"]
    code, printed = Command(tmp_path / "log", *indexing, prelude=saving_often).wait()
    assert (code, "free some space" in printed) == (1, True), printed
    stopped = crossview.Index(folder / "index")
    assert not stopped.store.exists() or len(stopped.search("a red square", 100)) < 61

    remount("size=100m")
    crossview.Index(folder / "index", tiny_model).add([media])
    assert hold_the_same(holdings(folder / "index"), holdings(index.folder))


def test_a_full_disk_keeps_the_marks_and_puts_off_a_forget(disk, media, tiny_model, run):
    folder, remount = disk
    (index := crossview.Index(folder / "index", tiny_model)).add([media])
    index.marks.put(hit := index.browse()[0], "kept")
    remount(f"size={shutil.disk_usage(folder).used + 4096}")
    assert "free some space" in run("forget", media / "private", "--index", index.folder).err
    with pytest.raises(OSError, match="No space"):
        index.marks.put(hit, "another")
    assert index.search("a red square")

    remount("size=100m")
    index.add()
    assert ([mark.text for mark in index.marks.all()], index.browse(under=media / "private")) == (
        ["kept"],
        [],
    )


@pytest.mark.parametrize("kilobytes", [12, 300])
def test_a_disk_that_fills_up_during_training(disk, world, tmp_path, kilobytes):
    folder, remount = disk
    settings = [
        "--preset=tiny",
        "--set=steps=3",
        "--set=batch_size=8",
        "--set=checkpoint_seconds=0",
    ]
    training = [
        "train",
        "contrastive",
        world / "test/captions.jsonl",
        *settings,
        "--out",
        folder / "model",
    ]
    remount(f"size={kilobytes}k")
    code, printed = Command(tmp_path / "log", *training).wait()
    assert (code, "free some space" in printed) == (1, True), printed
    remount("size=100m")
    assert Command(tmp_path / "log", *training, "--resume").wait()[0] == 0


def test_a_full_cache_is_named(disk, photos, tiny_model, run, monkeypatch):
    monkeypatch.setenv("CROSSVIEW_CACHE", str(disk[0]))
    disk[1]("size=16k")
    outcome = run("classify", photos, "--labels", "red,blue", "--model", tiny_model)
    assert (outcome.code, "free some space" in outcome.err) == (1, True)


def test_a_read_only_index_answers_and_says_why_it_cannot_change(
    disk, photos, tiny_model, tmp_path, run
):
    folder, remount = disk
    crossview.Index(tmp_path / "made", tiny_model).add([photos])
    shutil.copytree(tmp_path / "made", folder / "index", ignore=shutil.ignore_patterns("snapshot*"))
    remount("ro")
    assert len(run("search", "red", "--json", "--index", folder / "index").lines) == 4
    assert run("doctor", "--index", folder / "index").code == 0
    for change in (["index"], ["forget", photos], ["use", tiny_model]):
        outcome = run(*change, "--index", folder / "index")
        assert (outcome.code, "make it writable, or choose another place" in outcome.err) == (
            1,
            True,
        )


def test_a_file_system_without_hard_links_is_named(photos, tiny_model, run, monkeypatch):
    def as_on_exfat(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    with monkeypatch.context() as patch:
        patch.setattr(os, "link", as_on_exfat)
        refused = run("index", photos, "--model", tiny_model)
    assert (refused.code, "choose another place with --index" in refused.err) == (1, True)
    assert run("index", photos, "--model", tiny_model).code == 0


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="AVX2 is of x86")
def test_a_cpu_without_avx2_is_told_what_to_install(
    photos, tiny_model, command, monkeypatch, tmp_path
):
    monkeypatch.setenv("NPY_DISABLE_CPU_FEATURES", "X86_V3 X86_V4 AVX512_ICL AVX512_SPR")
    process = command("index", photos, "--model", tiny_model)
    assert process.communicate()[1].strip().endswith("pip install lancedb-compat.")
    assert (process.returncode, (tmp_path / "index").exists()) == (1, False)


@pytest.mark.parametrize("leaves", ["nothing", "an empty folder", "another drive"])
@pytest.mark.parametrize(
    "returns_as", [shutil.move, shutil.copytree]
)  # a remount may give every file a new inode
def test_a_drive_that_comes_back_under_another_path(
    index, photos, tmp_path, run, leaves, returns_as
):
    index.add([photos])
    index.marks.put(marked := index.browse()[0], "mine")
    photos.rename(tmp_path / "away")
    if leaves != "nothing":
        photos.mkdir()
    if leaves == "another drive":
        save_photo(photos / "a.jpg", 50)
    assert run("index", "--json").lines[0]["offline"] == [str(photos)]
    assert len(run("search", "red", "--json").lines) == 4

    returns_as(tmp_path / "away", tmp_path / "back")
    assert run("index", tmp_path / "back", "--json").lines[0]["encoded"] == 0
    hits = index.search("mine")
    assert [(hit.online, hit.path.is_relative_to(tmp_path / "back")) for hit in hits] == [
        (True, True)
    ] * 4
    assert hits[0].content_id == marked.content_id


@pytest.mark.parametrize("while_walking", [True, False])
def test_a_drive_that_is_unplugged_during_a_scan(index, photos, tmp_path, while_walking):
    index.add([photos])
    save_photo(photos / "new.jpg", 9)

    def unplug(done, total):
        if (while_walking or total) and not (tmp_path / "away").exists():
            photos.rename(tmp_path / "away")
            photos.mkdir()

    assert index.add(watcher=unplug).removed == 0
    assert len(index.browse()) == 4
    (tmp_path / "away").replace(photos)
    assert (index.add().encoded, index.status().photos, index.status().failed) == (1, 5, [])
