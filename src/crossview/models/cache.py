"""Arrays that were costly to compute, kept on disk under a key for what they were computed from.

The cache only saves time. A damaged row counts as absent, a damaged file is begun again, and work
goes on without a cache that is read-only.

A file is open only for the length of one look-up or one write, under a lock on the whole folder.
So whoever holds that lock can delete any file, and no other process is left with its bytes.
"""

import contextlib
import errno
import io
import sqlite3
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from filelock import FileLock

from crossview.checksums import checksum_of
from crossview.errors import CrossviewError, explained
from crossview.progress import say
from crossview.storage import cache_folder, cache_root, sync_folder

# What features were made from: texts, or pictures, videos and sound. A file's name begins with it.
Source = Literal["text", "media"]

_LOCK_FILE = ".lock"
_ERASURE_FILE = ".erasure"  # holds a new random word after each erasure
_CREATE_TABLE = (
    "CREATE TABLE IF NOT EXISTS features (key TEXT PRIMARY KEY, array BLOB, checksum TEXT)"
)
# The casts keep a damaged row from being decoded as text.
_ARRAY_AND_CHECKSUM = "CAST(array AS BLOB), CAST(checksum AS BLOB)"
_READ_ONLY_ERRORS = {sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM, sqlite3.SQLITE_READONLY}
# These come from the disk or its permissions. Any other error of SQLite means a damaged file.
_DISK_ERRORS = {*_READ_ONLY_ERRORS, sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR}


