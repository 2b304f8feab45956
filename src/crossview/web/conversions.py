"""Copies that a browser can show, made on demand for as long as somebody waits for them."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from crossview.errors import CrossviewError, NotFoundError
from crossview.export.clips import write_clip, write_sound
from crossview.hits import Hit
from crossview.media.converted import (
    drafting,
    find_conversion,
    keep_alive,
    publish,
    trim_conversions,
)
from crossview.media.photos import read_photo

CACHE_BYTES = 2_000_000_000
PHOTO_SIDE, PLAYBACK_SIDE, CLIP_SIDE = 1500, 720, 4320  # of the short side
LONGEST_SIDE = 16_384  # of a panorama; browsers draw no more
_AT_A_TIME = 4
_POLL_S = 0.05  # how often a request that is queued asks whether its client is still there
_FORGOTTEN = "That file is no longer in the index."

# Writes to a draft. Between frames it calls the given function, which stops it by raising.
Write = Callable[[Path, Callable[[], None]], None]


class CancelledError(CrossviewError):
    def __init__(self) -> None:
        super().__init__("The conversion was cancelled, because nobody waits for it.")


@dataclass(frozen=True)
class Client:
    """What a conversion asks of the request that it serves."""

    has_left: Callable[[], bool] = lambda: False
    is_indexed: Callable[[], bool] = lambda: True  # false once the file was forgotten


@dataclass
class _Job:
    """All requests for one file. The one whose turn it is converts for the others too."""

    requests: int = 0
    turn: threading.Semaphore = field(default_factory=threading.Semaphore)


_PATIENT = Client()


class Conversions:
    def __init__(self, limit_bytes: int = CACHE_BYTES) -> None:
        self._limit = limit_bytes
        self._jobs: dict[str, _Job] = {}
        self._slots = threading.Semaphore(_AT_A_TIME)
        self._lock = threading.Lock()

    def photo(self, content: str, source: Path, client: Client = _PATIENT) -> Path:
        def write(draft: Path, on_progress: Callable[[], None]) -> None:
            picture = read_photo(source, PHOTO_SIDE).picture
            picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
            picture.save(draft, "JPEG", quality=88)

        return self._made(f"{content}.jpg", write, client)

    def video(self, hit: Hit, source: Path, to_keep: bool, client: Client = _PATIENT) -> Path:
        """Convert the hit's span: at full size and quality if it is to keep, else quickly."""
        start_s = hit.start or 0.0
        end_s = hit.end or 0.0
        side = CLIP_SIDE if to_keep else PLAYBACK_SIDE

        def write(draft: Path, on_progress: Callable[[], None]) -> None:
            if hit.kind == "audio":
                write_sound(source, draft, start_s, end_s, on_progress)
            else:
                write_clip(
                    source, draft, start_s, end_s, side, not to_keep, hit.duration, on_progress
                )

        return self._made(f"{hit.content_id}-{start_s:.3f}-{end_s:.3f}-{side}.mp4", write, client)

    def _made(self, name: str, write: Write, client: Client) -> Path:
        with self._joining(name) as job, _holding(job.turn, client.has_left):
            file = find_conversion(name)
            if file is not None:
                return file

            def is_unwanted() -> bool:
                return job.requests == 1 and client.has_left()

            with _holding(self._slots, is_unwanted):
                file = _convert(name, write, client, is_unwanted)
            trim_conversions(self._limit, keep=file)
            return file

    @contextlib.contextmanager
    def _joining(self, name: str) -> Iterator[_Job]:
        with self._lock:
            job = self._jobs.setdefault(name, _Job())
            job.requests += 1
        try:
            yield job
        finally:
            with self._lock:
                job.requests -= 1
                if not job.requests:
                    del self._jobs[name]


@contextlib.contextmanager
def _holding(semaphore: threading.Semaphore, should_give_up: Callable[[], bool]) -> Iterator[None]:
    while not semaphore.acquire(timeout=_POLL_S):
        if should_give_up():
            raise CancelledError
    try:
        yield
    finally:
        semaphore.release()


def _convert(name: str, write: Write, client: Client, is_unwanted: Callable[[], bool]) -> Path:
    with drafting(name) as draft:
        # The draft's folder exists by now: an earlier forget shows here, and a later one erases it.
        if not client.is_indexed():
            raise NotFoundError(_FORGOTTEN)

        def on_progress() -> None:
            if not keep_alive(draft):
                raise NotFoundError(_FORGOTTEN)
            if is_unwanted():
                raise CancelledError

        try:
            on_progress()
            write(draft, on_progress)
            return publish(draft)
        except (CrossviewError, OSError):
            if not keep_alive(draft):  # which is why the draft could not be written
                raise NotFoundError(_FORGOTTEN) from None
            raise
