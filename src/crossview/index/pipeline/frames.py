"""What is read from a file on its way to the model and the store."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crossview.configs import ImageConfig
from crossview.errors import UnreadableError
from crossview.media.facts import Facts
from crossview.media.files import read_views, whole_checksum
from crossview.media.previews import perceptual_hash, thumbnail
from crossview.media.sampling import View
from crossview.models.pictures import decode_side, fit_picture

_CHECKSUM_PATIENCE_S = 0.25  # how long a decoded video waits for its checksum


class Source(NamedTuple):
    path: Path
    content: str
    with_audio: bool = False
    with_checksum: bool = False


@dataclass
class Frame:
    """A photo or a sampled frame. The model trades its pixels for the last three."""

    content: str
    time_s: float
    start_s: float
    end_s: float
    pixels: np.ndarray | None
    thumbnail: bytes
    perceptual_hash: int
    vector: np.ndarray | None = None
    tokens: np.ndarray | None = None
    runtime: str | None = None


@dataclass(frozen=True)
class Finished:
    """Follows a file's last frame, with its facts or with the reason why it could not be read."""

    content: str
    outcome: Facts | UnreadableError
    checksum: str | None = None  # of all the file's bytes, if asked for and ready in time


class _ChecksumAlongside:
    """Reads a file whole in a thread while it is decoded, when its bytes come from the disk anyway.

    With the checksum, a later scan can tell a touched or moved video from an edited one.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._checksum: str | None = None
        self._is_stopped = False
        self._thread = threading.Thread(target=self._read, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._is_stopped = True

    def result(self) -> str | None:
        """Return None if it was not started, or is not ready within a moment."""
        if self._thread.is_alive():
            self._thread.join(_CHECKSUM_PATIENCE_S)
        return self._checksum

    def _read(self) -> None:
        with contextlib.suppress(UnreadableError, CancelledError):
            self._checksum = whole_checksum(self._path, self._raise_if_stopped)

    def _raise_if_stopped(self) -> None:
        if self._is_stopped:
            raise CancelledError


def read_frames(
    source: Source, config: ImageConfig, on_progress: Callable[[], None]
) -> Iterator[Frame | Finished]:
    path, content, with_audio, with_checksum = source
    checksum = _ChecksumAlongside(path)
    if with_checksum:
        checksum.start()
    try:
        for part in read_views(path, decode_side(config), with_audio, on_progress):
            if isinstance(part, View):
                previews = thumbnail(part.picture), perceptual_hash(part.picture)
                yield Frame(
                    content,
                    part.time_s,
                    part.start_s,
                    part.end_s,
                    fit_picture(part.picture, config),
                    *previews,
                )
            else:
                yield Finished(content, part, checksum.result())
    except UnreadableError as error:
        yield Finished(content, error)
    except Exception as error:  # whatever one odd file does to a decoder, the others go on
        yield Finished(content, UnreadableError(path, str(error) or type(error).__name__))
    finally:
        checksum.stop()
