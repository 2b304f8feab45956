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
_PASSED_OVER = re.compile(
    r"\..*|@eadir|[#@]recycle|#snapshot|@recently-snapshot|\$recycle\.bin|recycler|trash|network trash folder"
    r"|system volume information|lost\+found|__macosx",
    re.IGNORECASE | re.DOTALL,
)
_PIECE = 1000  # files

_Pending = tuple[str, str, int | None]  # the relative path, the path, and the device of its parent


class Found(NamedTuple):
    relative: str  # to the top of the walk, with forward slashes
    size: int
    mtime_ns: int
    ctime_ns: int
    inode: int


def _found(relative: str, status: os.stat_result) -> Found:
    return Found(
        relative, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino % 2**63
    )


def is_passed_over(name: str) -> bool:
    return _PASSED_OVER.fullmatch(name) is not None


@dataclass
class Walk:
    """Iterate over it for the files. Afterwards, `blocked` and `mounts` tell what it met on the way."""

    top: Path
    is_excluded: Callable[[str], bool] | None = None
    below: str = ""  # walk only this folder or file
    with_audio: bool = False
    blocked: dict[str, str] = field(default_factory=dict)  # what could not be looked into, and why
    mounts: list[str] = field(default_factory=list)  # folders that are mounted or linked in

    def __iter__(self) -> Iterator[Found]:
        return itertools.chain.from_iterable(self.by_folder())

    def by_folder(self) -> Iterator[list[Found]]:
        """Large folders come in pieces."""
        seen_folders: set[tuple[int, int]] = set()
        pending: list[_Pending] = [
            (self.below, os.path.join(self.top, self.below).rstrip(os.sep) or os.sep, None)
        ]
        while pending:
            relative, path, parent_device = pending.pop()
            try:
                status = os.stat(path)
                if stat.S_ISREG(status.st_mode) and self._is_wanted(path):
                    yield [_found(relative, status)]
                elif (
                    stat.S_ISDIR(status.st_mode)
                    and (status.st_dev, status.st_ino) not in seen_folders
                ):
                    seen_folders.add((status.st_dev, status.st_ino))
                    if parent_device not in (None, status.st_dev) or os.path.islink(path):
                        self.mounts.append(relative)
                    if not os.path.isfile(os.path.join(path, OWN_FOLDER_MARK)):
                        others: list[tuple[str, str]] = []
                        yield from self._files(relative, path, others)
                        pending += [
                            (*other, status.st_dev) for other in sorted(others, reverse=True)
                        ]
            except OSError as error:
                if os.path.islink(path):
                    self.blocked[relative] = "the link leads nowhere"
                elif not isinstance(error, FileNotFoundError):
                    self.blocked[relative] = error.strerror or str(error)

    def _files(
        self, relative: str, path: str, others: list[tuple[str, str]]
    ) -> Iterator[list[Found]]:
        """A folder's plain files. Its folders, its links and whatever fails are left in `others`."""
        files, prefix = [], f"{relative}/" if relative else ""
        with os.scandir(path) as listing:
            for entry in listing:
                child = prefix + entry.name
                if _PASSED_OVER.fullmatch(entry.name) or (
                    self.is_excluded and self.is_excluded(child)
                ):
                    continue
                if not entry.is_file(follow_symlinks=False):
                    if not (
                        entry.is_symlink()
                        and os.path.isdir(entry.path)
                        and self._leads_back(entry.path)
                    ):
                        others.append((child, entry.path))
                elif self._is_wanted(entry.name):
                    try:
                        files.append(_found(child, os.stat(entry.path)))
                    except OSError:
                        others.append((child, entry.path))
                    if len(files) == _PIECE:
                        yield files
                        files = []
        yield files

    def _is_wanted(self, name: str) -> bool:
        return media_kind(name) is not None or (self.with_audio and is_audio(name))

    def _leads_back(self, link: str) -> bool:
        """Into the tree, whose folders are walked under their real names, or to a folder above it."""
        target = Path(os.path.realpath(link))
        return target.is_relative_to(self.top) or self.top.is_relative_to(target)
