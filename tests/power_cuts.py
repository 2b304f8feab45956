"""Imitating power cuts, by keeping a record of what was forced to the disk and dropping the rest."""

import os
import stat
from dataclasses import dataclass
from pathlib import Path

from samples import picture, save_photo, save_video

import crossview
from crossview.index.maintenance.health import problems_of


class Disk:
    """Watches `os.fsync` for the files below one folder, which is taken to be on the disk at the start.

    As POSIX has it, forcing a file saves its bytes, and forcing a folder saves the names in it.
    """

    def __init__(self, top, before_each_sync):
        self._top = Path(top)
        self._before_each_sync = before_each_sync
        self._real_fsync = os.fsync
        self._bytes = {}  # by inode
        self._names = {}  # by a folder's inode: each name's inode, and whether it is a folder
        self._held = {}  # open descriptors, so that the system gives no inode to a second file
        for path in (self._top, *self._top.rglob("*")):
            self._save(path)

    def __enter__(self):
        os.fsync = self._fsync
        return self

    def __exit__(self, *_):
        os.fsync = self._real_fsync
        for descriptor in self._held.values():
            os.close(descriptor)

    def after_power_cut(self, random):
        """Return the bytes by path that a cut at this instant might leave, with None for a folder.

        In some cuts nothing else survives. In the others, the system had written some names or bytes unasked.
        """
        luck = random.choice([0, 0.5, 1])
        left = {}

        def visit(inode, relative):
            entries = dict(self._names.get(inode, {}))
            current = self._entries(self._top / relative)
            for name in sorted({*entries, *current}):
                if random.random() < luck:
                    entries[name] = current.get(name)
            for name, entry in entries.items():
                if entry is None:
                    continue
                child, is_folder = entry
                if is_folder:
                    left[relative / name] = None
                    visit(child, relative / name)
                else:
                    left[relative / name] = self._surviving_bytes(child, random)

        visit(self._top.stat().st_ino, Path())
        return left

    def _surviving_bytes(self, inode, random):
        written = os.pread(self._held[inode], os.fstat(self._held[inode]).st_size, 0)
        forced = self._bytes.get(inode, b"")
        if written == forced:
            return forced
        unforced = written[len(forced) :]
        return forced + random.choice([b"", bytes(len(unforced)), unforced[: len(unforced) // 2]])

    def _fsync(self, descriptor):
        path = Path(os.readlink(f"/proc/self/fd/{descriptor}"))
        if path.is_relative_to(self._top):
            self._before_each_sync(self)
            self._save(path)

    def _save(self, path):
        inode = self._hold(path).st_ino
        if path.is_dir():
            self._names[inode] = self._entries(path)
        else:
            self._bytes[inode] = path.read_bytes()

    def _entries(self, folder):
        statuses = {path.name: self._hold(path) for path in folder.glob("*")}
        return {
            name: (status.st_ino, stat.S_ISDIR(status.st_mode)) for name, status in statuses.items()
        }

    def _hold(self, path):
        status = path.stat()
        if status.st_ino not in self._held:
            self._held[status.st_ino] = os.open(path, os.O_RDONLY)
        return status


def write_out(files, folder):
    folder.mkdir()
    for relative, data in files.items():
        if data is None:
            (folder / relative).mkdir()
        else:
            (folder / relative).write_bytes(data)
    return folder


@dataclass
class Cut:
    files: dict
    marks: list  # the texts of those that had been acknowledged
    forgotten: list  # likewise


class Outage:
    """Indexing, marking and forgetting, with a power cut imitated before every write that is forced."""

    def __init__(self, work, model, random):
        self.media = work / "media"
        self.cuts = []
        marks = []
        forgotten = []
        for seed in range(8):
            save_photo(self.media / f"{seed}.jpg", seed)
        save_video(self.media / "film.mp4", [(picture(50 + seed), 2) for seed in range(3)], fps=2)
        (self.media / "film.srt").write_text(
            "1\n00:00:01,000 --> 00:00:02,000\nthe secret recipe\n"
        )
        (work / "disk").mkdir()

        def cut(disk):
            self.cuts.append(Cut(disk.after_power_cut(random), list(marks), list(forgotten)))

        with Disk(work / "disk", cut) as disk:
            index = crossview.Index(work / "disk/index", model)
            index.add([self.media])
            for number, name in enumerate(["0.jpg", "film.mp4"]):
                index.marks.put(
                    index.browse(under=self.media / f"{number + 4}.jpg")[0], f"mark {number}"
                )
                marks.append(f"mark {number}")
                cut(disk)
                index.forget(self.media / name)
                forgotten.append(self.media / name)
                cut(disk)
                save_photo(self.media / f"later-{number}.jpg", 20 + number)
                index.add()
            cut(disk)

    def check(self, cut, folder, model):
        """The index opens, has lost nothing that was acknowledged, and a scan completes it."""
        index = crossview.Index(write_out(cut.files, folder) / "index", model)
        assert {mark.text for mark in index.marks.all()} >= set(cut.marks)
        if index.store.exists():
            hits = index.search("a red square", 100)
            assert all(index.thumbnails(hits))
            assert not {hit.path for hit in hits} & set(cut.forgotten)
        if self.media / "film.mp4" in cut.forgotten:
            assert not any(b"secret recipe" in data for data in cut.files.values() if data)

        index.add([self.media])
        found = {hit.path for hit in index.search("a red square", 100)}
        assert not found & set(cut.forgotten)
        assert found >= set(self.media.glob("[!0]*.jpg"))
        assert problems_of(index.store) == []
