"""An edit as the JSON that the OpenTimelineIO library would write.

The library itself is not needed for so little, and it has no wheels for the newest Pythons.
"""

import json
from typing import Any

from crossview.export.sequence import TITLE, Edit, TimelineClip

Json = dict[str, Any]


def write_otio(edit: Edit) -> str:
    """Return a timeline with a track for the picture, and one for the sound if there is any."""
    pictures = []
    sounds = []
    for number, clip in enumerate(edit.clips, start=1):
        pictures.append(_clip_or_gap(clip, number, is_on_track=clip.has_picture))
        sounds.append(_clip_or_gap(clip, number, is_on_track=clip.channel_count > 0))

    tracks = [_item("Track.1", "Moments") | {"children": pictures, "kind": "Video"}]
    if any(clip.channel_count for clip in edit.clips):
        tracks.append(_item("Track.1", "Sound") | {"children": sounds, "kind": "Audio"})
    timeline = _object("Timeline.1", TITLE) | {
        "global_start_time": _time(0, float(edit.timecodes.rate)),
        "tracks": _item("Stack.1", "tracks") | {"children": tracks},
    }
    return json.dumps(timeline, indent=4, ensure_ascii=False)


def _clip_or_gap(clip: TimelineClip, number: int, is_on_track: bool) -> Json:
    if not is_on_track:
        return _gap(clip)
    media = _object("ExternalReference.1", clip.name) | {
        "available_range": _range(clip.file_frames, clip),
        "available_image_bounds": None,
        "target_url": clip.excerpt.hit.path.as_uri(),
    }
    return _item("Clip.2", clip.name) | {
        # The format has no links of its own, so this ties sound to picture in Resolve's way.
        "metadata": {"Resolve_OTIO": {"Link Group ID": number}},
        "source_range": _range(clip.frames, clip),
        "markers": _markers(clip),
        "media_references": {"DEFAULT_MEDIA": media},
        "active_media_reference_key": "DEFAULT_MEDIA",
    }


def _markers(clip: TimelineClip) -> list[Json]:
    if not clip.marker_name:
        return []
    marker = _object("Marker.2", clip.marker_name)
    marker |= {"color": "GREEN", "marked_range": _range(clip.moment_frames, clip), "comment": ""}
    return [marker]


def _gap(clip: TimelineClip) -> Json:
    """Return what fills a clip's time on a track for which its file has nothing."""
    return _item("Gap.1", "") | {"source_range": _range(range(len(clip.frames)), clip)}


def _object(schema: str, name: str) -> Json:
    return {"OTIO_SCHEMA": schema, "metadata": {}, "name": name}


def _item(schema: str, name: str) -> Json:
    """Return the fields that a clip, a gap, a track and a stack have in common."""
    return _object(schema, name) | {
        "source_range": None,
        "effects": [],
        "markers": [],
        "enabled": True,
        "color": None,
    }


def _range(frames: range, clip: TimelineClip) -> Json:
    rate = float(clip.timecodes.rate)
    return {
        "OTIO_SCHEMA": "TimeRange.1",
        "duration": _time(len(frames), rate),
        "start_time": _time(frames.start, rate),
    }


def _time(frames: int, rate: float) -> Json:
    return {"OTIO_SCHEMA": "RationalTime.1", "rate": rate, "value": float(frames)}
