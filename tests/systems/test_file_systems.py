"""How a library fares on the file systems of macOS and Windows, which these tests imitate."""

import ntpath
import os
import unicodedata
from collections import Counter
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import pytest
from imitations import change_status, copy_with_times, drop_inodes, hold_open, ignore_spelling
from samples import names, save_photo

import crossview
from crossview import storage
from crossview.index.marks import marks_file
from crossview.media import stamps, walk

COMPOSED = "Café"
DECOMPOSED = unicodedata.normalize("NFD", COMPOSED)


def test_another_spelling_is_the_same_path(index, tmp_path, monkeypatch):
    disk = tmp_path / "disk"
    save_photo(disk / "Pictures/IMG.jpg", 0)
    save_photo(disk / "Pictures" / DECOMPOSED / "b.jpg", 1)
    save_photo(disk / "Pictures/c.jpg", 2)
    ignore_spelling(monkeypatch, disk)
    index.add([disk / "Pictures"])

    assert index.add([disk / "pictures"]).unchanged == 3
    assert index.add([disk / "PICTURES" / COMPOSED]).unchanged == 1
    assert index.duplicates() == []
    assert names(index.browse(under=disk / "pictures/café")) == ["b.jpg"]
    assert index.forget(disk / "pictures/img.JPG") == 1
    assert index.forget(disk / "Pictures" / COMPOSED) == 1

    # Renaming changes only the case, so the old names still lead to the files.
    (disk / "Pictures/IMG.jpg").rename(disk / "Pictures/img.jpg")
    (disk / "Pictures").rename(disk / "pictures")
    index.add([disk / "pictures"])
    assert [root.path.name for root in index.status().roots] == ["pictures"]
    assert names(index.browse()) == ["c.jpg"]

    (disk / "pictures/c.jpg").rename(disk / "pictures/C.jpg")
    index.add([disk / "pictures/C.jpg"])
    assert index.duplicates() == []


def test_names_that_differ_in_case_stay_apart_where_the_disk_keeps_them_apart(tmp_path):
    (tmp_path / "a.jpg").touch()
    if (tmp_path / "A.JPG").exists():
        pytest.skip("this file system ignores case")
    assert storage.absolute(tmp_path / "A.JPG").name == "A.JPG"
    (tmp_path / "A.JPG").touch()
    assert storage.absolute(tmp_path / "A.JPG").name == "A.JPG"
    assert storage.absolute(tmp_path / "a.jpg").name == "a.jpg"


def test_a_drive_without_inodes_is_walked_whole(index, photos, tmp_path, monkeypatch):
    outside = save_photo(tmp_path / "outside/e.jpg", 4).parent
    (photos / "link").symlink_to(outside)
    (outside / "loop").symlink_to(outside)
    drop_inodes(monkeypatch, tmp_path)
    assert index.add([photos]).added == 5

    # Every folder has the same identity, so one shared file must not make it the absent root.
    other = tmp_path / "other"
    copy_with_times(photos / "a.jpg", other / "a.jpg")
    photos.rename(tmp_path / "away")
    report = index.add([other])
    assert report.removed == 0
    assert report.moved == 0
    assert len(index.status().roots) == 2

    # Nor is a file an absent one because it has its size and time.
    absent = tmp_path / "away/b.JPG"
    lookalike = other / "lookalike.jpg"
    lookalike.write_bytes(bytes(absent.stat().st_size))
    os.utime(lookalike, ns=(0, absent.stat().st_mtime_ns))
    index.forget(lookalike)
    assert "b.JPG" in names(index.browse())


def test_the_top_of_a_windows_drive_is_walked_and_not_its_current_folder(monkeypatch):
    looked_at = []

    def stat(path):
        looked_at.append(path)
        raise FileNotFoundError

    windows = SimpleNamespace(path=ntpath, sep="\\", fspath=os.fspath, stat=stat)
    monkeypatch.setattr(walk, "os", windows)
    list(walk.Walk(PureWindowsPath("E:\\")))
    list(walk.Walk(PureWindowsPath("E:\\"), below="work/a.jpg"))
    assert looked_at == ["E:\\", "E:\\work\\a.jpg"]