class FeatureCache:
    """One SQLite file of arrays. Several threads and processes may use it at once."""

    def __init__(self, name: str, source: Source = "media") -> None:
        self._file = _folder() / f"{source}-{name}.sqlite"
        self._source = source
        self._thread_lock = threading.Lock()
        self._has_warned = False
        # An array that was being computed during an erasure must not be stored after it.
        self._last_erasure = self._read_erasure()
        self._erasure_when_missed: dict[str, bytes] = {}

    def get(self, key: str) -> np.ndarray | None:
        """Return the array that is kept under a key, or None."""
        return self._look_up([key]).get(key)

    def put(self, arrays: dict[str, np.ndarray]) -> None:
        """Keep arrays under their keys."""
        with self._thread_lock:
            try:
                cache_folder("features")
                with _locked():
                    self._write(self._not_erased_meanwhile(arrays))
            except (OSError, sqlite3.DatabaseError) as error:
                self._go_on_if_read_only(error)

    def fetch(self, keys: Sequence[str], compute: Callable[[list[int]], np.ndarray]) -> np.ndarray:
        """Return an array for each key, stacked. Those that are not kept yet are computed and kept.

        `compute` is given the position in `keys` of each new key, and returns a row for each.
        """
        known = self._look_up(keys)
        missing = {key: position for position, key in enumerate(keys) if key not in known}
        if missing:
            arrays = compute(list(missing.values()))
            computed = dict(zip(missing, arrays))
            self.put(computed)
            known |= computed
        return np.stack([known[key] for key in keys])

    def _look_up(self, keys: Sequence[str]) -> dict[str, np.ndarray]:
        arrays: dict[str, np.ndarray] = {}
        with self._thread_lock, _locked_if_writable():
            self._last_erasure = self._read_erasure()
            try:
                if self._file.exists():
                    arrays = _read_rows(self._file, keys)
            except (OSError, sqlite3.DatabaseError) as error:
                if _is_damage(error):
                    with contextlib.suppress(OSError):
                        _delete_with_journals(self._file)
            for key in keys:
                if key not in arrays:
                    self._erasure_when_missed.setdefault(key, self._last_erasure)
        return arrays

    def _not_erased_meanwhile(self, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Leave out the arrays that were found missing before the latest erasure."""
        erasure = self._read_erasure()
        allowed = {}
        for key, array in arrays.items():
            erasure_when_missed = self._erasure_when_missed.pop(key, self._last_erasure)
            if erasure_when_missed == erasure:
                allowed[key] = array
        self._last_erasure = erasure
        return allowed

    def _read_erasure(self) -> bytes:
        """Return the word that names the latest erasure."""
        if self._source == "text":  # which are never erased
            return b""
        try:
            return (self._file.parent / _ERASURE_FILE).read_bytes()
        except OSError:
            return b""

    def _write(self, arrays: dict[str, np.ndarray]) -> None:
        try:
            _write_rows(self._file, arrays)
        except sqlite3.DatabaseError as error:
            if not _is_damage(error):
                raise
            _delete_with_journals(self._file)
            _write_rows(self._file, arrays)

    def _go_on_if_read_only(self, error: Exception) -> None:
        if not _is_read_only(error):
            raise CrossviewError(
                f"Cannot write to the cache {self._file}: {error}; free some space."
            ) from None
        if not self._has_warned:
            say(f"The cache {self._file.parent} is read-only, so new features are not kept.")
        self._has_warned = True


def erase_media_features() -> None:
    """Erase from the disk every feature that was made from a picture, a video or a sound.

    A key does not always tell which file it came from, so all go. So do the files of earlier
    releases, whose names do not tell texts from pictures.
    """
    folder = _folder()
    try:
        cache_folder("features")
        with _locked():
            for file in _media_files():
                file.unlink(missing_ok=True)
            sync_folder(folder)
            (folder / _ERASURE_FILE).write_text(uuid.uuid4().hex)
    except OSError as error:
        if _media_files():
            raise CrossviewError(
                f"Cannot erase the cached features in {folder}: {explained(error)}."
            ) from None


def damaged_feature_files(repair: bool = False) -> list[Path]:
    """Read every row of every file, and return the damaged files. With `repair`, delete them."""
    damaged = []
    for file in sorted([*_folder().glob("text-*.sqlite"), *_folder().glob("media-*.sqlite")]):
        with _locked_if_writable():
            if file.exists() and not _is_sound(file):
                damaged.append(file)
                if repair:
                    _delete_with_journals(file)
    return damaged


def _folder() -> Path:
    return cache_root() / "features"


def _media_files() -> list[Path]:
    """List the databases and journals of all features but those that are known to be of texts."""
    return [file for file in _folder().glob("*.sqlite*") if not file.name.startswith("text-")]


def _locked() -> FileLock:
    return FileLock(_folder() / _LOCK_FILE)


@contextlib.contextmanager
def _locked_if_writable() -> Iterator[None]:
    """Hold the lock if we can. A folder that cannot be locked is read-only, and is read without."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            cache_folder("features")
            stack.enter_context(_locked())
        yield


def _sqlite_code(error: Exception) -> int:
    """Return the primary result code, without the bits that extend it."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _is_damage(error: Exception) -> bool:
    return isinstance(error, sqlite3.DatabaseError) and _sqlite_code(error) not in _DISK_ERRORS


def _is_read_only(error: Exception) -> bool:
    if isinstance(error, OSError):
        return error.errno in (errno.EROFS, errno.EACCES, errno.EPERM)
    return _sqlite_code(error) in _READ_ONLY_ERRORS


def _delete_with_journals(file: Path) -> None:
    for database_or_journal in file.parent.glob(f"{file.name}*"):
        database_or_journal.unlink(missing_ok=True)


def _row_checksum(key: bytes, saved: bytes) -> bytes:
    """Return a row's checksum. It covers the key, as damage could lead to another key's row."""
    return checksum_of(key + saved).encode()


def _read_rows(file: Path, keys: Iterable[str]) -> dict[str, np.ndarray]:
    arrays = {}
    with contextlib.closing(sqlite3.connect(file)) as database:
        for key in keys:
            rows = database.execute(
                f"SELECT {_ARRAY_AND_CHECKSUM} FROM features WHERE key = ?", (key,)
            )
            for saved, checksum in rows:
                if saved and _row_checksum(key.encode(), saved) == checksum:
                    arrays[key] = np.load(io.BytesIO(saved), allow_pickle=False)
    return arrays


def _write_rows(file: Path, arrays: dict[str, np.ndarray]) -> None:
    if not file.exists():
        # An earlier release kept these features under the bare name, and without checksums.
        _, _, bare_name = file.name.partition("-")
        _delete_with_journals(file.with_name(bare_name))
    with contextlib.closing(sqlite3.connect(file)) as database, database:
        database.execute("BEGIN")  # so that no file is left without its table and its first rows
        database.execute(_CREATE_TABLE)
        for key, array in arrays.items():
            stream = io.BytesIO()
            np.save(stream, array)
            saved = stream.getvalue()
            checksum = _row_checksum(key.encode(), saved).decode()
            database.execute("REPLACE INTO features VALUES (?, ?, ?)", (key, saved, checksum))


def _is_row_sound(key: bytes | None, saved: bytes | None, checksum: bytes | None) -> bool:
    if not key or not saved:
        return False
    return _row_checksum(key, saved) == checksum


def _is_sound(file: Path) -> bool:
    try:
        with contextlib.closing(sqlite3.connect(file)) as database:
            if database.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
                return False
            rows = database.execute(
                f"SELECT CAST(key AS BLOB), {_ARRAY_AND_CHECKSUM} FROM features"
            )
            return all(_is_row_sound(*row) for row in rows)
    except sqlite3.DatabaseError as error:
        return not _is_damage(error)
