"""Finding the media files below a folder."""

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
_PASSED_OVER = re.compile(
    r"\..*|@eadir|[#@]recycle|#snapshot|@recently-snapshot|\$recycle\.bin|recycler|trash|network trash folder"
    r"|system volume information|lost\+found|__macosx",
    re.IGNORECASE | re.DOTALL,
)


class Found(NamedTuple):
    relative: str  # to the top of the walk, with forward slashes
    size: int
    mtime_ns: int
    ctime_ns: int
    inode: int


def is_passed_over(name: str) -> bool:
    return _PASSED_OVER.fullmatch(name) is not None


@dataclass
class Walk:
    """Iterate over it for the files. Afterwards, `blocked` and `mounts` tell what it met on the way."""

    top: Path
    is_excluded: Callable[[str], bool] = lambda relative: False
    below: str = ""  # walk only this folder or file
    with_audio: bool = False
    blocked: dict[str, str] = field(default_factory=dict)  # what could not be looked into, and why
    mounts: list[str] = field(default_factory=list)  # folders that are mounted or linked in

    def __iter__(self) -> Iterator[Found]:
        seen_folders: set[tuple[int, int]] = set()
        pending: list[tuple[str, str, int | None]] = [
            (self.below, os.path.join(self.top, self.below).rstrip(os.sep) or os.sep, None)
        ]
        while pending:
            relative, path, parent_device = pending.pop()
            try:
                status = os.stat(path)
                if stat.S_ISDIR(status.st_mode):
                    if (status.st_dev, status.st_ino) in seen_folders:
                        continue
                    seen_folders.add((status.st_dev, status.st_ino))
                    if parent_device not in (None, status.st_dev) or os.path.islink(path):
                        self.mounts.append(relative)
                    pending += [(*child, status.st_dev) for child in self._children(relative, path)]
                elif stat.S_ISREG(status.st_mode) and self._is_wanted(path):
                    times = status.st_mtime_ns, status.st_ctime_ns
                    yield Found(relative, status.st_size, *times, status.st_ino % 2**63)
            except OSError as error:
                if os.path.islink(path):
                    self.blocked[relative] = "the link leads nowhere"
                elif not isinstance(error, FileNotFoundError):
                    self.blocked[relative] = error.strerror or str(error)

    def _children(self, relative: str, path: str) -> Iterator[tuple[str, str]]:
        with os.scandir(path) as listing:
            entries = sorted(listing, key=lambda entry: entry.name, reverse=True)
        if any(entry.name == OWN_FOLDER_MARK and entry.is_file() for entry in entries):
            return
        for entry in entries:
            child = f"{relative}/{entry.name}" if relative else entry.name
            if is_passed_over(entry.name) or self.is_excluded(child):
                continue
            if entry.is_symlink():
                if not (os.path.isdir(entry.path) and self._leads_back(entry.path)):
                    yield child, entry.path
            elif self._is_wanted(entry.name) or entry.is_dir():
                yield child, entry.path

    def _is_wanted(self, name: str) -> bool:
        return media_kind(name) is not None or (self.with_audio and is_audio(name))

    def _leads_back(self, link: str) -> bool:
        """Into the tree, whose folders are walked under their real names, or to a folder above it."""
        target = Path(os.path.realpath(link))
        return target.is_relative_to(self.top) or self.top.is_relative_to(target)
