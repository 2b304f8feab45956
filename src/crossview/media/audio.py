"""Files that hold only sound."""

import functools
import math
from pathlib import Path

from PIL import Image, ImageDraw

from crossview.media.facts import Facts
from crossview.media.previews import thumbnail
from crossview.media.recordings import Recording
from crossview.media.videos import is_cover_art

_COUNTING_RATE = 1000  # samples a second, when sound is decoded only to learn its length
_BROWSER_TYPES = {
    "mp3": "audio/mpeg",
    "flac": "audio/flac",
    "wav": "audio/wav",
    "ogg": "audio/ogg",
    "mov": "audio/mp4",
}


def sound_facts(path: Path) -> Facts | None:
    """Return an audio file's facts, or None for a file with moving pictures or without sound."""
    with Recording(path) as recording, recording.naming_errors():
        if not recording.has_sound or _has_moving_pictures(recording):
            return None
        duration_s = recording.stated_duration_s
        if not duration_s:
            duration_s = _decoded_duration_s(recording)
        return Facts("audio", 0, 0, duration_s=duration_s, start_timecode=recording.timecode)


def browser_type(path: Path) -> str | None:
    """Return the media type under which a browser plays the file, or None if it cannot."""
    with Recording(path) as recording:
        container_format = recording.container.format.name.partition(",")[0]
    return _BROWSER_TYPES.get(container_format)


@functools.cache
def audio_icon() -> bytes:
    """Return the JPEG that is shown for every audio file, in place of a thumbnail."""
    icon = Image.new("RGB", (256, 256), "#2b3038")
    draw = ImageDraw.Draw(icon)
    for number, half_height in enumerate([14, 34, 58, 26, 46, 30, 12]):
        left = 62 + 20 * number
        bar = (left, 128 - half_height, left + 10, 128 + half_height)
        draw.rounded_rectangle(bar, radius=5, fill="#7aa7ff")
    return thumbnail(icon)


def _has_moving_pictures(recording: Recording) -> bool:
    return any(not is_cover_art(stream) for stream in recording.container.streams.video)


def _decoded_duration_s(recording: Recording) -> float:
    pieces = recording.sound(0, math.inf, _COUNTING_RATE, "mono")
    return sum(piece.shape[1] for piece in pieces) / _COUNTING_RATE
