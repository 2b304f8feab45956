"""The cache of converted media: how its files are named, checked, bounded and erased.

A caller asks for a file by a *name*, CONTENT-VARIANT.SUFFIX, in which CONTENT is the id of the
original. The finished file is stored as CONTENT-VARIANT.CHECKSUM.SUFFIX. Until then it is a *draft*
in a folder of its own, .draft-CONTENT-RANDOM. Erasing that folder stops the conversion, in
whichever process it runs, because the file can then be neither opened again nor moved into place.
"""

import contextlib
import errno
import glob
import os
import re
import shutil
import time
import uuid
from collections.abc import Collection, Iterator
from pathlib import Path

from crossview.checksums import FileChecksum
from crossview.errors import CrossviewError, explained
from crossview.storage import OWN_FOLDER_MARK, cache_folder, cache_root, digest, sync_folder

_FOLDER = "converted"
_DRAFT_PREFIX = ".draft-"
_FINISHED = re.compile(r"[^.].*\.(?P<checksum>[0-9a-f]{16})\.\w+")
_ABANDONED_AFTER_S = 600  # a running conversion touches its folder at every frame


def find_conversion(name: str) -> Path | None:
    """Return the finished file of this name, if it is whole. A damaged one is deleted."""
    stem, suffix = os.path.splitext(name)
    for file in cache_folder(_FOLDER).glob(f"{glob.escape(stem)}.*{suffix}"):
        with contextlib.suppress(FileNotFoundError):  # another process is trimming the cache
            if not _is_whole(file):
                file.unlink()
                continue
            # The access time says when it was last wanted. The time of modification is in its
            # ETag, and must not change while it plays.
            os.utime(file, ns=(time.time_ns(), file.stat().st_mtime_ns))
            return file
    return None


@contextlib.contextmanager
def drafting(name: str) -> Iterator[Path]:
    """Give a path to write the file of this name to. What is not published is deleted."""
    folder_name = f"{_DRAFT_PREFIX}{_content_id_in(name)}-{uuid.uuid4().hex}"
    folder = cache_folder(_FOLDER) / folder_name
    folder.mkdir()
    try:
        yield folder / name
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def keep_alive(draft: Path) -> bool:
    """Note that the draft is still being written. Return False if it was erased."""
    try:
        os.utime(draft.parent)
    except FileNotFoundError:
        return False
    return True


def publish(draft: Path) -> Path:
    """Move a finished draft into place. It needs no sync, as its checksum finds any loss."""
    finished_name = f"{draft.stem}.{_checksum(draft)}{draft.suffix}"
    return draft.replace(draft.parent.with_name(finished_name))


def trim_conversions(limit_bytes: int, keep: Path) -> None:
    """Delete what was abandoned, and beyond the limit the files that were wanted longest ago.

    The file `keep` stays, even if it alone exceeds the limit.
    """
    statuses = {}
    for path in _cached_paths():
        with contextlib.suppress(OSError):  # another thread is trimming too
            if _FINISHED.fullmatch(path.name):
                statuses[path] = path.stat()
            elif not _is_being_written(path):
                delete(path)

    total_bytes = 0
    if keep in statuses:
        total_bytes = statuses.pop(keep).st_size
    latest_first = sorted(statuses, key=lambda file: statuses[file].st_atime_ns, reverse=True)
    for file in latest_first:
        total_bytes += statuses[file].st_size
        if total_bytes > limit_bytes:
            with contextlib.suppress(OSError):  # it is gone already, or Windows holds it open
                file.unlink()


def erase_conversions(keep: Collection[str]) -> None:
    """Erase all files and drafts but those of these content ids. A power cut cannot undo it."""
    folder = cache_root() / _FOLDER
    try:
        # A draft may be published while we work, so look again until nothing is left.
        while unwanted := _paths_of_other_contents(keep):
            for path in unwanted:
                delete(path)
        if folder.is_dir():
            sync_folder(folder)
    except OSError as error:
        message = f"Cannot erase the converted media in {folder}: {explained(error)}."
        raise CrossviewError(message) from None


def conversion_problems(repair: bool = False) -> list[str]:
    """Read every converted file, and name the damaged ones. With `repair`, delete them instead."""
    problems = []
    for file in _cached_paths():
        with contextlib.suppress(FileNotFoundError):
            if not _FINISHED.fullmatch(file.name) or _is_whole(file):
                continue
            if repair:
                file.unlink()
            else:
                problems.append(
                    f"The converted copy {file} is damaged; it is made again when it is next shown."
                )
    return problems


def delete(entry: Path) -> None:
    """Delete a file or a folder, although another process may be writing to it or deleting it."""
    while os.path.lexists(entry):
        try:
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)
            else:
                entry.unlink()
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ENOTEMPTY):
                raise


def _cached_paths() -> list[Path]:
    """Return the finished files, the folders of drafts, and whatever else lies among them."""
    folder = cache_root() / _FOLDER
    return sorted(path for path in folder.glob("*") if path.name != OWN_FOLDER_MARK)


def _paths_of_other_contents(content_ids: Collection[str]) -> list[Path]:
    return [path for path in _cached_paths() if _content_id_in(path.name) not in content_ids]


def _content_id_in(name: str) -> str:
    parts = re.split(r"[-.]", name.removeprefix(_DRAFT_PREFIX))
    return parts[0]


def _checksum(file: Path) -> str:
    return digest(FileChecksum.of(file).blocks)


def _is_whole(file: Path) -> bool:
    """Tell whether the file still has the checksum that is in its name."""
    match = _FINISHED.fullmatch(file.name)
    return match is not None and match["checksum"] == _checksum(file)


def _is_being_written(path: Path) -> bool:
    if not path.name.startswith(_DRAFT_PREFIX):
        return False
    idle_s = time.time() - path.stat().st_mtime
    return idle_s < _ABANDONED_AFTER_S
