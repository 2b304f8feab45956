"""A span of any video as an upright H.264 and AAC file, which every browser and editor plays."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from crossview.errors import UnreadableError
from crossview.media.videos import SOUND_RATE, Video

_TICK = Fraction(1, 90_000)
_BT601 = 6  # the matrix that frames are converted with, in FFmpeg's numbering


def write_clip(source: Path, target: Path, start_s: float, end_s: float, short_side: int, fast: bool) -> None:
    """The clip's time 0 is start_s. `fast` trades size for speed."""
    with Video(source) as video, av.open(str(target), "w", format="mp4", options={"movflags": "faststart"}) as clip:
        options = {"preset": "ultrafast", "crf": "23"} if fast else {"preset": "veryfast", "crf": "18"}
        pictures = clip.add_stream("libx264", Fraction(video.facts.frame_rate or 25), options, time_base=_TICK)
        pictures.codec_context.colorspace = _BT601
        sound = clip.add_stream("aac", SOUND_RATE, layout="stereo") if video.has_sound else None
        last_tick = -1
        for shown in video.timeline(short_side, start_s):
            tick = round(max(shown.start_s - start_s, 0) / _TICK) if last_tick >= 0 else 0
            if shown.start_s >= end_s - 1e-3 and last_tick >= 0:
                break
            if shown.end_s <= start_s + 1e-3 or tick <= last_tick:
                continue
            frame = av.VideoFrame.from_ndarray(np.asarray(shown.picture()))
            if last_tick < 0:
                pictures.width, pictures.height = (max(2, side // 2 * 2) for side in (frame.width, frame.height))
            frame.pts, frame.time_base, last_tick = tick, _TICK, tick
            clip.mux(pictures.encode(frame))
        if last_tick < 0:
            raise UnreadableError(source, f"it has no picture at {start_s:.0f} s")
        clip.mux(pictures.encode())
        if sound:
            written = 0
            with Video(source) as again:
                for samples in again.sound(start_s, end_s):
                    piece = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples), "fltp", "stereo")
                    piece.sample_rate, piece.pts, piece.time_base = SOUND_RATE, written, Fraction(1, SOUND_RATE)
                    clip.mux(sound.encode(piece))
                    written += piece.samples
            clip.mux(sound.encode())
