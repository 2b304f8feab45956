"""Copies that a browser can show, made on demand and kept in a cache of bounded size."""

import contextlib
import os
import threading
import time
import uuid
from collections.abc import Callable
from pathlib import Path

from crossview.media.clips import write_clip
from crossview.media.photos import read_photo
from crossview.storage import cache_folder

CACHE_BYTES = 2_000_000_000
PHOTO_SIDE, PLAYBACK_SIDE, CLIP_SIDE = 1500, 720, 4320  # of the short side


class Conversions:
    def __init__(self, limit_bytes: int = CACHE_BYTES) -> None:
        self._limit = limit_bytes
        # A fixed few, shared by name: a file is made once, and no more than this many at a time.
        self._locks = [threading.Lock() for _ in range(4)]

    def photo(self, content: str, source: Path) -> Path:
        return self._made(
            f"{content}.jpg", lambda draft: read_photo(source, PHOTO_SIDE).picture.save(draft, "JPEG", quality=88)
        )

    def video(self, content: str, source: Path, start_s: float, end_s: float, to_keep: bool) -> Path:
        """At full size and quality if it is to keep; else as quickly as possible."""
        side = CLIP_SIDE if to_keep else PLAYBACK_SIDE
        name = f"{content}-{start_s:.3f}-{end_s:.3f}-{side}.mp4"
        return self._made(name, lambda draft: write_clip(source, draft, start_s, end_s, side, fast=not to_keep))

    def _made(self, name: str, write: Callable[[Path], object]) -> Path:
        file = cache_folder("converted") / name
        with contextlib.nullcontext() if file.exists() else self._locks[hash(name) % len(self._locks)]:
            if not file.exists():
                draft = file.with_name(f"{uuid.uuid4().hex}.tmp")
                try:
                    write(draft)
                    draft.replace(file)
                finally:
                    draft.unlink(missing_ok=True)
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
