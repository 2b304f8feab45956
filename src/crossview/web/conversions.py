"""Copies that a browser can show, made on demand and kept in a cache of bounded size."""

import contextlib
import os
import threading
import time
import weakref
from collections.abc import Callable
from pathlib import Path

from crossview.index.hits import Hit
from crossview.media.clips import write_clip, write_sound
from crossview.media.photos import read_photo
from crossview.storage import cache_folder, replacing

CACHE_BYTES = 2_000_000_000
PHOTO_SIDE, PLAYBACK_SIDE, CLIP_SIDE = 1500, 720, 4320  # of the short side
LONGEST_SIDE = 16_384  # of a panorama; browsers draw no more


class Conversions:
    def __init__(self, limit_bytes: int = CACHE_BYTES) -> None:
        self._limit = limit_bytes
        self._making: weakref.WeakValueDictionary[str, threading.Semaphore] = weakref.WeakValueDictionary()
        self._slots = threading.Semaphore(4)  # conversions at a time
        self._lock = threading.Lock()

    def photo(self, content: str, source: Path) -> Path:
        def write(draft: Path) -> None:
            picture = read_photo(source, PHOTO_SIDE).picture
            picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
            picture.save(draft, "JPEG", quality=88)

        return self._made(f"{content}.jpg", write)

    def video(self, hit: Hit, source: Path, to_keep: bool) -> Path:
        """The hit's span: at full size and quality if it is to keep, else as quickly as possible."""
        span, side = (hit.start or 0.0, hit.end or 0.0), CLIP_SIDE if to_keep else PLAYBACK_SIDE
        name = f"{hit.content_id}-{span[0]:.3f}-{span[1]:.3f}-{side}.mp4"
        if hit.kind == "audio":
            return self._made(name, lambda draft: write_sound(source, draft, *span))
        return self._made(name, lambda draft: write_clip(source, draft, *span, side, not to_keep, hit.duration))

    def _made(self, name: str, write: Callable[[Path], object]) -> Path:
        file = cache_folder("converted") / name
        with self._lock:
            turn = self._making.setdefault(name, threading.Semaphore())  # so that each file is made once
        with turn:
            if not file.exists():
                with self._slots, replacing(file) as draft:
                    write(draft)
                self._trim(keep=file)
        # The access time says when it was last wanted. The other one is in its ETag, and must not change mid-play.
        os.utime(file, ns=(time.time_ns(), file.stat().st_mtime_ns))
        return file

    def _trim(self, keep: Path) -> None:
        """Delete those that were wanted longest ago."""
        total = 0
        with contextlib.suppress(OSError):  # another thread is trimming too, or Windows holds a file open
            files = {file: file.stat() for file in keep.parent.glob("[!.]*")}
            for file in sorted(files, key=lambda file: (file != keep, -files[file].st_atime_ns)):
                total += files[file].st_size
                if total > self._limit and file != keep:
                    file.unlink()
