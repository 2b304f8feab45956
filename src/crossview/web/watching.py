"""Noticing new files: by the system's events on a local disk, and by looking again on a network share."""

import contextlib
import os
import re
import threading
import time
from collections.abc import Callable
from pathlib import Path

import psutil
import watchfiles

from crossview.errors import CrossviewError
from crossview.index.index import Index
from crossview.media.files import is_audio, media_kind
from crossview.media.subtitles import SUFFIXES
from crossview.media.walk import is_passed_over

POLL_S = 60  # for shares, whose changes by other machines raise no event here
_TICK_MS = 1000  # how often the list of roots is read again
_NETWORK_TYPES = re.compile(r"nfs\d?|cifs|smb\d?(fs)?|afpfs|webdav|davfs|9p|ceph|virtiofs|fuse\..+")


class FolderWatcher:
    """Calls `refresh` with each root at the start, when its drive comes back, and when its files change."""

    def __init__(self, index: Index, refresh: Callable[[Path], None]) -> None:
        self._index, self._refresh = index, refresh
        self._stopped = threading.Event()
        self._unwatchable: set[Path] = set()
        self._thread = threading.Thread(target=self._work, daemon=True)

    def __enter__(self) -> None:
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._thread.join(timeout=5)

    def _work(self) -> None:
        seen: dict[Path, object] = {}
        while not self._stopped.is_set():
            roots = self._roots()
            self._watch(roots, [root for root in roots if seen.get(root) != roots[root]])
            seen = roots

    def _roots(self) -> dict[Path, object]:
        """Those that are here, each with something that changes when a drive is mounted on it."""
        roots: dict[Path, object] = {}
        with contextlib.suppress(CrossviewError, OSError):
            settings = self._index.store.settings()
            for root in settings.roots if settings else []:
                with contextlib.suppress(OSError):
                    status = os.stat(root.path)
                    roots[Path(root.path)] = status.st_dev, status.st_ino, tuple(root.mounts)
        return roots

    def _watch(self, roots: dict[Path, object], new: list[Path]) -> None:
        """Until the roots change."""
        local = [
            root for root in roots if root not in self._unwatchable and not is_on_network(root)
        ]
        # A root with other drives inside is polled too: one of them may be a share.
        polled = [root for root in roots if root not in local or roots[root][2]]  # type: ignore[index]
        if local:
            options = {
                "rust_timeout": _TICK_MS,
                "yield_on_timeout": True,
                "ignore_permission_denied": True,
            }
            ticks = watchfiles.watch(
                *local, watch_filter=None, stop_event=self._stopped, step=300, **options
            )  # type: ignore[arg-type]
        else:
            ticks = (set() for _ in iter(lambda: self._stopped.wait(_TICK_MS / 1000), True))
        polled_at = time.monotonic()
        try:
            for changes in ticks:
                # New roots are scanned only now that events are heard, so that no file falls in between.
                due = {
                    *new,
                    *(
                        root
                        for root in local
                        if any(self._matters(root, Path(path)) for _, path in changes)
                    ),
                }
                if time.monotonic() - polled_at > POLL_S:
                    due, polled_at = due | set(polled), time.monotonic()
                for root in due:
                    self._refresh(root)
                new = []
                if self._roots() != roots:
                    return
        except (OSError, RuntimeError):  # such as the system's limit on watched folders
            self._unwatchable.update(local)
            for root in local:
                self._refresh(root)

    def _matters(self, root: Path, path: Path) -> bool:
        if not path.is_relative_to(root) or path.is_relative_to(self._index.folder):
            return False
        is_hidden = any(map(is_passed_over, path.relative_to(root).parts))
        is_read = media_kind(path) is not None or is_audio(path) or path.suffix.lower() in SUFFIXES
        return not is_hidden and (is_read or not path.is_file())


def is_on_network(folder: Path) -> bool:
    mounts = [(Path(mount.mountpoint), mount) for mount in psutil.disk_partitions(all=True)]
    holding = [entry for entry in mounts if folder.is_relative_to(entry[0])]
    if not holding:
        return True  # such as \\server\share on Windows
    mount = max(reversed(holding), key=lambda entry: len(entry[0].parts))[1]
    return _NETWORK_TYPES.fullmatch(mount.fstype) is not None or "remote" in mount.opts.split(",")
