"""These tests use drives that fill up, go away or cannot be written, and a CPU that is too old."""

import errno
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from mishaps import Command, hold_the_same, holdings, make_library, saving_often
from samples import save_photo

import crossview


@dataclass
class SmallDisk:
    """Stands for a real file system in memory, which is mounted at `folder`."""

    folder: Path

    def remount(self, options):
        """Change the file system's options, such as "size=16k" or "ro"."""
        subprocess.run(["mount", "-o", f"remount,{options}", self.folder], check=True)


def mount_in_memory(folder):
    """Mount an empty file system at this folder, and tell whether that could be done."""
    if not shutil.which("mount"):
        return False
    return subprocess.run(["mount", "-t", "tmpfs", "test", folder]).returncode == 0


@pytest.fixture
def disk():
    """Yield a `SmallDisk`, or skip the test where none can be mounted."""
    with tempfile.TemporaryDirectory() as folder:
        if not mount_in_memory(folder):
            pytest.skip("mounting a small file system needs root on Linux")
        yield SmallDisk(Path(folder))
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture(scope="module")
def media(tmp_path_factory):
    """Return a library of 61 distinct files, which the tests share and do not change."""
    return make_library(tmp_path_factory.mktemp("media"))


@pytest.mark.parametrize("kilobytes", [12, 60, 200])
def test_a_disk_that_fills_up_during_a_scan(disk, media, index, tiny_model, tmp_path, kilobytes):
    folder = disk.folder / "index"
    index.add([media])
    disk.remount(f"size={kilobytes}k")
    indexing = ["index", media, "--model", tiny_model, "--index", folder]
    code, printed = Command(tmp_path / "log", *indexing, prelude=saving_often).wait()
    assert code == 1, printed
    assert "free some space" in printed
    stopped = crossview.Index(folder)
    if stopped.store.exists():
        assert len(stopped.search("a red square", 100)) < 61

    disk.remount("size=100m")
    crossview.Index(folder, tiny_model).add([media])
    assert hold_the_same(holdings(folder), holdings(index.folder))


def test_a_full_disk_keeps_the_marks_and_puts_off_a_forget(disk, media, tiny_model, run):
    index = crossview.Index(disk.folder / "index", tiny_model)
    index.add([media])
    hit = index.browse()[0]
    index.marks.put(hit, "kept")

    used_bytes = shutil.disk_usage(disk.folder).used
    disk.remount(f"size={used_bytes + 4096}")
    assert "free some space" in run("forget", media / "private", "--index", index.folder).err
    with pytest.raises(OSError, match="No space"):
        index.marks.put(hit, "another")
    assert index.search("a red square")

    disk.remount("size=100m")
    index.add()
    assert [mark.text for mark in index.marks.all()] == ["kept"]
    assert index.browse(under=media / "private") == []


@pytest.mark.parametrize("kilobytes", [12, 300])
def test_a_disk_that_fills_up_during_training(disk, world, tmp_path, kilobytes):
    training = ["train", "contrastive", world / "test/captions.jsonl", "--preset=tiny"]
    training += ["--set=steps=3", "--set=batch_size=8", "--set=checkpoint_seconds=0"]
    training += ["--out", disk.folder / "model"]
    disk.remount(f"size={kilobytes}k")
    code, printed = Command(tmp_path / "log", *training).wait()
    assert code == 1, printed
    assert "free some space" in printed

    disk.remount("size=100m")
    code, printed = Command(tmp_path / "log", *training, "--resume").wait()
    assert code == 0, printed


def test_a_full_cache_is_named(disk, photos, tiny_model, run, monkeypatch):
    monkeypatch.setenv("CROSSVIEW_CACHE", str(disk.folder))
    disk.remount("size=16k")
    outcome = run("classify", photos, "--labels", "red,blue", "--model", tiny_model)
    assert outcome.code == 1
    assert "free some space" in outcome.err


def test_a_read_only_index_answers_and_says_why_it_cannot_change(
    disk, photos, tiny_model, tmp_path, run
):
    folder = disk.folder / "index"
    crossview.Index(tmp_path / "made", tiny_model).add([photos])
    shutil.copytree(tmp_path / "made", folder, ignore=shutil.ignore_patterns("snapshot*"))
    disk.remount("ro")
    assert len(run("search", "red", "--json", "--index", folder).lines) == 4
    assert run("doctor", "--index", folder).code == 0
    for change in (["index"], ["forget", photos], ["use", tiny_model]):
        outcome = run(*change, "--index", folder)
        assert outcome.code == 1
        assert "make it writable, or choose another place" in outcome.err


def test_a_file_system_without_hard_links_is_named(photos, tiny_model, run, monkeypatch):
    def as_on_exfat(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    with monkeypatch.context() as patch:
        patch.setattr(os, "link", as_on_exfat)
        refused = run("index", photos, "--model", tiny_model)
    assert refused.code == 1
    assert "choose another place with --index" in refused.err
    assert run("index", photos, "--model", tiny_model).code == 0


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="AVX2 is of x86")
def test_a_cpu_without_avx2_is_told_what_to_install(
    photos, tiny_model, command, monkeypatch, tmp_path
):
    monkeypatch.setenv("NPY_DISABLE_CPU_FEATURES", "X86_V3 X86_V4 AVX512_ICL AVX512_SPR")
    process = command("index", photos, "--model", tiny_model)
    _, errors = process.communicate()
    assert errors.strip().endswith("pip install lancedb-compat.")
    assert process.returncode == 1
    assert not (tmp_path / "index").exists()


@pytest.mark.parametrize("leaves", ["nothing", "an empty folder", "another drive"])
@pytest.mark.parametrize("returns_as", [shutil.move, shutil.copytree])
def test_a_drive_that_comes_back_under_another_path(
    index, photos, tmp_path, run, leaves, returns_as
):
    """The copy stands for a remount that gives every file a new inode."""
    index.add([photos])
    marked = index.browse()[0]
    index.marks.put(marked, "mine")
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
    assert len(hits) == 4
    for hit in hits:
        assert hit.online
        assert hit.path.is_relative_to(tmp_path / "back")
    assert hits[0].content_id == marked.content_id


@pytest.mark.parametrize("while_walking", [True, False])
def test_a_drive_that_is_unplugged_during_a_scan(index, photos, tmp_path, while_walking):
    index.add([photos])
    save_photo(photos / "new.jpg", 9)

    def unplug(done, total):
        is_due = while_walking or total  # there is no total until the walk has ended
        if is_due and not (tmp_path / "away").exists():
            photos.rename(tmp_path / "away")
            photos.mkdir()

    assert index.add(watcher=unplug).removed == 0
    assert len(index.browse()) == 4
    (tmp_path / "away").replace(photos)
    assert index.add().encoded == 1
    assert index.status().photos == 5
    assert index.status().failed == []
