"""Files that hold only sound."""

from pathlib import Path

import av
from PIL import Image, ImageDraw

from crossview.media.facts import Facts, video_facts
from crossview.media.recordings import Recording

_SIDE = 256
_BROWSER_TYPES = {
    "mp3": "audio/mpeg",
    "flac": "audio/flac",
    "wav": "audio/wav",
    "ogg": "audio/ogg",
    "mov": "audio/mp4",
}


def sound_facts(path: Path) -> Facts | None:
    """None if it has moving pictures, or no sound. Cover art does not move."""
    with Recording(path) as recording, recording.naming_errors():
        streams = recording.container.streams.video
        if not recording.has_sound or any(
            av.stream.Disposition.attached_pic not in s.disposition for s in streams
        ):
            return None
        pieces = recording.sound(
            0, float("inf"), 1000, "mono"
        )  # decoded only if it states no length
        length_s = recording.stated_duration_s or sum(piece.shape[1] for piece in pieces) / 1000
        return Facts("audio", _SIDE, _SIDE, duration_s=length_s, **video_facts(recording.tags))


def sound_sign() -> Image.Image:
    """What stands for it in a grid."""
    draw = ImageDraw.Draw(sign := Image.new("RGB", (_SIDE, _SIDE), "#2b3038"))
    for place, height in enumerate([14, 34, 58, 26, 46, 30, 12]):
        draw.rounded_rectangle(
            (62 + 20 * place, 128 - height, 72 + 20 * place, 128 + height), 5, "#7aa7ff"
        )
    return sign


def browser_type(path: Path) -> str | None:
    with Recording(path) as recording:
        return _BROWSER_TYPES.get(recording.container.format.name.partition(",")[0])
