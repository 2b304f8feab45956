"""A file of sound, video or both, opened safely, and its sound at a player's times."""

import contextlib
import io
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Self

import av
import numpy as np

from crossview.errors import UnreadableError

SOUND_RATE = 48_000
_OPEN_OPTIONS: dict[str, Any] = {
    # A playlist dressed up as a video must not make FFmpeg open other files or the network.
    "container_options": {"protocol_whitelist": "none"},
    **({"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}),
}


def decoded(packets: Iterable[av.Packet]) -> Iterator[Any]:
    """Like a player, go on past a damaged packet."""
    for packet in packets:
        with contextlib.suppress(av.FFmpegError):
            yield from packet.decode()


class Recording:
    """With length_s as indexed, a stream whose timestamps start again midway is known not to be seekable."""

    def __init__(self, path: Path, length_s: float | None = None) -> None:
        self.path, self._length_s = path, length_s
        with self.naming_errors(), contextlib.ExitStack() as opened:
            file = opened.enter_context(_Source(path))
            if not path.stat().st_size:
                raise UnreadableError(path, "the file is empty")
            self.container = container = opened.enter_context(av.open(file, "r", **_OPEN_OPTIONS))
            self._opened = opened.pop_all()
        self.origin_s = (
            container.start_time or 0
        ) / av.time_base  # the timestamp of a player's zero
        self.stated_duration_s = container.duration / av.time_base if container.duration else None
        self.tags = {
            key: value
            for each in (*container.streams, container)
            for key, value in each.metadata.items()
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    @property
    def has_sound(self) -> bool:
        return bool(self._sounds())

    def sound(
        self, start_s: float, end_s: float, rate: int = SOUND_RATE, layout: str = "stereo"
    ) -> Iterator[np.ndarray]:
        """A span's samples, in pieces (channels, N). Silence fills a late start."""
        resamplers: dict[
            object, av.AudioResampler
        ] = {}  # a broadcast changes between stereo and surround
        place, wanted = None, round(min((end_s - start_s) * rate, 2**62))  # in samples from start_s
        for frame in self._decode_from(self._sounds()[0], start_s):
            if place is None:
                place = min(round(((frame.time or 0) - self.origin_s - start_s) * rate), wanted)
                if place > 0:
                    yield np.zeros((av.AudioLayout(layout).nb_channels, place), np.float32)
            if (
                form := (frame.format.name, frame.layout.name, frame.sample_rate)
            ) not in resamplers:
                resamplers[form] = av.AudioResampler("fltp", layout, rate)
            for piece in resamplers[form].resample(frame):
                if (samples := piece.to_ndarray()[:, max(0, -place) : max(0, wanted - place)]).size:
                    yield samples
                place += piece.samples
            if place >= wanted:
                return

    def mono(self, start_s: float, end_s: float, rate: int) -> np.ndarray:
        """A span's samples (N,); none if there is no sound."""
        with self.naming_errors():
            pieces = self.sound(start_s, end_s, rate, "mono") if self.has_sound else []
            return np.concatenate([np.zeros(0, np.float32), *(piece[0] for piece in pieces)])

    @contextlib.contextmanager
    def naming_errors(self) -> Iterator[None]:
        try:
            yield
        except (av.InvalidDataError, av.EOFError):
            raise UnreadableError(
                self.path, "it is damaged, or not a video in a known format"
            ) from None
        except (av.FFmpegError, OSError, ValueError) as error:
            raise UnreadableError(
                self.path, getattr(error, "strerror", None) or str(error)
            ) from None

    @property
    def _is_broadcast(self) -> bool:
        return av.format.Flags.ts_discont in av.format.Flags(self.container.format.flags)

    def _sounds(self) -> list[av.AudioStream]:
        return [
            stream for stream in self.container.streams.audio if stream.codec_context is not None
        ]

    def _decode_from(self, stream: av.VideoStream | av.AudioStream, time_s: float) -> Iterator[Any]:
        """A file with no table of keyframes may land too late, and is then tried from further back."""
        is_spliced = (
            self._is_broadcast
            and self._length_s
            and abs(self._length_s - (self.stated_duration_s or 0)) > 2
        )
        if time_s <= 0 or is_spliced:
            return self._decode(stream)
        for lead_s in (0, 10, 100, time_s + 1):
            with contextlib.suppress(av.FFmpegError):
                self.container.seek(max(0, round((self.origin_s + time_s - lead_s) * av.time_base)))
            first = next(frames := self._decode(stream), None)
            if first is not None and (
                lead_s > time_s or (first.time or 0) - self.origin_s <= time_s
            ):
                return itertools.chain([first], frames)
        return iter(())

    def _decode(self, stream: av.VideoStream | av.AudioStream) -> Iterator[Any]:
        return decoded(self._packets(stream))

    def _packets(self, stream: av.VideoStream | av.AudioStream) -> Iterator[av.Packet]:
        """Up to where a cut file ends."""
        with contextlib.suppress(av.InvalidDataError, av.EOFError):
            yield from self.container.demux(stream)


class _Source(io.FileIO):
    """A file whose name FFmpeg never takes for a URL or a pattern, and whose seeks fail in FFmpeg's way."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.name = "video" + (path.suffix if path.suffix.isascii() else "")

    def seek(self, offset: int, whence: int = 0, /) -> int:
        try:
            return super().seek(offset, whence)
        except OSError:
            return -1
