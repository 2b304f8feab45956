"""Moments as a file for an editing program: OpenTimelineIO, Final Cut 7 XML, an EDL, or CSV."""

import csv
import io
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

from crossview.errors import Failure, UsageError
from crossview.export.edl import write_edl
from crossview.export.excerpts import Excerpt, left_out_note, nothing_exported
from crossview.export.fcp_xml import write_fcp_xml
from crossview.export.otio import write_otio
from crossview.export.sequence import Edit, TimelineClip, source_timecodes
from crossview.progress import plain

_WRITERS = {"otio": write_otio, "xml": write_fcp_xml, "edl": write_edl}
FORMATS = (*_WRITERS, "csv")

_CSV_COLUMNS = ("media", "kind", "start", "end", "frame_rate", "source_in", "source_out")
_PHOTOS_NOTE = "Photos were left out, because a timeline holds only video and sound."
_MIXED_RATES_NOTE = (
    "The videos have different frame rates, which an EDL cannot state, so an editor may misread "
    "their timecodes; .xml and .otio state each file's rate."
)


class ExportWarning(UserWarning):
    """A timeline lacks something that was asked for, or may be misread."""


@dataclass(frozen=True)
class Timeline:
    """The content of a timeline's file, and what its user should know about it."""

    content: bytes
    moment_count: int
    notes: list[str]

    def warn(self) -> None:
        """Give each note to a Python program as an `ExportWarning`."""
        for note in self.notes:
            warnings.warn(plain(note), ExportWarning, stacklevel=4)  # at the caller of `Index`


def timeline_format(name: str) -> str:
    """Return one of `FORMATS`, given a file's name or the format's own."""
    suffix = name.rpartition(".")[2].lower()
    if suffix not in FORMATS:
        raise UsageError(f"Cannot export to {name}; end its name in .otio, .xml, .edl or .csv.")
    return suffix


def write_timeline(excerpts: Sequence[Excerpt], failures: Sequence[Failure], form: str) -> Timeline:
    """Return a file that holds the excerpts end to end. Only the CSV lists photos."""
    notes = [left_out_note(failure) for failure in failures]
    if form == "csv":
        # Excel knows UTF-8 only by the mark at the start.
        content = _write_csv(excerpts).encode("utf-8-sig", "backslashreplace")
        return Timeline(content, len(excerpts), notes)

    moments = [excerpt for excerpt in excerpts if excerpt.hit.kind != "photo"]
    if failures and not moments:
        raise nothing_exported(failures)
    if not moments:
        raise UsageError("There is no moment of a video to export; only .csv can list photos.")
    if len(moments) < len(excerpts):
        notes.append(_PHOTOS_NOTE)
    edit = Edit.of(moments)
    if form == "edl" and edit.has_mixed_rates:
        notes.append(_MIXED_RATES_NOTE)
    content = _WRITERS[form](edit).encode("utf-8", "backslashreplace")
    return Timeline(content, len(moments), notes)


def _write_csv(excerpts: Sequence[Excerpt]) -> str:
    text = io.StringIO()
    table = csv.DictWriter(text, _CSV_COLUMNS)
    table.writeheader()
    for excerpt in excerpts:
        hit = excerpt.hit
        # A path is absolute, so no cell can begin a spreadsheet's formula.
        row = {"media": str(hit.path), "kind": str(hit.kind)}
        if hit.kind != "photo":
            start_s, end_s = excerpt.span
            row["start"] = f"{start_s:.3f}"
            row["end"] = f"{end_s:.3f}"
        if hit.kind == "video":
            clip = TimelineClip(excerpt, source_timecodes(excerpt))
            row["frame_rate"] = f"{float(clip.timecodes.rate):.6g}"
            row["source_in"] = clip.source_in
            row["source_out"] = clip.source_out
        table.writerow(row)
    return text.getvalue()
