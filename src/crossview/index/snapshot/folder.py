"""The folder in which an index keeps its snapshot.

Whoever finds the snapshot damaged or out of date, reader or writer, makes the next one.
"""

import contextlib
import shutil
import tempfile
import time
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from filelock import FileLock

from crossview.checksums import FileChecksum, Stamp, is_intact, stamp_of, with_checksum
from crossview.index.snapshot.arrays import open_arrays, save_arrays
from crossview.index.snapshot.build import build_arrays
from crossview.index.snapshot.snapshot import Snapshot
from crossview.index.snapshot.vector_file import StoredVectors
from crossview.index.store.settings import IndexSettings
from crossview.index.store.store import Store
from crossview.index.store.table import StoreError
from crossview.storage import digest, read_derived, sync_folder, write_json

_LAYOUT = 3  # raise it when the arrays change: the old snapshot is then simply not used
_RECORD = "snapshot.json"
# A snapshot that was slow to make serves for this many times as long, or a scan would keep readers making them.
_SLOW_S = 1.0
_PATIENCE = 20


@dataclass(frozen=True)
class _Record:
    """Names the two files of the last snapshot, and says what they were made from. It is written after them."""

    fingerprint: str
    source: str  # a digest of the roots and of the tables' versions
    made_at: float
    seconds: float  # that it took to make
    arrays_file: str
    vectors_file: str
    checksums: dict[str, FileChecksum]

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        stored = read_derived(folder / _RECORD)
        if not is_intact(stored) or stored["layout"] != _LAYOUT:
            return None
        checksums = {
            name: FileChecksum.from_json(each) for name, each in stored["checksums"].items()
        }
        return cls(**stored["fields"], checksums=checksums)

    def write(self, folder: Path) -> None:
        fields: dict[str, Any] = {
            name: value for name, value in vars(self).items() if name != "checksums"
        }
        checksums = {name: each.to_json() for name, each in self.checksums.items()}
        write_json(
            folder / _RECORD,
            with_checksum({"layout": _LAYOUT, "fields": fields, "checksums": checksums}),
        )

    @property
    def may_lag(self) -> bool:
        return self.seconds > _SLOW_S and 0 < time.time() - self.made_at < _PATIENCE * self.seconds


class SnapshotFolder:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._folder = store.folder / "snapshot"
        self._lock_file = store.folder / "snapshot.lock"
        self._opened: tuple[object, Snapshot] | None = (
            None  # with the state of the index that it shows
        )

    def current(self) -> Snapshot:
        while True:
            revision = self._store.revision()
            if self._opened and self._opened[0] == (revision, self._file_stamps()):
                return self._opened[1]
            try:
                snapshot, is_current = self._open(may_lag=True)
            except (StoreError, OSError):  # `forget` erases old files at once, even under a reader
                if revision == self._store.revision():
                    raise
                continue
            self._opened = ((revision, self._file_stamps()), snapshot) if is_current else None
            return snapshot

    def refresh(self) -> None:
        """Bring it up to date. A writer does so when it has finished, so that no search has to wait."""
        self._open(may_lag=False)

    def erase(self) -> None:
        with FileLock(self._lock_file):
            shutil.rmtree(self._folder, ignore_errors=True)
            sync_folder(self._store.folder)

    def damaged_files(self) -> list[Path]:
        """Read the snapshot whole. Having none is no damage."""
        while True:
            stored = read_derived(self._folder / _RECORD)
            record = _Record.read(self._folder)
            if record is None:
                is_damaged = (self._folder / _RECORD).exists() and not is_intact(stored)
                damaged = [_RECORD] if is_damaged else []
            else:
                damaged = [
                    name
                    for name, each in record.checksums.items()
                    if not each.matches(self._folder / name)
                ]
            if stored == read_derived(
                self._folder / _RECORD
            ):  # else somebody made the next one meanwhile
                return [self._folder / name for name in damaged]

    def _open(self, may_lag: bool) -> tuple[Snapshot, bool]:
        """Return a snapshot, and whether it is up to date."""
        settings = self._store.settings()
        assert settings is not None
        roots = [(root.id, root.path) for root in settings.roots]
        source = digest(roots, self._store.versions(settings.fingerprint))

        with contextlib.suppress(OSError):
            record = _Record.read(self._folder)
            is_wanted = record is not None and (
                record.source == source or (may_lag and record.may_lag)
            )
            if record and is_wanted and self._is_usable(record, settings):
                return _snapshot(settings, record, self._folder), record.source == source
        try:
            with FileLock(self._lock_file):
                return _snapshot(
                    settings, self._bring_up_to_date(settings, source), self._folder
                ), True
        except OSError:  # an index that is read-only, or on a full disk, still answers
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
                record = self._make(settings, source, Path(scratch), None)
                return _snapshot(settings, record, Path(scratch)), True

    def _bring_up_to_date(self, settings: IndexSettings, source: str) -> _Record:
        record = _Record.read(self._folder)
        if record is None or not self._is_usable(record, settings):
            return self._make(settings, source, self._folder, None)
        if record.source != source:
            return self._make(settings, source, self._folder, record)
        return record

    def _is_usable(self, record: _Record, settings: IndexSettings) -> bool:
        if record.fingerprint != settings.fingerprint:
            return False
        return all(
            checksum.matches_cheaply(self._folder / name)
            for name, checksum in record.checksums.items()
        )

    def _make(
        self, settings: IndexSettings, source: str, folder: Path, earlier: _Record | None
    ) -> _Record:
        """The vectors that the earlier one holds stay in their file, and the new ones are appended."""
        started = time.monotonic()
        folder.mkdir(exist_ok=True)
        # A new name each time, as Windows cannot replace a file that a reader has mapped.
        arrays_file = f"{uuid.uuid4().hex}.arrow"
        vectors_file = earlier.vectors_file if earlier else f"{uuid.uuid4().hex}.vectors"
        earlier_arrays = open_arrays(folder / earlier.arrays_file) if earlier else None
        save_arrays(
            folder / arrays_file,
            build_arrays(self._store, settings, folder / vectors_file, earlier_arrays),
        )

        earlier_checksum = earlier.checksums[vectors_file] if earlier else None
        checksums = {
            arrays_file: FileChecksum.of(folder / arrays_file),
            vectors_file: FileChecksum.of(folder / vectors_file, earlier_checksum),
        }
        seconds = time.monotonic() - started
        record = _Record(
            settings.fingerprint, source, time.time(), seconds, arrays_file, vectors_file, checksums
        )
        record.write(folder)
        for old in folder.iterdir():
            if old.name not in (_RECORD, arrays_file, vectors_file):
                with contextlib.suppress(OSError):
                    old.unlink()
        return record

    def _file_stamps(self) -> dict[str, Stamp] | None:
        """By these a running server notices that the files it has open were written to."""
        try:
            return {file.name: stamp_of(file) for file in self._folder.iterdir()}
        except OSError:
            return None


def _snapshot(settings: IndexSettings, record: _Record, folder: Path) -> Snapshot:
    arrays = open_arrays(folder / record.arrays_file)
    vectors = StoredVectors(folder / record.vectors_file, arrays["vector_width"], arrays["slots"])
    return Snapshot(settings, arrays, vectors)
