"""Working through files in a few threads, which mostly wait for the decoders' processes."""

import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Generic, TypeVar

import psutil

from crossview.processes import usable_cores

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_DECODERS = 32  # a GPU needs all that there are
_BYTES_A_DECODER = 2 << 30  # the largest photo that we accept takes over half of it
_QUEUED_A_THREAD = 32


class InThreads(Generic[Item, Result]):
    """Runs a generator for each item in a few threads, and interleaves what they yield.

    The queue is bounded, so the threads stay only a little ahead. Leaving the `with` block stops them.
    """

    def __init__(self, work: Callable[[Item], Iterable[Result]], items: Iterable[Item]) -> None:
        self._work, self._items = work, iter(items)
        self._taking, self._stopped = threading.Lock(), threading.Event()
        count = max(
            1, min(usable_cores(), psutil.virtual_memory().total // _BYTES_A_DECODER, _MAX_DECODERS)
        )
        self._results: queue.Queue[tuple[Result] | BaseException | None] = queue.Queue(
            _QUEUED_A_THREAD * count
        )
        self._threads = [threading.Thread(target=self._run, daemon=True) for _ in range(count)]

    def __enter__(self) -> Iterator[Result]:
        for thread in self._threads:
            thread.start()
        return self._drain()

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        for thread in self._threads:
            thread.join(timeout=1)  # one that hangs on a dead drive is left behind

    def _drain(self) -> Iterator[Result]:
        for _ in self._threads:
            while (message := self._results.get()) is not None:
                if isinstance(message, BaseException):
                    raise message
                yield message[0]

    def _run(self) -> None:
        try:
            while not self._stopped.is_set():
                with self._taking:
                    item = next(self._items, None)
                if item is None:
                    break
                for result in self._work(item):
                    if not self._send((result,)):
                        return
        except BaseException as error:
            self._send(error)
        self._send(None)

    def _send(self, message: tuple[Result] | BaseException | None) -> bool:
        while not self._stopped.is_set():
            try:
                self._results.put(message, timeout=0.1)
                return True
            except queue.Full:
                continue
        return False
