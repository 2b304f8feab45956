"""Finding the media files below a folder."""

import itertools
import os
import re
import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

import xxhash

from crossview.media.files import is_audio, media_kind
from crossview.media.metadata.sidecars import SUFFIXES as SIDECAR_SUFFIXES
from crossview.media.packages import is_preview_folder
from crossview.media.placeholders import is_placeholder, name_behind_stub
from crossview.media.stamps import change_time_ns, inode_of, stamps_in
from crossview.media.unread_formats import is_other_media, suffix_of
from crossview.storage import OWN_FOLDER_MARK

# Hidden names, and what NAS boxes and desktops keep their thumbnails, snapshots and trash in.
_PASSED_OVER_PATTERNS = [
    r"\..*",
    r"@eadir",
    r"[#@]recycle",
    r"#snapshot",
    r"@recently-snapshot",
    r"\$recycle\.bin",
    r"recycler",
    r"trash",
    r"network trash folder",
    r"system volume information",
    r"lost\+found",
    r"__macosx",
]
_PASSED_OVER = re.compile("|".join(_PASSED_OVER_PATTERNS), re.IGNORECASE | re.DOTALL)
_BATCH_FILES = 1000


def is_passed_over(name: str) -> bool:
    """Tell whether a file or folder of this name is hidden, or holds what no user wants found."""
    return _PASSED_OVER.fullmatch(name) is not None


class FoundFile(NamedTuple):
    """A media file that a walk has found, and what the file system says of it."""

    relative: str  # the path from the top of the walk, with forward slashes
    size: int
    mtime_ns: int
    ctime_ns: int
    inode: int


class Skip(StrEnum):
    """Why a scan does not read a path that has to do with media. The values are stored."""

    FORMAT = "format"  # audio counts as such a format where speech is not transcribed
    CLOUD_FILE = "cloud file"
    CLOUD_FOLDER = "cloud folder"
    PREVIEWS = "previews"  # a folder of a program's previews or caches


class _Unvisited(NamedTuple):
    """A path that the walk has yet to look at."""

    relative: str
    path: str
    parent_device: int | None  # None for the path at which the walk starts


