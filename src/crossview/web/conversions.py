"""Convert files that a browser cannot show, on demand and only while somebody waits for them.

The results are kept in a cache on the disk, which `media.converted` looks after.
"""

import contextlib
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from crossview.errors import CrossviewError, NotFoundError
from crossview.export.clips import FULL_SHORT_SIDE_PX, write_clip, write_sound
from crossview.hits import Hit
from crossview.media import DECODER_VERSION
from crossview.media.converted import (
    drafting,
    find_conversion,
    keep_alive,
    publish,
    trim_conversions,
)
from crossview.media.photos import read_photo

CACHE_BYTES = 2_000_000_000
PHOTO_SHORT_SIDE_PX = 1500
PHOTO_LONG_SIDE_PX = 16_384  # for panoramas; browsers draw no more
PLAYBACK_SHORT_SIDE_PX = 720

_JPEG_QUALITY = 88
_CONVERSIONS_AT_A_TIME = 4
_POLL_S = 0.05  # how often a request that is queued asks whether its client is still there
_FORGOTTEN = "That file is no longer in the index."

# Writes the converted file to a draft's path. Between frames it calls the function that it is
# given, which stops it by raising.
WriteDraft = Callable[[Path, Callable[[], None]], None]


class CancelledError(CrossviewError):
    """Every client that asked for a conversion has left."""

    def __init__(self) -> None:
        super().__init__("The conversion was cancelled, because nobody waits for it.")


@dataclass(frozen=True)
class Client:
    """The two questions by which a conversion learns that its request no longer needs it."""

    has_left: Callable[[], bool] = lambda: False
    is_indexed: Callable[[], bool] = lambda: True  # false once the file was forgotten


_CLIENT_THAT_STAYS = Client()


@dataclass
class _RequestQueue:
    """All requests for one converted file. The one whose turn it is converts for the others too."""

    length: int = 0
    turn: threading.Semaphore = field(default_factory=threading.Semaphore)


class Conversions:
    """Makes each converted file once, however many requests ask for it at the same time."""

    def __init__(self, limit_bytes: int = CACHE_BYTES) -> None:
        self._limit_bytes = limit_bytes
        self._slots = threading.Semaphore(_CONVERSIONS_AT_A_TIME)
        self._queues: dict[str, _RequestQueue] = {}  # by the converted file's name
        self._queues_lock = threading.Lock()

    def photo(self, content_id: str, source: Path, client: Client = _CLIENT_THAT_STAYS) -> Path:
        """Return a JPEG of the photo, large enough to fill a screen."""

        def write_jpeg(draft: Path, on_progress: Callable[[], None]) -> None:
            picture = read_photo(source, PHOTO_SHORT_SIDE_PX).picture
            picture.thumbnail((PHOTO_LONG_SIDE_PX, PHOTO_LONG_SIDE_PX))
            picture.save(draft, "JPEG", quality=_JPEG_QUALITY)

        return self._find_or_convert(f"{content_id}-v{DECODER_VERSION}.jpg", write_jpeg, client)

    def video(
        self, hit: Hit, source: Path, to_keep: bool, client: Client = _CLIENT_THAT_STAYS
    ) -> Path:
        """Return an MP4 of the hit's span of a video or an audio file.

        A clip `to_keep` has the full size and quality. One that is only played is made quickly.
        """
        start_s = hit.start or 0.0
        end_s = hit.end or 0.0
        short_side = FULL_SHORT_SIDE_PX if to_keep else PLAYBACK_SHORT_SIDE_PX
        fast = not to_keep

        def write_mp4(draft: Path, on_progress: Callable[[], None]) -> None:
            if hit.kind == "audio":
                write_sound(source, draft, start_s, end_s, on_progress, all_tracks=to_keep)
                return
            write_clip(source, draft, start_s, end_s, short_side, fast, hit.duration, on_progress)

        name = f"{hit.content_id}-{start_s:.3f}-{end_s:.3f}-{short_side}-v{DECODER_VERSION}.mp4"
        return self._find_or_convert(name, write_mp4, client)

    def _find_or_convert(self, name: str, write: WriteDraft, client: Client) -> Path:
        with self._queued_for(name) as queue, _holding(queue.turn, client.has_left):
            cached = find_conversion(name)
            if cached is not None:
                return cached

            def is_unwanted() -> bool:
                return queue.length == 1 and client.has_left()

            with _holding(self._slots, is_unwanted):
                converted = _convert(name, write, client, is_unwanted)
            trim_conversions(self._limit_bytes, keep=converted)
            return converted

    @contextlib.contextmanager
    def _queued_for(self, name: str) -> Iterator[_RequestQueue]:
        """Count this request among those that wait for the file of this name."""
        with self._queues_lock:
            queue = self._queues.setdefault(name, _RequestQueue())
            queue.length += 1
        try:
            yield queue
        finally:
            with self._queues_lock:
                queue.length -= 1
                if queue.length == 0:
                    del self._queues[name]


@contextlib.contextmanager
def _holding(semaphore: threading.Semaphore, should_give_up: Callable[[], bool]) -> Iterator[None]:
    """Hold the semaphore, unless there is a reason to give up while waiting for it."""
    while not semaphore.acquire(timeout=_POLL_S):
        if should_give_up():
            raise CancelledError
    try:
        yield
    finally:
        semaphore.release()


def _convert(name: str, write: WriteDraft, client: Client, is_unwanted: Callable[[], bool]) -> Path:
    """Write a draft and publish it. `forget`, in any process, stops this by erasing the draft."""
    with drafting(name) as draft:
        # The draft's folder exists by now: an earlier forget shows here, and a later one erases it.
        if not client.is_indexed():
            raise NotFoundError(_FORGOTTEN)

        def check_still_wanted() -> None:
            if not keep_alive(draft):
                raise NotFoundError(_FORGOTTEN)
            if is_unwanted():
                raise CancelledError

        try:
            check_still_wanted()
            write(draft, check_still_wanted)
            return publish(draft)
        except (CrossviewError, OSError):
            was_erased = not keep_alive(draft)
            if was_erased:  # which is why the draft could not be written
                raise NotFoundError(_FORGOTTEN) from None
            raise
