"""Moments for an editing program: as OpenTimelineIO, as a CMX 3600 EDL, or as CSV."""

import csv
import io
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from crossview.errors import UsageError
from crossview.hits import Hit
from crossview.media.facts import Facts
from crossview.media.timecodes import Timecodes

FORMATS = ("otio", "edl", "csv")

_DEFAULT_FRAME_RATE = 25
_MAX_EDL_EVENTS = 999
_CSV_COLUMNS = ("media", "kind", "start", "end", "frame_rate", "source_in", "source_out")
_BREAKS_A_LINE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


@dataclass(frozen=True)
class TimelineClip:
    """A hit's span in whole frames, counted as the file's own timecode counts them."""

    hit: Hit
    timecodes: Timecodes
    origin_frame: int  # the number of the file's first frame
    origin_s: float  # and its time

    @classmethod
    def of(cls, hit: Hit, facts: Facts, rate: Fraction | None = None) -> "TimelineClip":
        """Return a video hit's clip. With a rate, its file is counted at that, not at its own."""
        file_rate = Fraction(facts.frame_rate or _DEFAULT_FRAME_RATE)
        drops_frames = ";" in (facts.start_timecode or "")
        file_timecodes = Timecodes(file_rate, drops_frames)
        timecodes = Timecodes(rate or file_rate, drops_frames)
        origin_frame = timecodes.frame(
            facts.start_timecode, fields_per_second=file_timecodes.nominal
        )
        return cls(hit, timecodes, origin_frame, facts.first_frame_s or 0)

    @property
    def rate(self) -> float:
        return float(self.timecodes.rate)

    @property
    def first_frame(self) -> int:
        return self._frame_at(self.hit.start)

    @property
    def stop_frame(self) -> int:
        """The frame after the last. A clip has at least one."""
        return max(self.first_frame + 1, self._frame_at(self.hit.end))

    @property
    def source_in(self) -> str:
        return self.timecodes.text(self.first_frame)

    @property
    def source_out(self) -> str:
        return self.timecodes.text(self.stop_frame)

    def _frame_at(self, time_s: float | None) -> int:
        elapsed_s = (time_s or 0) - self.origin_s
        return self.origin_frame + max(0, round(elapsed_s * self.timecodes.rate))


def timeline_format(name: str) -> str:
    """Return one of `FORMATS`, given a file's name or the format's own."""
    suffix = name.rpartition(".")[2].lower()
    if suffix not in FORMATS:
        raise UsageError(f"Cannot export to {name}; end its name in .otio, .edl or .csv.")
    return suffix


def write_timeline(hits: Sequence[Hit], facts_of: Callable[[Hit], Facts], form: str) -> bytes:
    """Return a file that holds the hits end to end.

    A timeline has only a picture track, so only the CSV lists photos and audio.
    """
    videos = [(hit, facts_of(hit)) for hit in hits if hit.kind == "video"]
    clips = [TimelineClip.of(hit, facts) for hit, facts in videos]
    if form == "csv":
        # Excel knows UTF-8 only by the mark at the start.
        return _csv(hits, clips).encode("utf-8-sig", "backslashreplace")
    if not clips:
        raise UsageError(
            "There is no moment of a video to export; only .csv can list photos and audio."
        )
    if form == "otio":
        text = _otio(clips)
    else:
        rate = clips[0].timecodes.rate  # an EDL has one rate, so all are counted at the first's
        text = _edl([TimelineClip.of(hit, facts, rate) for hit, facts in videos])
    return text.encode("utf-8", "backslashreplace")


def _otio(clips: Sequence[TimelineClip]) -> str:
    """Return the JSON that the OpenTimelineIO library would write.

    The library itself is not needed for so little, and it has no wheels for the newest Pythons.
    """
    children = [_otio_clip(clip) for clip in clips]
    track = _otio_item("Track.1", "Moments") | {"children": children, "kind": "Video"}
    stack = _otio_item("Stack.1", "tracks") | {"children": [track]}
    timeline = _otio_object("Timeline.1", "crossview")
    timeline |= {"global_start_time": None, "tracks": stack}
    return json.dumps(timeline, indent=4, ensure_ascii=False)