@dataclass
class Walk:
    """A walk through a folder tree. Iterate over it to get the media files.

    Afterwards, `blocked`, `mounts` and `skipped` tell what it met on the way. All paths but `top`
    are relative to `top`. A cloud's placeholder is yielded like any file, but by then it is in
    `skipped` too.
    """

    top: Path
    is_excluded: Callable[[str], bool] | None = None
    below: str = ""  # walk only this folder or file
    with_audio: bool | Callable[[str], bool] = False  # for all paths, or for each one
    blocked: dict[str, str] = field(default_factory=dict)  # what could not be looked into, and why
    mounts: list[str] = field(default_factory=list)  # folders that are mounted or linked in
    skipped: dict[str, Skip] = field(default_factory=dict)  # it has nothing hidden or excluded
    # A checksum of the sidecars' paths, sizes and times, by which a rescan knows them unchanged.
    sidecars: xxhash.xxh3_128 = field(default_factory=xxhash.xxh3_128)

    def __iter__(self) -> Iterator[FoundFile]:
        return itertools.chain.from_iterable(self.by_folder())

    def finds_media(self) -> bool:
        """Tell whether there is any media file, or a sign of some in a cloud or in a package."""
        return any(self) or any(reason != Skip.FORMAT for reason in self.skipped.values())

    def by_folder(self) -> Iterator[list[FoundFile]]:
        """Yield the files folder by folder. A large folder comes in several batches."""
        # The top keeps its separator, if it has one: on Windows, E: is that drive's current folder.
        start = os.fspath(self.top / self.below)
        stack = [_Unvisited(self.below, start, parent_device=None)]
        seen_folders: set[object] = set()  # links can lead to a folder more than once
        while stack:
            current = stack.pop()
            try:
                status = os.stat(current.path)
                if stat.S_ISREG(status.st_mode):
                    if self._admit_file(os.path.basename(current.path), current.relative):
                        yield [self._found_file(current.relative, current.path, status)]
                elif stat.S_ISDIR(status.st_mode) and self._admit_folder(current, status):
                    identity = _identity_of(current.path, status)
                    if identity not in seen_folders:
                        seen_folders.add(identity)
                        yield from self._visit_folder(current, status.st_dev, stack)
            except OSError as error:
                self._note_blocked(current, error)

    def _visit_folder(
        self, folder: _Unvisited, device: int, stack: list[_Unvisited]
    ) -> Iterator[list[FoundFile]]:
        """Yield a folder's plain files, and put all else that it holds on the stack."""
        is_mounted = folder.parent_device not in (None, device)
        if is_mounted or os.path.islink(folder.path):
            self.mounts.append(folder.relative)
        if os.path.isfile(os.path.join(folder.path, OWN_FOLDER_MARK)):
            return  # crossview wrote this folder

        files = []
        sidecars = []
        for_later = []  # folders, links, and files that fail, whose error `by_folder` will note
        prefix = f"{folder.relative}/" if folder.relative else ""
        with os.scandir(folder.path) as listing:
            for entry in listing:
                name = entry.name
                if name.lower().endswith(SIDECAR_SUFFIXES) and not entry.is_dir():
                    sidecars.append(name)
                    continue
                relative = prefix + name
                if self._is_left_out(name, relative):
                    self._note_if_stub(name, prefix)
                elif not entry.is_file(follow_symlinks=False):
                    if not self._is_link_back(entry):
                        for_later.append(_Unvisited(relative, entry.path, device))
                elif self._admit_file(name, relative):
                    try:
                        files.append(self._found_file(relative, entry.path, os.stat(entry.path)))
                    except OSError:
                        for_later.append(_Unvisited(relative, entry.path, device))
                    if len(files) == _BATCH_FILES:
                        yield files
                        files = []
        self._note_sidecars(folder, sidecars)
        yield files
        stack.extend(sorted(for_later, reverse=True))  # so that they come off it in order

    def _admit_file(self, name: str, relative: str) -> bool:
        """Tell whether a file is wanted. If it is not, but looks like media, note it as skipped."""
        if media_kind(name) is not None:
            return True
        if not is_other_media(suffix_of(name)):
            return False
        if is_audio(name) and self._wants_audio_at(relative):
            return True
        self.skipped[relative] = Skip.FORMAT
        return False

    def _admit_folder(self, folder: _Unvisited, status: os.stat_result) -> bool:
        """Tell whether a folder is to be listed. If it is not, note it as skipped."""
        was_named = folder.parent_device is None
        if not was_named and is_preview_folder(folder.path):
            self.skipped[folder.relative] = Skip.PREVIEWS
            return False
        if is_placeholder(status):
            self.skipped[folder.relative] = Skip.CLOUD_FOLDER
            return False
        return True

    def _found_file(self, relative: str, path: str, status: os.stat_result) -> FoundFile:
        if is_placeholder(status):
            self.skipped[relative] = Skip.CLOUD_FILE
        ctime_ns = change_time_ns(path, status)
        return FoundFile(relative, status.st_size, status.st_mtime_ns, ctime_ns, inode_of(status))

    def _note_sidecars(self, folder: _Unvisited, names: list[str]) -> None:
        if self.is_excluded is not None:
            prefix = f"{folder.relative}/" if folder.relative else ""
            names = [name for name in names if not self.is_excluded(prefix + name)]
        if names:
            self.sidecars.update(os.fsencode("\0".join([folder.relative, *names])))
            self.sidecars.update(stamps_in(folder.path, names))

    def _note_if_stub(self, stub_name: str, prefix: str) -> None:
        name = name_behind_stub(stub_name)
        if name is None:
            return
        relative = prefix + name
        if not self._is_left_out(name, relative) and self._admit_file(name, relative):
            self.skipped[relative] = Skip.CLOUD_FILE

    def _note_blocked(self, failed: _Unvisited, error: OSError) -> None:
        if os.path.islink(failed.path):
            self.blocked[failed.relative] = "the link leads nowhere"
        elif not isinstance(error, FileNotFoundError):
            self.blocked[failed.relative] = error.strerror or str(error)

    def _is_left_out(self, name: str, relative: str) -> bool:
        if _PASSED_OVER.fullmatch(name):
            return True
        return self.is_excluded is not None and self.is_excluded(relative)

    def _wants_audio_at(self, relative: str) -> bool:
        if callable(self.with_audio):
            return self.with_audio(relative)
        return self.with_audio

    def _is_link_back(self, entry: os.DirEntry[str]) -> bool:
        """Tell whether this is a link to a folder within the tree or above it.

        Such a link is not followed: the tree's folders are walked under their real names.
        """
        if not entry.is_symlink() or not os.path.isdir(entry.path):
            return False
        target = Path(os.path.realpath(entry.path))
        return target.is_relative_to(self.top) or self.top.is_relative_to(target)


def _identity_of(folder: str, status: os.stat_result) -> object:
    """Return something that is the same for all paths that lead to this folder, and no others."""
    if inode_of(status):
        return status.st_dev, status.st_ino
    return os.path.realpath(folder)
