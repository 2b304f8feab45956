"""From files to vectors. Threads decode ahead while the calling thread keeps the model busy."""

import os
import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

from crossview.architecture import FinalTokens, Outlet
from crossview.errors import UnreadableError
from crossview.media.facts import Facts
from crossview.media.files import read_views
from crossview.media.previews import perceptual_hash, thumbnail
from crossview.media.sampling import View
from crossview.models.encoder import Encoder, unit

Item = TypeVar("Item")
Result = TypeVar("Result")

_DECODERS = min(max(os.cpu_count() or 2, 2), 8)
_QUEUE_LENGTH = 64
_MAX_WAITING = 256  # events behind a batch that is not full yet


@dataclass
class Frame:
    """A photo or a sampled frame on its way to the store."""

    content: str
    time_s: float
    start_s: float
    end_s: float
    pixels: np.ndarray
    thumbnail: bytes
    perceptual_hash: int
    vector: np.ndarray | None = None
    tokens: np.ndarray | None = None


@dataclass(frozen=True)
class Finished:
    """Follows a file's last frame, with its facts or with the reason why it could not be read."""

    content: str
    outcome: Facts | UnreadableError


def decode(encoder: Encoder, path: Path, content: str, with_audio: bool = False) -> Iterator[Frame | Finished]:
    try:
        for part in read_views(path, encoder.decode_side, with_audio):
            if isinstance(part, View):
                previews = thumbnail(part.picture), perceptual_hash(part.picture)
                yield Frame(content, part.time_s, part.start_s, part.end_s, encoder.pixels(part.picture), *previews)
            else:
                yield Finished(content, part)
    except UnreadableError as error:
        yield Finished(content, error)
    except Exception as error:  # whatever one odd file does to a decoder, the others go on
        yield Finished(content, UnreadableError(path, str(error) or type(error).__name__))


def encode(
    encoder: Encoder, events: Iterable[Item], depth: Outlet | None = None, tokens: FinalTokens | None = None
) -> Iterator[Item]:
    """Pass events on in their order, giving each `Frame` among them its vector, a batch at a time.

    With a depth, it gets the tower's features at that cut instead. With tokens, it gets those as well.
    """
    waiting: list[Item] = []
    frames: list[Frame] = []

    def release() -> Iterator[Item]:
        if frames:
            pixels = np.stack([frame.pixels for frame in frames])
            features = encoder.image_features(pixels, tokens or depth or 0)
            summaries = features[:, 0].astype(np.float32) if tokens else features
            vectors = unit(encoder.model.image.project(summaries)) if depth is None else features
            for frame, vector, own in zip(frames, vectors, features):
                frame.vector, frame.tokens = vector, own if tokens else None
        yield from waiting
        frames.clear()
        waiting.clear()

    for event in events:
        waiting.append(event)
        if isinstance(event, Frame):
            frames.append(event)
        # The runtime is not opened before a frame needs it: a scan that finds nothing new loads no model.
        if (
            not frames
            or len(waiting) >= _MAX_WAITING
            or len(frames) >= encoder.runtime(encoder.model.image, tokens or depth or 0).batch_size
        ):
            yield from release()
    yield from release()


class InThreads(Generic[Item, Result]):
    """Runs a generator for each item in a few threads, and interleaves what they yield.

    The queue is bounded, so the threads stay only a little ahead. Leaving the `with` block stops them.
    """

    def __init__(self, work: Callable[[Item], Iterable[Result]], items: Iterable[Item]) -> None:
        self._work, self._items = work, iter(items)
        self._results: queue.Queue[tuple[Result] | BaseException | None] = queue.Queue(_QUEUE_LENGTH)
        self._taking, self._stopped = threading.Lock(), threading.Event()
        self._threads = [threading.Thread(target=self._run, daemon=True) for _ in range(_DECODERS)]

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
