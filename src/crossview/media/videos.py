"""Videos as upright pictures at a player's times."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import av
from av.video.reformatter import Interpolation, VideoReformatter
from PIL import Image

from crossview.errors import UnreadableError
from crossview.media.facts import Facts, video_facts
from crossview.media.hdr import HLG, PQ, tone_mapped
from crossview.media.recordings import Recording
from crossview.media.sampling import LONGEST_STEP, Shown, View, interval_for, sample_views
from crossview.media.skimming import skimmed

_MAX_TIME_JUMP_S = 10  # in a broadcast stream, a larger step is a splice and not a pause
_WORTH_SEEKING_S = 10
_SMALL_PIXELS = 640 * 480  # up to here, handing a frame to other threads costs more than it saves
# Tone mapping would turn the errors of the quick conversion into a colour cast.
_EXACT_AREA = Interpolation.AREA | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT


class Video(Recording):
    """An open video file. `facts` is complete once `sample` has run to its end."""

    def __init__(self, path: Path, length_s: float | None = None) -> None:
        super().__init__(path, length_s)
        try:
            self._stream = stream = self._main_stream()
        except UnreadableError:
            self._opened.close()
            raise
        self._is_large = stream.width * stream.height > _SMALL_PIXELS
        stream.thread_type = "AUTO" if self._is_large else "NONE"
        self._is_skimmed, self._on_progress = False, lambda: None
        self._scaler = VideoReformatter()
        self._rate = stream.guessed_rate or stream.average_rate
        self.facts = Facts(
            "video",
            stream.width,
            stream.height,
            duration_s=self.stated_duration_s,
            frame_rate=str(self._rate) if self._rate else None,
            **video_facts(self.tags),
        )

    def sample(
        self, short_side: int, on_progress: Callable[[], None] = lambda: None
    ) -> Iterator[View]:
        """The frames worth encoding, in order. Holds a few frames at a time, whatever the length."""
        self._is_skimmed, self._on_progress = (
            self._is_large,
            on_progress,
        )  # a small one is decoded in no time
        with self.naming_errors():
            yield from sample_views(self.timeline(short_side), self.facts.duration_s)

    def length_s(self) -> float:
        """As the file states it, or else by decoding it all."""
        if self.stated_duration_s:
            return self.stated_duration_s
        with Video(self.path) as again, again.naming_errors():
            return max(shown.end_s for shown in again.timeline(1))

    def pictures_at(self, times_s: Iterable[float], short_side: int) -> Iterator[Image.Image]:
        """What is on screen at each of these rising times. Past the end, that is the last frame."""
        frames: Iterator[Shown] | None = None
        shown: Shown | None = None
        with self.naming_errors():
            for time_s in times_s:
                is_far = (
                    shown and time_s - shown.end_s > _WORTH_SEEKING_S and not self._is_broadcast
                )
                frames = self.timeline(short_side, time_s) if frames is None or is_far else frames
                while (shown is None or shown.end_s <= time_s) and (
                    following := next(frames, None)
                ):
                    shown = following
                assert shown is not None
                yield shown.picture()

    def _main_stream(self) -> av.VideoStream:
        streams = [
            s
            for s in self.container.streams.video
            if av.stream.Disposition.attached_pic not in s.disposition
        ]
        if not streams:
            raise UnreadableError(
                self.path,
                "it has sound only, which index --speech reads"
                if self.container.streams.audio
                else "it has no video",
            )
        best = self.container.streams.best("video")
        stream = next((stream for stream in streams if stream is best), streams[0])
        if stream.codec_context is None:
            raise UnreadableError(self.path, "there is no decoder for its video")
        return stream

    def timeline(self, short_side: int, from_s: float = 0) -> Iterator[Shown]:
        """Every frame with the span for which a player shows it, counted from the start of the file.

        With from_s, it begins at a keyframe before that time.
        """
        step_s = 1 / float(self._rate or 25)
        origin_s = self.origin_s
        last, last_s = None, -step_s
        for frame in self._decode_from(self._stream, from_s):
            time_s = last_s + step_s if frame.time is None else frame.time - origin_s
            if (
                last is not None
                and self._is_broadcast
                and not -1 < time_s - last_s < _MAX_TIME_JUMP_S
            ):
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
        end_s = last_s + (
            float(last.duration * last.time_base) if last.duration and last.time_base else step_s
        )
        stated_s = (
            0 if self._is_broadcast else self.facts.duration_s or 0
        )  # a broadcast's is only a guess
        self.facts = replace(self.facts, duration_s=max(end_s, stated_s))
        yield self._shown(last, last_s, end_s, short_side)

    @property
    def browser_type(self) -> str | None:
        """Its media type, if every browser plays it as it is and with our times."""
        names, codec = self.container.format.name.split(","), self._stream.codec_context
        video = {codec.codec.canonical_name}
        sounds = {stream.codec_context.codec.canonical_name for stream in self._sounds()[:1]}
        if codec.pix_fmt not in ("yuv420p", "yuvj420p") or abs(self.origin_s) > 0.25:
            return None
        if "mp4" in names and video <= {"h264", "av1"} and sounds <= {"aac", "mp3"}:
            return "video/mp4"
        is_webm = (
            "webm" in names and self.path.suffix.lower() == ".webm" and self.container.duration
        )
        return (
            "video/webm"
            if is_webm and video <= {"vp8", "vp9", "av1"} and sounds <= {"opus", "vorbis"}
            else None
        )

    def _decode(self, stream: av.VideoStream | av.AudioStream) -> Iterator[Any]:
        if self._is_skimmed and stream is self._stream:
            return skimmed(
                self._packets(stream),
                self._stream,
                LONGEST_STEP * interval_for(self.stated_duration_s),
            )
        return super()._decode(stream)

    def _packets(self, stream: av.VideoStream | av.AudioStream) -> Iterator[av.Packet]:
        for packet in super()._packets(stream):
            self._on_progress()
            yield packet

    def _shown_size(self, frame: av.VideoFrame) -> tuple[int, int]:
        return max(1, round(frame.width * (self._stream.sample_aspect_ratio or 1))), frame.height

    def _shown(self, frame: av.VideoFrame, start_s: float, end_s: float, short_side: int) -> Shown:
        def picture() -> Image.Image:
            size = self._shown_size(frame)
            width, height = (max(1, round(side * min(1, short_side / min(size)))) for side in size)
            method = _EXACT_AREA if frame.color_trc in (PQ, HLG) else Interpolation.AREA
            scaled = self._scaler.reformat(
                frame,
                width,
                height,
                "rgb24",
                interpolation=method,
                threads=0 if self._is_large else 1,
            )
            shown = tone_mapped(
                Image.fromarray(scaled.to_ndarray()), frame.color_trc, frame.color_primaries
            )
            return shown.rotate(frame.rotation, expand=True)

        return Shown(start_s, end_s, picture)
