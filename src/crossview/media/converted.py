"""The cache of converted media: how its files are named, checked, bounded and erased.

A finished file is CONTENT-VARIANT.CHECKSUM.SUFFIX. It is written in a folder of its own,
.draft-CONTENT-RANDOM. Erasing that folder stops the conversion, in whichever process it runs,
because the file can then be neither opened again nor moved into place.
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
            # The access time says when it was last wanted. The other time is in its ETag, and must
            # not change while it plays.
            os.utime(file, ns=(time.time_ns(), file.stat().st_mtime_ns))
            return file
    return None


@contextlib.contextmanager
def drafting(name: str) -> Iterator[Path]:
    """Give a path to write the file of this name to. What is not published is deleted."""
    folder = cache_folder(_FOLDER) / f"{_DRAFT_PREFIX}{_content_of(name)}-{uuid.uuid4().hex}"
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
    file = draft.parent.with_name(f"{draft.stem}.{_checksum(draft)}{draft.suffix}")
    return draft.replace(file)


def trim_conversions(limit_bytes: int, keep: Path) -> None:
    """Delete what was abandoned, and beyond the limit the files that were wanted longest ago."""
    finished = {}
    for entry in _entries():
        with contextlib.suppress(OSError):  # another thread is trimming too
            if _FINISHED.fullmatch(entry.name):
                finished[entry] = entry.stat()
            elif not _is_being_written(entry):
                delete(entry)

    total = 0
    for file in sorted(finished, key=lambda file: (file != keep, -finished[file].st_atime_ns)):
        total += finished[file].st_size
        if total > limit_bytes and file != keep:
            with contextlib.suppress(OSError):  # or Windows holds it open
                file.unlink()


def erase_conversions(keep: Collection[str]) -> None:
    """Erase all files and drafts but those of these contents. A power cut cannot undo it."""
    folder = cache_root() / _FOLDER
    try:
        # A draft may be published while we work, so look again until nothing is left.
        while unwanted := [entry for entry in _entries() if _content_of(entry.name) not in keep]:
            for entry in unwanted:
                delete(entry)
        if folder.is_dir():
            sync_folder(folder)
    except OSError as error:
        raise CrossviewError(
            f"Cannot erase the converted media in {folder}: {explained(error)}."
        ) from None


def conversion_problems(repair: bool = False) -> list[str]:
    """Read every converted file, and name the damaged ones. With `repair`, delete them instead."""
    problems = []
    for file in _entries():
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


def _entries() -> list[Path]:
    return sorted(
        entry for entry in (cache_root() / _FOLDER).glob("*") if entry.name != OWN_FOLDER_MARK
    )


def _content_of(name: str) -> str:
    return re.split(r"[-.]", name.removeprefix(_DRAFT_PREFIX))[0]


def _checksum(file: Path) -> str:
    return digest(FileChecksum.of(file).blocks)


def _is_whole(file: Path) -> bool:
    named = _FINISHED.fullmatch(file.name)
    return named is not None and named["checksum"] == _checksum(file)


def _is_being_written(entry: Path) -> bool:
    return (
        entry.name.startswith(_DRAFT_PREFIX)
        and time.time() - entry.stat().st_mtime < _ABANDONED_AFTER_S
    )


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
