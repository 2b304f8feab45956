"""These helpers imitate power cuts: they record what was forced to the disk, and drop the rest."""

import os
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from samples import picture, save_photo, save_video

import crossview
from crossview.index.maintenance.health import problems_of


class Child(NamedTuple):
    """Tells what a name in a folder stands for."""

    inode: int
    is_folder: bool


class Disk:
    """Watches `os.fsync` below one folder, all of which is taken to be on the disk at the start.

    As POSIX has it, forcing a file saves its bytes, and forcing a folder saves the names in it.
    `before_each_sync` is called with this disk just before either happens.
    """

    def __init__(self, top, before_each_sync):
        self._top = Path(top)
        self._before_each_sync = before_each_sync
        self._real_fsync = os.fsync
        self._forced_bytes = {}  # by a file's inode
        self._forced_children = {}  # by a folder's inode, then by name
        # These stay open, so that the system gives no inode to a second file.
        self._descriptors = {}  # by inode
        for path in (self._top, *self._top.rglob("*")):
            self._save(path)

    def __enter__(self):
        os.fsync = self._fsync
        return self

    def __exit__(self, *_):
        os.fsync = self._real_fsync
        for descriptor in self._descriptors.values():
            os.close(descriptor)

    def after_power_cut(self, random):
        """Return the bytes by path that a cut at this instant might leave, with None for a folder.

        In some cuts only what was forced survives. In the others, the system had written some
        names or bytes unasked.
        """
        luck = random.choice([0, 0.5, 1])
        files = {}

        def visit(inode, relative):
            children = self._surviving_children(inode, relative, luck, random)
            for name, child in children.items():
                if child.is_folder:
                    files[relative / name] = None
                    visit(child.inode, relative / name)
                else:
                    files[relative / name] = self._surviving_bytes(child.inode, random)

        visit(self._top.stat().st_ino, Path())
        return files

    def _surviving_children(self, inode, relative, luck, random):
        """Return a folder's children by name, as a cut leaves them.

        `luck` is the chance that a change to a name reached the disk without being forced.
        """
        children = dict(self._forced_children.get(inode, {}))
        current = self._children_of(self._top / relative)
        for name in sorted({*children, *current}):
            if random.random() < luck:
                children[name] = current.get(name)  # None if it was deleted
        return {name: child for name, child in children.items() if child is not None}

    def _surviving_bytes(self, inode, random):
        """Return what was forced of a file, and then nothing, zeros or half of the rest."""
        descriptor = self._descriptors[inode]
        written = os.pread(descriptor, os.fstat(descriptor).st_size, 0)
        forced = self._forced_bytes.get(inode, b"")
        if written == forced:
            return forced
        unforced = written[len(forced) :]
        zeros = bytes(len(unforced))
        first_half = unforced[: len(unforced) // 2]
        return forced + random.choice([b"", zeros, first_half])

    def _fsync(self, descriptor):
        """Stand in for `os.fsync`."""
        path = Path(os.readlink(f"/proc/self/fd/{descriptor}"))
        if path.is_relative_to(self._top):
            self._before_each_sync(self)
            self._save(path)

    def _save(self, path):
        """Record that the file's bytes, or the folder's names, are now on the disk."""
        inode = self._hold_open(path).st_ino
        if path.is_dir():
            self._forced_children[inode] = self._children_of(path)
        else:
            self._forced_bytes[inode] = path.read_bytes()

    def _children_of(self, folder):
        """Return what the folder holds at this instant, by name."""
        children = {}
        for path in folder.glob("*"):
            status = self._hold_open(path)
            children[path.name] = Child(status.st_ino, stat.S_ISDIR(status.st_mode))
        return children

    def _hold_open(self, path):
        """Keep the file or folder open from now on, and return its status."""
        status = path.stat()
        if status.st_ino not in self._descriptors:
            self._descriptors[status.st_ino] = os.open(path, os.O_RDONLY)
        return status


def write_out(files, folder):
    """Write what `Disk.after_power_cut` returned into a new folder, and return the folder."""
    folder.mkdir()
    for relative, data in files.items():
        if data is None:
            (folder / relative).mkdir()
        else:
            (folder / relative).write_bytes(data)
    return folder


@dataclass
class PowerCut:
    """Holds what one cut left on the disk, and what had been acknowledged to the user by then."""

    files: dict
    marks: list  # their texts
    forgotten: list  # their paths


class Outage:
    """Indexes, marks and forgets, and imitates a power cut before every write that is forced.

    `cuts` then holds a `PowerCut` for each, and for each instant just after an acknowledgement.
    """

    def __init__(self, work, model, random):
        self.media = _make_media(work / "media")
        self.cuts = []
        self._random = random
        self._marks = []
        self._forgotten = []
        (work / "disk").mkdir()

        with Disk(work / "disk", self._cut_power) as disk:
            index = crossview.Index(work / "disk/index", model)
            index.add([self.media])
            for number, name in enumerate(["0.jpg", "film.mp4"]):
                hit = index.browse(under=self.media / f"{number + 4}.jpg")[0]
                index.marks.put(hit, f"mark {number}")
                self._marks.append(f"mark {number}")
                self._cut_power(disk)

                index.forget(self.media / name)
                self._forgotten.append(self.media / name)
                self._cut_power(disk)

                save_photo(self.media / f"later-{number}.jpg", 20 + number)
                index.add()
            self._cut_power(disk)

    def check(self, cut, folder, model):
        """Write out what a cut left, and check the index there.

        It has to open, to have lost nothing that was acknowledged, and to be completed by a scan.
        """
        index = crossview.Index(write_out(cut.files, folder) / "index", model)
        self._check_what_was_acknowledged(index, cut)
        self._check_that_a_scan_completes(index, cut)

    def _cut_power(self, disk):
        """Record what a power cut at this instant might leave."""
        files = disk.after_power_cut(self._random)
        self.cuts.append(PowerCut(files, list(self._marks), list(self._forgotten)))

    def _check_what_was_acknowledged(self, index, cut):
        """Check that the marks are there, and that the forgotten files are not."""
        assert {mark.text for mark in index.marks.all()} >= set(cut.marks)
        if index.store.exists():
            hits = index.search("a red square", 100)
            assert all(index.thumbnails(hits))
            assert {hit.path for hit in hits}.isdisjoint(cut.forgotten)
        if self.media / "film.mp4" in cut.forgotten:
            assert not any(b"secret recipe" in data for data in cut.files.values() if data)

    def _check_that_a_scan_completes(self, index, cut):
        """Check that a scan brings in every other photo, and leaves no problem."""
        index.add([self.media])
        paths = {hit.path for hit in index.search("a red square", 100)}
        never_forgotten = set(self.media.glob("[!0]*.jpg"))
        assert paths.isdisjoint(cut.forgotten)
        assert paths >= never_forgotten
        assert problems_of(index.store) == []


def _make_media(folder):
    """Fill a folder with eight photos and a film with subtitles, and return it."""
    for seed in range(8):
        save_photo(folder / f"{seed}.jpg", seed)
    save_video(folder / "film.mp4", [(picture(50 + seed), 2) for seed in range(3)], fps=2)
    (folder / "film.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\nthe secret recipe\n")
    return folder
