"""Saving hits on the disk: as one timeline, or as a folder of clips. Nothing is overwritten."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from crossview.errors import Failure, UnreadableError, UsageError
from crossview.export.clips import FULL_SHORT_SIDE_PX, write_clip, write_sound
from crossview.export.excerpts import (
    Excerpt,
    Library,
    collect_excerpts,
    left_out_note,
    nothing_exported,
)
from crossview.export.timelines import FORMATS, write_timeline
from crossview.hits import Hit
from crossview.storage import replacing

_MAX_STEM_CHARACTERS = 50  # of up to four bytes each, in a name of at most 255
_CLIP_NUMBER = re.compile(r"(\d{3,}) ")


@dataclass(frozen=True)
class ExportReport:
    """What an export wrote, and what it left out."""

    files: list[Path]  # the timeline, or the clips in order
    moments: int  # how many were exported; a photo counts as one
    missing: list[Failure]  # the files that could not be read, each with the cause
    notes: list[str]  # sentences for the user, which name those files too


def check_target(target: Path) -> None:
    """Refuse a target that is neither a new timeline's file nor a folder."""
    if target.is_dir():
        return
    if target.suffix and _format_of(target) not in FORMATS:
        raise UsageError(
            f"Cannot export to {target}; give a folder, or a name that ends in "
            ".otio, .xml, .edl or .csv."
        )
    if target.exists() or not target.parent.is_dir():
        raise UsageError(f"{target} exists already, or its folder does not; give a new name.")


def export_hits(
    library: Library, hits: Sequence[Hit], target: Path, handles_s: float, query: str | None
) -> ExportReport:
    """Write a timeline. If the target is a folder, or has no suffix, save clips in it."""
    check_target(target)
    excerpts, failures = collect_excerpts(library, hits, [query] * len(hits), handles_s)
    if target.is_dir() or not target.suffix:
        return _save_clips(excerpts, failures, target)
    timeline = write_timeline(excerpts, failures, _format_of(target))
    with replacing(target) as draft:
        draft.write_bytes(timeline.content)
    return ExportReport([target], timeline.moment_count, failures, timeline.notes)


def _format_of(target: Path) -> str:
    return target.suffix.removeprefix(".").lower()


def _save_clips(excerpts: Sequence[Excerpt], failures: list[Failure], folder: Path) -> ExportReport:
    folder.mkdir(exist_ok=True)
    first_number = _highest_number_in(folder) + 1
    files: list[Path] = []
    for excerpt in excerpts:
        file = folder / _clip_name(excerpt, first_number + len(files))
        try:
            with replacing(file) as draft:
                _write_excerpt(excerpt, draft)
        except UnreadableError as error:
            failures = [*failures, Failure(excerpt.hit.path, error.cause)]
            continue
        files.append(file)
    if failures and not files:
        raise nothing_exported(failures)
    notes = [left_out_note(failure) for failure in failures]
    return ExportReport(files, len(files), failures, notes)


def _highest_number_in(folder: Path) -> int:
    """Return the number of the last clip of earlier exports, so that new ones follow it."""
    matches = [_CLIP_NUMBER.match(path.name) for path in folder.iterdir()]
    return max((int(match[1]) for match in matches if match), default=0)


def _clip_name(excerpt: Excerpt, number: int) -> str:
    """Return a name such as "003 beach 12-17s.mp4"."""
    hit = excerpt.hit
    stem = f"{number:03} {hit.path.stem[:_MAX_STEM_CHARACTERS]}"
    if hit.kind == "photo":
        return stem + hit.path.suffix
    start_s, end_s = excerpt.span
    suffix = ".mp4" if hit.kind == "video" else ".m4a"
    return f"{stem} {start_s:.0f}-{end_s:.0f}s{suffix}"


def _write_excerpt(excerpt: Excerpt, draft: Path) -> None:
    hit = excerpt.hit
    start_s, end_s = excerpt.span
    if hit.kind == "photo":
        shutil.copyfile(hit.path, draft)
    elif hit.kind == "audio":
        write_sound(hit.path, draft, start_s, end_s, all_tracks=True)
    else:
        write_clip(
            hit.path, draft, start_s, end_s, FULL_SHORT_SIDE_PX, fast=False, length_s=hit.duration
        )
