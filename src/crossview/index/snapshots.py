"""The folder in which an index keeps its snapshot. Whoever finds it out of date, reader or writer, makes the next."""

import contextlib
import shutil
import tempfile
import time
from pathlib import Path

from filelock import FileLock

from crossview.index.bundles import Bundle, open_bundle, save_bundle
from crossview.index.gathering import gather
from crossview.index.snapshot import Snapshot
from crossview.index.store import Settings, Store, StoreError
from crossview.index.vector_file import StoredVectors
from crossview.storage import digest

_LAYOUT = 1  # raise it when the bundle changes: the old one is then simply not used
# A snapshot that was slow to make serves for this many times as long, or a scan would keep readers making them.
_SLOW_S, _PATIENCE = 1.0, 20


class Snapshots:
    def __init__(self, store: Store) -> None:
        self._store, self._folder = store, store.folder / "snapshot"
        self._lock_file = store.folder / "snapshot.lock"
        self._opened: tuple[object, Snapshot] | None = None

    def current(self) -> Snapshot:
        while True:
            revision = self._store.revision()
            if self._opened and self._opened[0] == revision:
                return self._opened[1]
            try:
                snapshot, is_current = self._open(may_lag=True)
            except (StoreError, OSError):  # `forget` erases old files at once, even under a reader
                if revision == self._store.revision():
                    raise
                continue
            self._opened = (revision, snapshot) if is_current else None
            return snapshot

    def refresh(self) -> None:
        """For a writer that has finished, so that no search has to wait."""
        self._open(may_lag=False)

    def erase(self) -> None:
        with FileLock(self._lock_file):
            shutil.rmtree(self._folder, ignore_errors=True)

    def _open(self, may_lag: bool) -> tuple[Snapshot, bool]:
        settings = self._store.settings()
        assert settings is not None
        roots = [(root.id, root.path) for root in settings.roots]
        stamp = digest(roots, self._store.versions(settings.fingerprint))
        with contextlib.suppress(OSError):
            if kept := self._kept(settings):
                is_recent = (
                    kept["seconds"] > _SLOW_S and 0 < time.time() - kept["made_at"] < _PATIENCE * kept["seconds"]
                )
                if kept["stamp"] == stamp or (may_lag and is_recent):
                    return _snapshot(settings, kept, self._folder), kept["stamp"] == stamp
        try:
            with FileLock(self._lock_file):
                kept = self._kept(settings)
                if not kept or kept["stamp"] != stamp:
                    kept = self._make(settings, stamp, self._folder, kept)
                return _snapshot(settings, kept, self._folder), True
        except OSError:  # an index that is read-only, or on a full disk, still answers
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
                return _snapshot(settings, self._make(settings, stamp, Path(scratch), None), Path(scratch)), True

    def _kept(self, settings: Settings) -> Bundle | None:
        """The last one that was made, if it is whole and of this model."""
        with contextlib.suppress(OSError, ValueError):
            bundle = open_bundle(max(self._folder.glob("*.arrow")))
            if (bundle["layout"], bundle["fingerprint"]) == (_LAYOUT, settings.fingerprint):
                size = (self._folder / bundle["vector_file"]).stat().st_size
                return bundle if size >= len(bundle["frames.content"]) * bundle["vector_width"] * 2 else None
        return None

    def _make(self, settings: Settings, stamp: str, folder: Path, earlier: Bundle | None) -> Bundle:
        started = time.monotonic()
        folder.mkdir(exist_ok=True)
        bundle = gather(self._store, settings, folder, earlier)
        # A new name each time, as Windows cannot replace a file that a reader has mapped.
        number = max((int(old.stem) for old in folder.glob("[0-9]*.arrow")), default=0) + 1
        notes = {"layout": _LAYOUT, "stamp": stamp, "made_at": time.time(), "seconds": time.monotonic() - started}
        save_bundle(file := folder / f"{number:012}.arrow", bundle | notes)
        for old in folder.iterdir():
            if old.name not in (file.name, bundle["vector_file"]):
                with contextlib.suppress(OSError):
                    old.unlink()
        return open_bundle(file)


def _snapshot(settings: Settings, bundle: Bundle, folder: Path) -> Snapshot:
    vectors = StoredVectors(folder / bundle["vector_file"], bundle["vector_width"], bundle["slots"])
    return Snapshot(settings, bundle, vectors)
