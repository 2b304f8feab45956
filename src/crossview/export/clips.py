"""A span of any video as an upright H.264 and AAC file, which every browser and editor plays."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image

from crossview.errors import UnreadableError
from crossview.media.recordings import SOUND_RATE, Recording
from crossview.media.sampling import Shown
from crossview.media.videos import Video

_TICK = Fraction(1, 90_000)
_BT601 = 6  # the matrix that frames are converted with, in FFmpeg's numbering


def write_clip(
    source: Path,
    target: Path,
    start_s: float,
    end_s: float,
    short_side: int,
    fast: bool,
    length_s: float | None = None,
    on_progress: Callable[[], None] = lambda: None,
) -> None:
    """The clip's time 0 is start_s. `fast` trades size for speed. length_s is the source's, as indexed.

    on_progress is called for each frame that is decoded, and can stop the work by raising.
    """
    with (
        Video(source, length_s) as video,
        video.naming_errors(),
        av.open(str(target), "w", format="mp4", options={"movflags": "faststart"}) as clip,
    ):
        # Without B-frames: around a frame that is held for long, they confuse the clip's length.
        options = {"bf": "0"} | (
            {"preset": "ultrafast", "crf": "23"} if fast else {"preset": "veryfast", "crf": "18"}
        )
        rate = Fraction(video.facts.frame_rate or 25)
        pictures = clip.add_stream("libx264", rate, options, time_base=_TICK)
        pictures.codec_context.colorspace = _BT601
        sound = clip.add_stream("aac", SOUND_RATE, layout="stereo") if video.has_sound else None
        last_tick = -1
        timeline = video.timeline(short_side, start_s)
        for time_s, picture in _pictures(timeline, start_s, end_s, float(1 / rate), on_progress):
            if last_tick < 0:
                pictures.width, pictures.height = (max(2, side // 2 * 2) for side in picture.size)
            if (tick := round(time_s / _TICK)) > last_tick:
                frame = av.VideoFrame.from_ndarray(np.asarray(picture))
                frame.pts, frame.time_base, last_tick = tick, _TICK, tick
                clip.mux(pictures.encode(frame))
        if last_tick < 0:
            raise UnreadableError(source, f"it has no picture at {start_s:.0f} s")
        clip.mux(pictures.encode())
        if sound:
            with Video(source, length_s) as again:
                for piece in _sound_frames(again.sound(start_s, end_s), on_progress):
                    clip.mux(sound.encode(piece))
            clip.mux(sound.encode())


def write_sound(
    source: Path,
    target: Path,
    start_s: float,
    end_s: float,
    on_progress: Callable[[], None] = lambda: None,
) -> None:
    """The same for a file with no pictures."""
    with (
        Recording(source) as recording,
        recording.naming_errors(),
        av.open(str(target), "w", format="mp4") as clip,
    ):
        sound = clip.add_stream("aac", SOUND_RATE, layout="stereo")
        for piece in _sound_frames(recording.sound(start_s, end_s), on_progress):
            clip.mux(sound.encode(piece))
        clip.mux(sound.encode())


def _pictures(
    timeline: Iterator[Shown],
    start_s: float,
    end_s: float,
    step_s: float,
    on_progress: Callable[[], None],
) -> Iterator[tuple[float, Image.Image]]:
    """Those on screen in the span, with their times in it. One that is held to the end is repeated there."""
    last = None
    for shown in timeline:
        on_progress()
        if last and shown.start_s >= end_s - 1e-3:
            break
        if shown.end_s > start_s + 1e-3:
            yield shown.start_s - start_s if last else 0, shown.picture()
            last = shown
    if (
        last
        and (final_s := min(last.end_s, end_s) - step_s) > max(last.start_s, start_s) + step_s / 2
    ):
        yield final_s - start_s, last.picture()


def _sound_frames(
    pieces: Iterator[np.ndarray], on_progress: Callable[[], None]
) -> Iterator[av.AudioFrame]:
    written = 0
    for samples in pieces:
        on_progress()
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples), "fltp", "stereo")
        frame.sample_rate, frame.pts, frame.time_base = SOUND_RATE, written, Fraction(1, SOUND_RATE)
        written += frame.samples
        yield frame
