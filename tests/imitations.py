"""Imitations of other systems' file systems, made by patching `os` in this process."""

import builtins
import io
import os
import shutil
import unicodedata
from pathlib import Path

MACOS_DATALESS = {"st_flags": 0x40000000}
WINDOWS_RECALL_ON_ACCESS = {"st_file_attributes": 0x400000}


class _Status:
    """A result of `os.stat` with some fields changed or added."""

    def __init__(self, status, fields):
        self._status = status
        vars(self).update(fields)

    def __getattr__(self, name):
        return getattr(self._status, name)


def change_status(monkeypatch, fields_at):
    """Let `os.stat` give the fields that `fields_at(path, status)` returns, and not its own."""
    real_stat = os.stat

    def stat(path, **options):
        status = real_stat(path, **options)
        if not isinstance(path, str | Path):
            return status
        fields = fields_at(Path(path), status)
        return _Status(status, fields) if fields else status

    monkeypatch.setattr(os, "stat", stat)


def drop_inodes(monkeypatch, folder):
    """Give everything below a folder the inode 0, as WebDAV and SSHFS do on Windows."""

    def fields_at(path, _):
        return {"st_ino": 0} if path.is_relative_to(folder) else {}

    change_status(monkeypatch, fields_at)


def ignore_spelling(monkeypatch, folder):
    """Let names below a folder be looked up whatever their case and accents, as on macOS."""
    real_listdir = os.listdir

    def folded(name):
        return unicodedata.normalize("NFD", name).casefold()

    def on_disk(path):
        if not isinstance(path, str | Path) or not Path(path).is_relative_to(folder):
            return path
        spelled = folder
        for name in Path(path).relative_to(folder).parts:
            alike = [other for other in real_listdir(spelled) if folded(other) == folded(name)]
            spelled /= alike[0] if alike else name
        return str(spelled)

    def lenient(function):
        return lambda path, *others, **options: function(on_disk(path), *others, **options)

    for name in ["stat", "lstat", "statvfs", "scandir", "listdir"]:
        if hasattr(os, name):
            monkeypatch.setattr(os, name, lenient(getattr(os, name)))
    monkeypatch.setattr(io, "open", lenient(io.open))


class Cloud:
    """Makes placeholders of files and folders, and lists those that are then opened anyway."""

    def __init__(self, monkeypatch, flags=MACOS_DATALESS):
        self.evicted = set()
        self.downloads = []

        def fields_at(path, status):
            if path not in self.evicted:
                return {}
            return {**flags, "st_ctime_ns": status.st_ctime_ns + 1}

        change_status(monkeypatch, fields_at)
        for module, name in [(io, "open"), (builtins, "open"), (os, "scandir"), (os, "listdir")]:
            monkeypatch.setattr(module, name, self._watched(getattr(module, name)))

    def evict(self, *paths):
        self.evicted.update(paths)

    def _watched(self, function):
        def watched(path, *others, **options):
            if isinstance(path, str | Path):
                at_or_above = [Path(path), *Path(path).parents]
                if not self.evicted.isdisjoint(at_or_above):
                    self.downloads.append(Path(path))
            return function(path, *others, **options)

        return watched


def hold_open(monkeypatch, files):
    """Refuse to delete the files in this set, as Windows does while a program has them open."""
    real_unlink = os.unlink

    def unlink(path, **options):
        if any(file.name == os.path.basename(path) for file in files):
            raise PermissionError(13, "The file is being used by another process")
        real_unlink(path, **options)

    monkeypatch.setattr(os, "unlink", unlink)


def copy_with_times(source, target):
    """Copy a file with its modification time, making the folder that it needs."""
    target.parent.mkdir(parents=True, exist_ok=True)
    return shutil.copy2(source, target)