def _otio_clip(clip: TimelineClip) -> dict[str, Any]:
    file_frames = round(((clip.hit.duration or 0) - clip.origin_s) * clip.rate)
    file_stop_frame = max(clip.origin_frame + file_frames, clip.stop_frame)
    media = _otio_object("ExternalReference.1", "") | {
        "available_range": _otio_range(clip.origin_frame, file_stop_frame, clip.rate),
        "available_image_bounds": None,
        "target_url": clip.hit.path.as_uri(),
    }
    return _otio_item("Clip.2", _one_line(clip.hit.path.name)) | {
        "source_range": _otio_range(clip.first_frame, clip.stop_frame, clip.rate),
        "media_references": {"DEFAULT_MEDIA": media},
        "active_media_reference_key": "DEFAULT_MEDIA",
    }


def _otio_object(schema: str, name: str) -> dict[str, Any]:
    return {"OTIO_SCHEMA": schema, "metadata": {}, "name": name}


def _otio_item(schema: str, name: str) -> dict[str, Any]:
    """Return the fields that a clip, a track and a stack have in common."""
    return _otio_object(schema, name) | {
        "source_range": None,
        "effects": [],
        "markers": [],
        "enabled": True,
        "color": None,
    }


def _otio_range(first_frame: int, stop_frame: int, rate: float) -> dict[str, Any]:
    return {
        "OTIO_SCHEMA": "TimeRange.1",
        "duration": _otio_time(stop_frame - first_frame, rate),
        "start_time": _otio_time(first_frame, rate),
    }


def _otio_time(frames: int, rate: float) -> dict[str, Any]:
    return {"OTIO_SCHEMA": "RationalTime.1", "rate": rate, "value": float(frames)}


def _edl(clips: Sequence[TimelineClip]) -> str:
    """Return an edit decision list: for each clip, where it lies in its file and in the edit."""
    if len(clips) > _MAX_EDL_EVENTS:
        raise UsageError(
            f"An EDL holds at most {_MAX_EDL_EVENTS} moments; export to .otio instead."
        )
    edit_timecodes = clips[0].timecodes
    counting = "DROP FRAME" if edit_timecodes.drop_frame else "NON-DROP FRAME"
    lines = ["TITLE: crossview", f"FCM: {counting}"]
    edit_frame = 0
    for number, clip in enumerate(clips, start=1):
        record_in = edit_timecodes.text(edit_frame)
        edit_frame += clip.stop_frame - clip.first_frame
        record_out = edit_timecodes.text(edit_frame)
        times = f"{clip.source_in} {clip.source_out} {record_in} {record_out}"
        lines += [
            "",
            f"{number:03}  AX       V     C        {times}",
            f"* FROM CLIP NAME: {_one_line(clip.hit.path.name)}",
            f"* FROM CLIP: {_one_line(str(clip.hit.path))}",
        ]
    return "\r\n".join(lines) + "\r\n"


def _csv(hits: Sequence[Hit], clips: Sequence[TimelineClip]) -> str:
    """Return a row for each hit. `clips` are those of the videos among them, in order."""
    text = io.StringIO()
    table = csv.DictWriter(text, _CSV_COLUMNS)
    table.writeheader()
    remaining_clips = iter(clips)
    for hit in hits:
        # A path is absolute, so no cell can begin a spreadsheet's formula.
        row = {"media": str(hit.path), "kind": str(hit.kind)}
        if hit.kind in ("video", "audio"):
            row["start"] = f"{hit.start:.3f}"
            row["end"] = f"{hit.end:.3f}"
        if hit.kind == "video":
            clip = next(remaining_clips)
            row["frame_rate"] = f"{clip.rate:.6g}"
            row["source_in"] = clip.source_in
            row["source_out"] = clip.source_out
        table.writerow(row)
    return text.getvalue()


def _one_line(text: str) -> str:
    return _BREAKS_A_LINE.sub("?", text)