def test_forget_erases_a_snapshot_that_cannot_be_deleted(index, photos, monkeypatch):
    index.add([photos])
    server = crossview.Index()
    server.browse()
    snapshot = index.folder / "snapshot"
    open_files = {*snapshot.glob("*.vectors"), *snapshot.glob("*.arrow")}
    hold_open(monkeypatch, open_files)

    index.forget(photos / "a.jpg")
    for file in open_files:
        assert not any(file.read_bytes())
    assert names(server.browse()) == ["b.JPG", "c.png", "d.webp"]

    open_files.clear()
    (photos / "b.JPG").unlink()
    index.add()
    assert len(list(snapshot.glob("*.vectors"))) == 1


def refuse_at_first(monkeypatch, method, file_names):
    """Let a method of `Path` fail twice for each of these files, as it may on Windows."""
    real_method = getattr(Path, method)
    refusals = Counter()

    def refusing(*paths):
        name = Path(paths[-1]).name
        if name in file_names and refusals[name] < 2:
            refusals[name] += 1
            raise PermissionError(13, "Access is denied")
        return real_method(*paths)

    monkeypatch.setattr(Path, method, refusing)
    return refusals


def test_a_reader_and_a_writer_wait_for_each_other(index, photos, monkeypatch):
    contested = {"index.json", index.marks.file.name}
    refused_writes = refuse_at_first(monkeypatch, "replace", contested)
    assert index.add([photos]).added == 4
    index.marks.put(index.browse()[0], "a cat")
    assert refused_writes.keys() == contested

    refused_reads = refuse_at_first(monkeypatch, "read_bytes", contested)
    assert len(index.browse()) == 4
    assert len(crossview.Index().marks.files()) == 1
    assert refused_reads.keys() == contested


def test_a_marks_file_with_hard_links_is_not_open_while_it_is_replaced(tmp_path, monkeypatch):
    file = tmp_path / "marks.jsonl"
    file.touch()
    os.link(file, tmp_path / "other name.jsonl")
    streams = []
    real_open = Path.open
    real_replace = Path.replace

    def open_and_remember(path, *arguments, **options):
        streams.append(real_open(path, *arguments, **options))
        return streams[-1]

    def replace_unless_open(source, target):
        assert all(stream.closed for stream in streams)
        return real_replace(source, target)

    monkeypatch.setattr(Path, "open", open_and_remember)
    monkeypatch.setattr(Path, "replace", replace_unless_open)
    monkeypatch.setattr(marks_file, "sys", SimpleNamespace(platform="win32"))
    with marks_file.editing(file) as marks:
        marks.append("{}")
    assert (tmp_path / "other name.jsonl").read_text() == "{}\n"


def test_a_refusal_that_lasts_is_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "_REPLACE_PATIENCE_S", 0)
    refuse_at_first(monkeypatch, "replace", {"index.json"})
    with pytest.raises(PermissionError):
        storage.write_json(tmp_path / "index.json", {})
    assert list(tmp_path.iterdir()) == []


class WindowsKernel:
    """Answers the three calls that tell a file's ChangeTime, which the test sets by its name."""

    def __init__(self):
        self.ticks = Counter()
        self.open_files = {}

    def CreateFileW(self, path, *_):
        handle = id(path)
        self.open_files[handle] = path
        return handle

    def GetFileInformationByHandleEx(self, handle, kind, info, size):
        assert size == 40
        name = Path(self.open_files[handle.value]).name
        info.contents.ChangeTime = 133_000_000_000_000_000 + self.ticks[name]

    def CloseHandle(self, handle):
        del self.open_files[handle.value]


def test_an_edit_is_seen_where_ctime_is_the_time_of_creation(index, tmp_path, monkeypatch):
    photo = save_photo(tmp_path / "photos/a.bmp", 0)
    kernel = WindowsKernel()
    monkeypatch.setattr(stamps, "_IS_WINDOWS", True)
    monkeypatch.setattr(stamps, "_windows_kernel", lambda: kernel)
    change_status(monkeypatch, lambda path, _: {"st_ctime_ns": 1} if path == photo else {})
    index.add([photo.parent])

    modified_ns = photo.stat().st_mtime_ns
    save_photo(photo, 1)
    os.utime(photo, ns=(0, modified_ns))
    kernel.ticks["a.bmp"] += 1
    assert index.add().encoded == 1
    assert kernel.open_files == {}
