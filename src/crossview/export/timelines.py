"""Moments for an editing program: OpenTimelineIO, a CMX 3600 EDL, or CSV."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction

from crossview.errors import UsageError
from crossview.hits import Hit
from crossview.media.facts import Facts
from crossview.media.timecodes import Timecodes

FORMATS = ("otio", "edl", "csv")


@dataclass(frozen=True)
class Cut:
    """A hit's span in whole frames, counted as the file's own timecode counts them."""

    hit: Hit
    clock: Timecodes
    origin: int  # the number of the file's first frame
    origin_s: float  # and its time

    @classmethod
    def of(cls, hit: Hit, facts: Facts, rate: Fraction | None = None) -> "Cut":
        """With a rate, the file is counted at that one instead of its own."""
        own = Timecodes(Fraction(facts.frame_rate or 25), ";" in (facts.start_timecode or ""))
        clock = Timecodes(rate or own.rate, own.drop_frame)
        return cls(
            hit,
            clock,
            clock.frame(facts.start_timecode, fields_per_second=own.nominal),
            facts.first_frame_s or 0,
        )

    @property
    def first(self) -> int:
        return self._frame_at(self.hit.start)

    @property
    def stop(self) -> int:
        """The frame after the last."""
        return max(self.first + 1, self._frame_at(self.hit.end))

    def _frame_at(self, time_s: float | None) -> int:
        return self.origin + max(0, round(((time_s or 0) - self.origin_s) * self.clock.rate))


def timeline_format(name: str) -> str:
    """From a file's name, or the format's own."""
    if (suffix := name.rpartition(".")[2].lower()) not in FORMATS:
        raise UsageError(f"Cannot export to {name}; end its name in .otio, .edl or .csv.")
    return suffix


def write_timeline(hits: Sequence[Hit], facts_of: Callable[[Hit], Facts], form: str) -> bytes:
    """The hits end to end. A timeline has only a picture track, so only the CSV lists photos and audio."""
    videos = [(hit, facts_of(hit)) for hit in hits if hit.kind == "video"]
    cuts = [Cut.of(*video) for video in videos]
    if form == "csv":
        return _csv(hits, cuts).encode(
            "utf-8-sig", "backslashreplace"
        )  # the mark is how Excel knows UTF-8
    if not cuts:
        raise UsageError(
            "There is no moment of a video to export; only .csv can list photos and audio."
        )
    # An EDL has one rate, so the other files are counted at the first one's.
    text = (
        _otio(cuts)
        if form == "otio"
        else _edl([Cut.of(*video, cuts[0].clock.rate) for video in videos])
    )
    return text.encode("utf-8", "backslashreplace")


def _otio(cuts: Sequence[Cut]) -> str:
    import opentimelineio as otio

    track = otio.schema.Track("Moments")
    for cut in cuts:
        rate = float(cut.clock.rate)

        def frames(first: int, stop: int, rate: float = rate) -> otio.opentime.TimeRange:
            return otio.opentime.TimeRange(
                *(otio.opentime.RationalTime(n, rate) for n in (first, stop - first))
            )

        length = round(((cut.hit.duration or 0) - cut.origin_s) * rate)
        media = otio.schema.ExternalReference(
            cut.hit.path.as_uri(), frames(cut.origin, max(cut.origin + length, cut.stop))
        )
        track.append(
            otio.schema.Clip(_one_line(cut.hit.path.name), media, frames(cut.first, cut.stop))
        )
    return otio.schema.Timeline("crossview", [track]).to_json_string()


def _edl(cuts: Sequence[Cut]) -> str:
    if len(cuts) > 999:
        raise UsageError("An EDL holds at most 999 moments; export to .otio instead.")
    record, at = cuts[0].clock, 0
    lines = ["TITLE: crossview", f"FCM: {'DROP FRAME' if record.drop_frame else 'NON-DROP FRAME'}"]
    for number, cut in enumerate(cuts, 1):
        source = [cut.clock.text(cut.first), cut.clock.text(cut.stop)]
        placed = [record.text(at), record.text(at := at + cut.stop - cut.first)]
        lines += [
            "",
            f"{number:03}  AX       V     C        {' '.join(source + placed)}",
            f"* FROM CLIP NAME: {_one_line(cut.hit.path.name)}",
            f"* FROM CLIP: {_one_line(str(cut.hit.path))}",
        ]
    return "\r\n".join(lines) + "\r\n"


def _csv(hits: Sequence[Hit], cuts: Sequence[Cut]) -> str:
    table, remaining = csv.writer(text := io.StringIO()), iter(cuts)
    table.writerow(["media", "kind", "start", "end", "frame_rate", "source_in", "source_out"])
    for hit in hits:  # a path is absolute, so no cell can begin a spreadsheet's formula
        span = [f"{hit.start:.3f}", f"{hit.end:.3f}", "", "", ""] if hit.kind == "audio" else []
        if hit.kind == "video" and (cut := next(remaining)):
            times = [f"{hit.start:.3f}", f"{hit.end:.3f}", f"{float(cut.clock.rate):.6g}"]
            span = [*times, cut.clock.text(cut.first), cut.clock.text(cut.stop)]
        table.writerow([hit.path, hit.kind, *(span or [""] * 5)])
    return text.getvalue()


def _one_line(text: str) -> str:
    return re.sub("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]", "?", text)
