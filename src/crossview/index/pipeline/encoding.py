"""From files to vectors. Threads fetch frames from the decoders while the calling thread keeps the model busy."""

import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Generic, TypeVar

import numpy as np
import psutil

from crossview.configs import FeatureLayer, FinalTokens
from crossview.index.pipeline.frames import Frame
from crossview.models.encoder import Encoder, unit
from crossview.models.runtime.choice import Runtime
from crossview.processes import usable_cores

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_DECODERS = 32  # a GPU needs all that there are
_BYTES_A_DECODER = 2 << 30  # the largest photo that we accept takes over half of it
_QUEUED_A_THREAD = 32
_MAX_WAITING = 512  # events behind a batch that is not full yet


def encode(
    encoder: Encoder,
    events: Iterable[Item],
    depth: FeatureLayer | None = None,
    tokens: FinalTokens | None = None,
) -> Iterator[Item]:
    """Pass events on in their order, giving each `Frame` among them its vector, a batch at a time.

    With a depth, it gets the tower's features at that cut instead. With tokens, it gets those as well.
    """
    waiting: list[Item] = []
    frames: list[Frame] = []

    def runtime() -> Runtime:
        return encoder.runtime(encoder.model.image, tokens or depth or 0)

    def release() -> Iterator[Item]:
        if frames:
            pixels = np.array([frame.pixels for frame in frames])
            features = encoder.image_features(pixels, tokens or depth or 0)
            summaries = features[:, 0].astype(np.float32) if tokens else features
            vectors = unit(encoder.model.image.project(summaries)) if depth is None else features
            name = runtime().name
            for frame, vector, own in zip(frames, vectors, features):
                frame.pixels, frame.vector, frame.runtime = None, vector, name
                frame.tokens = own if tokens else None
        yield from waiting
        frames.clear()
        waiting.clear()

    for event in events:
        waiting.append(event)
        if isinstance(event, Frame):
            frames.append(event)
        # The runtime is not opened before a frame needs it: a scan that finds nothing new loads no model.
        if not frames or len(waiting) >= _MAX_WAITING or len(frames) >= runtime().batch_size:
            yield from release()
    yield from release()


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
