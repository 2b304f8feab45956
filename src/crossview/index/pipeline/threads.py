"""Working through files in a few threads, which mostly wait for the decoders' processes."""

import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Generic, TypeVar

import psutil

from crossview.processes import usable_cores

Item = TypeVar("Item")
Result = TypeVar("Result")

# A thread sends its results, any error, and None when it is done. A result is wrapped in a tuple,
# as it may itself be an exception or None.
_Message = tuple[Result] | BaseException | None

_MAX_DECODERS = 32  # a GPU needs all that there are
_BYTES_PER_DECODER = 2 << 30  # the largest photo that we accept takes over half of it
_QUEUED_RESULTS_PER_THREAD = 32
_STOP_CHECK_INTERVAL_S = 0.1
_JOIN_TIMEOUT_S = 1


class InThreads(Generic[Item, Result]):
    """Runs a generator for each item in a few threads, and interleaves what they yield.

    The queue is bounded, so the threads stay only a little ahead. Leaving the `with` block stops
    them. No item may be None.
    """

    def __init__(self, work: Callable[[Item], Iterable[Result]], items: Iterable[Item]) -> None:
        self._work = work
        self._items = iter(items)
        self._items_lock = threading.Lock()
        self._stopped = threading.Event()

        thread_count = _thread_count()
        queue_size = _QUEUED_RESULTS_PER_THREAD * thread_count
        self._messages: queue.Queue[_Message[Result]] = queue.Queue(queue_size)
        self._threads = [
            threading.Thread(target=self._run, daemon=True) for _ in range(thread_count)
        ]

    def __enter__(self) -> Iterator[Result]:
        for thread in self._threads:
            thread.start()
        return self._results()

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        for thread in self._threads:
            thread.join(timeout=_JOIN_TIMEOUT_S)  # one that hangs on a dead drive is left behind

    def _results(self) -> Iterator[Result]:
        """Yield the results until every thread is done, and raise the first error of any."""
        running_count = len(self._threads)
        while running_count > 0:
            message = self._messages.get()
            if message is None:
                running_count -= 1
            elif isinstance(message, BaseException):
                raise message
            else:
                yield message[0]

    def _run(self) -> None:
        try:
            self._work_through_items()
        except BaseException as error:
            self._send(error)
        self._send(None)

    def _work_through_items(self) -> None:
        while not self._stopped.is_set():
            with self._items_lock:
                item = next(self._items, None)
            if item is None:
                return
            for result in self._work(item):
                was_sent = self._send((result,))
                if not was_sent:
                    return

    def _send(self, message: _Message[Result]) -> bool:
        """Wait for room in the queue, and tell whether the message got in before the stop."""
        while not self._stopped.is_set():
            try:
                self._messages.put(message, timeout=_STOP_CHECK_INTERVAL_S)
                return True
            except queue.Full:
                continue
        return False


def _thread_count() -> int:
    """Return how many decoders the cores and the memory allow, as each thread keeps one busy."""
    fitting_in_memory = psutil.virtual_memory().total // _BYTES_PER_DECODER
    count = min(usable_cores(), fitting_in_memory, _MAX_DECODERS)
    return max(1, count)
