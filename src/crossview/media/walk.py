"""Finding the media files below a folder."""

import itertools
import os
import re
import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from crossview.media.files import is_audio, media_kind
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


def _found_file(relative: str, status: os.stat_result) -> FoundFile:
    inode = status.st_ino % 2**63  # so that it fits a signed 64-bit column
    return FoundFile(relative, status.st_size, status.st_mtime_ns, status.st_ctime_ns, inode)


class _Unvisited(NamedTuple):
    """A path that the walk has yet to look at."""

    relative: str
    path: str
    parent_device: int | None  # None for the path at which the walk starts


@dataclass
class Walk:
    """A walk through a folder tree. Iterate over it to get the media files.

    Afterwards, `blocked` and `mounts` tell what it met on the way. All paths but `top` are relative
    to `top`.
    """

    top: Path
    is_excluded: Callable[[str], bool] | None = None
    below: str = ""  # walk only this folder or file
    with_audio: bool = False
    blocked: dict[str, str] = field(default_factory=dict)  # what could not be looked into, and why
    mounts: list[str] = field(default_factory=list)  # folders that are mounted or linked in

    def __iter__(self) -> Iterator[FoundFile]:
        return itertools.chain.from_iterable(self.by_folder())

    def by_folder(self) -> Iterator[list[FoundFile]]:
        """Yield the files folder by folder. A large folder comes in several batches."""
        start = os.path.join(self.top, self.below).rstrip(os.sep) or os.sep
        stack = [_Unvisited(self.below, start, parent_device=None)]
        seen_folders: set[tuple[int, int]] = set()  # links can lead to a folder more than once
        while stack:
            current = stack.pop()
            try:
                status = os.stat(current.path)
                identity = (status.st_dev, status.st_ino)
                if stat.S_ISREG(status.st_mode) and self._is_wanted(current.path):
                    yield [_found_file(current.relative, status)]
                elif stat.S_ISDIR(status.st_mode) and identity not in seen_folders:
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
        for_later = []  # folders, links, and files that fail, whose error `by_folder` will note
        prefix = f"{folder.relative}/" if folder.relative else ""
        with os.scandir(folder.path) as listing:
            for entry in listing:
                relative = prefix + entry.name
                if self._is_left_out(entry.name, relative):
                    continue
                if not entry.is_file(follow_symlinks=False):
                    if not self._is_link_back(entry):
                        for_later.append(_Unvisited(relative, entry.path, device))
                elif self._is_wanted(entry.name):
                    try:
                        files.append(_found_file(relative, os.stat(entry.path)))
                    except OSError:
                        for_later.append(_Unvisited(relative, entry.path, device))
                    if len(files) == _BATCH_FILES:
                        yield files
                        files = []
        yield files
        stack.extend(sorted(for_later, reverse=True))  # so that they come off it in order

    def _note_blocked(self, failed: _Unvisited, error: OSError) -> None:
        if os.path.islink(failed.path):
            self.blocked[failed.relative] = "the link leads nowhere"
        elif not isinstance(error, FileNotFoundError):
            self.blocked[failed.relative] = error.strerror or str(error)

    def _is_left_out(self, name: str, relative: str) -> bool:
        if _PASSED_OVER.fullmatch(name):
            return True
        return self.is_excluded is not None and self.is_excluded(relative)

    def _is_wanted(self, name: str) -> bool:
        if media_kind(name) is not None:
            return True
        return self.with_audio and is_audio(name)

    def _is_link_back(self, entry: os.DirEntry[str]) -> bool:
        """Tell whether this is a link to a folder within the tree or above it.

        Such a link is not followed: the tree's folders are walked under their real names.
        """
        if not entry.is_symlink() or not os.path.isdir(entry.path):
            return False
        target = Path(os.path.realpath(entry.path))
        return target.is_relative_to(self.top) or self.top.is_relative_to(target)
