"""Scanning in the background, one folder at a time."""

import contextlib
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from crossview.index.index import Index
from crossview.index.store.store import BusyError

_RETRY_S = 5  # while another process holds the index


class Task(NamedTuple):
    folder: Path
    is_new: bool  # named by the user, and not merely due for another look


@dataclass(frozen=True)
class Progress:
    folder: Path
    done: int = 0
    total: int = 0  # 0 while it is still looking for files
    seconds_left: float | None = None


class _GiveWay(Exception):
    pass


class Indexer:
    def __init__(self, index: Index) -> None:
        self._index = index
        self.progress: Progress | None = None
        self.errors: dict[Path, str] = {}  # until that folder is scanned well, or forgotten
        self.kept_out: list[Path] = []  # forgotten paths met since a folder was last added
        self.waiting: list[Task] = []
        self._changed, self._scanning = threading.Condition(), threading.Lock()
        self._pauses, self._stopped = 0, False
        self._thread = threading.Thread(target=self._work, daemon=True)

    def __enter__(self) -> None:
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify_all()
        self._thread.join(timeout=15)

    def add(self, folder: Path) -> None:
        self.kept_out = []
        self._queue(Task(folder, is_new=True))

    def refresh(self, root: Path) -> None:
        self._queue(Task(root, is_new=False))

    def cancel(self, folder: Path) -> None:
        self.errors.pop(folder, None)
        self.kept_out = [path for path in self.kept_out if not path.is_relative_to(folder)]
        with self._changed:
            self.waiting = [task for task in self.waiting if not task.folder.is_relative_to(folder)]

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Frees the index for another write. A running scan saves, stops, and goes on afterwards."""
        with self._changed:
            self._pauses += 1
        try:
            with self._scanning:
                yield
        finally:
            with self._changed:
                self._pauses -= 1
                self._changed.notify_all()

    def _queue(self, task: Task) -> None:
        with self._changed:
            if task not in self.waiting:
                self.waiting.append(task)
            self._changed.notify_all()

    def _work(self) -> None:
        with contextlib.suppress(Exception):  # a search will say what is wrong
            self._index.search(
                "warm up", k=1
            )  # so that the user's first query finds the model loaded
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._stopped or (self.waiting and not self._pauses))
                if self._stopped:
                    return
                self._scanning.acquire()  # before a pause can slip in between taking a task and starting it
                self.progress, task = Progress(self.waiting[0].folder), self.waiting.pop(0)
            try:
                is_busy = self._scan(task)
            finally:
                self.progress = None
                self._scanning.release()
            if is_busy:
                with self._changed:
                    self._changed.wait_for(lambda: self._stopped, _RETRY_S)

    def _scan(self, task: Task) -> bool:
        """Returns whether another process was in the way."""
        first: tuple[float, int] | None = None  # when the rate began to count, and at which file

        def watch(done: int, total: int) -> None:
            nonlocal first
            if self._pauses or self._stopped:
                raise _GiveWay
            first = first or ((time.monotonic(), done) if done else None)
            elapsed, since = (time.monotonic() - first[0], done - first[1]) if first else (0, 0)
            self.progress = Progress(
                task.folder,
                done,
                total,
                elapsed / since * (total - done) if elapsed > 3 and since else None,
            )

        self.errors.pop(task.folder, None)
        try:
            if task.is_new:
                report = self._index.add([task.folder], watcher=watch)
            else:
                report = self._index.refresh([task.folder], watch)
            self.kept_out = [*self.kept_out, *report.forgotten]
        except (_GiveWay, BusyError) as reason:
            self._queue(task)
            return isinstance(reason, BusyError)
        except Exception as error:  # shown on the page; the server goes on answering
            self.errors[task.folder] = str(error)
        return False
