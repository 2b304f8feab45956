"""Videos as upright pictures at a player's times."""

import contextlib
import io
import itertools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from PIL import Image

from crossview.errors import UnreadableError
from crossview.media.facts import Facts, video_facts
from crossview.media.sampling import Shown, View, sample_views

SOUND_RATE = 48_000
_MAX_TIME_JUMP_S = 10  # in a broadcast stream, a larger step is a splice and not a pause
_OPEN_OPTIONS: dict[str, Any] = {
    # A playlist dressed up as a video must not make FFmpeg open other files or the network.
    "container_options": {"protocol_whitelist": "none"},
    **({"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}),
}


class Video:
    """An open video file. `facts` is complete once `sample` has run to its end.

    With length_s from an earlier `sample`, a stream whose timestamps start again midway is known not to be seekable.
    """

    def __init__(self, path: Path, length_s: float | None = None) -> None:
        self.path, self._length_s = path, length_s
        self._scaler = VideoReformatter()
        with self.naming_errors(), contextlib.ExitStack() as opened:
            file = opened.enter_context(_Source(path))
            if not path.stat().st_size:
                raise UnreadableError(path, "the file is empty")
            self._container = opened.enter_context(av.open(file, "r", **_OPEN_OPTIONS))
            self._stream = self._main_stream()
            self._stream.thread_type = "AUTO"
            self._opened = opened.pop_all()
        stream, container = self._stream, self._container
        self._origin_s = (container.start_time or 0) / av.time_base  # the timestamp of a player's zero
        self._rate = stream.guessed_rate or stream.average_rate
        tags = {key: value for source in (*container.streams, container) for key, value in source.metadata.items()}
        self.facts = Facts(
            "video",
            stream.width,
            stream.height,
            duration_s=container.duration / av.time_base if container.duration else None,
            frame_rate=str(self._rate) if self._rate else None,
            **video_facts(tags),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def sample(self, short_side: int) -> Iterator[View]:
        """The frames worth encoding, in order. Holds a few frames at a time, whatever the length."""
        with self.naming_errors():
            yield from sample_views(self.timeline(short_side), self.facts.duration_s)

    def _main_stream(self) -> av.VideoStream:
        streams = [s for s in self._container.streams.video if av.stream.Disposition.attached_pic not in s.disposition]
        if not streams:
            raise UnreadableError(
                self.path, "it has sound only" if self._container.streams.audio else "it has no video"
            )
        best = self._container.streams.best("video")
        stream = next((stream for stream in streams if stream is best), streams[0])
        if stream.codec_context is None:
            raise UnreadableError(self.path, "there is no decoder for its video")
        return stream

    def timeline(self, short_side: int, from_s: float = 0) -> Iterator[Shown]:
        """Every frame with the span for which a player shows it, counted from the start of the file.

        With from_s, it begins at a keyframe before that time.
        """
        step_s = 1 / float(self._rate or 25)
        origin_s = self._origin_s
        last, last_s = None, -step_s
        for frame in self._decode_from(self._stream, from_s):
            time_s = last_s + step_s if frame.time is None else frame.time - origin_s
            if last is not None and self._is_broadcast and not -1 < time_s - last_s < _MAX_TIME_JUMP_S:
                origin_s, time_s = origin_s + time_s - last_s - step_s, last_s + step_s
            time_s = max(time_s, last_s, 0)
            if last is None:
                width, height = self._shown_size(frame)[:: -1 if frame.rotation % 180 else 1]
                self.facts = replace(self.facts, width=width, height=height, first_frame_s=time_s)
            else:
                yield self._shown(last, last_s, time_s, short_side)
            last, last_s = frame, time_s
        if last is None:
            raise UnreadableError(self.path, "none of its frames can be decoded")
        end_s = last_s + (float(last.duration * last.time_base) if last.duration and last.time_base else step_s)
        stated_s = 0 if self._is_broadcast else self.facts.duration_s or 0  # a broadcast's is only a guess
        self.facts = replace(self.facts, duration_s=max(end_s, stated_s))
        yield self._shown(last, last_s, end_s, short_side)

    def sound(self, start_s: float, end_s: float) -> Iterator[np.ndarray]:
        """A span's stereo samples, in pieces (2, N) at SOUND_RATE. Silence fills a late start."""
        resamplers: dict[object, av.AudioResampler] = {}  # a broadcast changes between stereo and surround
        place, wanted = None, round((end_s - start_s) * SOUND_RATE)  # in samples from start_s
        for frame in self._decode_from(self._sounds()[0], start_s):
            if place is None:
                place = min(round(((frame.time or 0) - self._origin_s - start_s) * SOUND_RATE), wanted)
                if place > 0:
                    yield np.zeros((2, place), np.float32)
            if (form := (frame.format.name, frame.layout.name, frame.sample_rate)) not in resamplers:
                resamplers[form] = av.AudioResampler("fltp", "stereo", SOUND_RATE)
            for piece in resamplers[form].resample(frame):
                if (samples := piece.to_ndarray()[:, max(0, -place) : max(0, wanted - place)]).size:
                    yield samples
                place += piece.samples
            if place >= wanted:
                return

    @property
    def has_sound(self) -> bool:
        return bool(self._sounds())

    @property
    def browser_type(self) -> str | None:
        """Its media type, if every browser plays it as it is and with our times."""
        names, codec = self._container.format.name.split(","), self._stream.codec_context
        video = {codec.codec.canonical_name}
        sounds = {stream.codec_context.codec.canonical_name for stream in self._sounds()[:1]}
        if codec.pix_fmt not in ("yuv420p", "yuvj420p") or abs(self._origin_s) > 0.25:
            return None
        if "mp4" in names and video <= {"h264", "av1"} and sounds <= {"aac", "mp3"}:
            return "video/mp4"
        is_webm = "webm" in names and self.path.suffix.lower() == ".webm" and self._container.duration
        return "video/webm" if is_webm and video <= {"vp8", "vp9", "av1"} and sounds <= {"opus", "vorbis"} else None

    @property
    def _is_broadcast(self) -> bool:
        return av.format.Flags.ts_discont in av.format.Flags(self._container.format.flags)

    def _sounds(self) -> list[av.AudioStream]:
        return [stream for stream in self._container.streams.audio if stream.codec_context is not None]

    def _decode_from(self, stream: av.VideoStream | av.AudioStream, time_s: float) -> Iterator[Any]:
        """A file with no table of keyframes may land too late, and is then tried from further back."""
        is_spliced = self._is_broadcast and self._length_s and abs(self._length_s - (self.facts.duration_s or 0)) > 2
        if time_s <= 0 or is_spliced:
            return self._decode(stream)
        for lead_s in (0, 10, 100, time_s + 1):
            with contextlib.suppress(av.FFmpegError):
                self._container.seek(max(0, round((self._origin_s + time_s - lead_s) * av.time_base)))
            first = next(frames := self._decode(stream), None)
            if first is not None and (lead_s > time_s or (first.time or 0) - self._origin_s <= time_s):
                return itertools.chain([first], frames)
        return iter(())

    def _decode(self, stream: av.VideoStream | av.AudioStream) -> Iterator[Any]:
        """Like a player, go on past a damaged packet, and stop where a cut file ends."""
        with contextlib.suppress(av.InvalidDataError, av.EOFError):
            for packet in self._container.demux(stream):
                with contextlib.suppress(av.FFmpegError):
                    yield from packet.decode()

    def _shown_size(self, frame: av.VideoFrame) -> tuple[int, int]:
        return max(1, round(frame.width * (self._stream.sample_aspect_ratio or 1))), frame.height

    def _shown(self, frame: av.VideoFrame, start_s: float, end_s: float, short_side: int) -> Shown:
        def picture() -> Image.Image:
            size = self._shown_size(frame)
            width, height = (max(1, round(side * min(1, short_side / min(size)))) for side in size)
            scaled = self._scaler.reformat(frame, width, height, "rgb24", interpolation="AREA")
            return Image.fromarray(scaled.to_ndarray()).rotate(frame.rotation, expand=True)

        return Shown(start_s, end_s, picture)

    @contextlib.contextmanager
    def naming_errors(self) -> Iterator[None]:
        try:
            yield
        except (av.InvalidDataError, av.EOFError):
            raise UnreadableError(self.path, "it is damaged, or not a video in a known format") from None
        except (av.FFmpegError, OSError, ValueError) as error:
            raise UnreadableError(self.path, getattr(error, "strerror", None) or str(error)) from None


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
