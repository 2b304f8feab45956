"""Reading DATA: a manifest, or a folder."""

import functools
import os
import re
import sys
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from crossview.data.action_lists import from_kinetics, read_split_file
from crossview.data.iglue import from_benchmark, read_multi30k
from crossview.data.labels import tidy_label
from crossview.data.layouts import read_layout
from crossview.data.rows import UNKNOWN_LANGUAGE, Row, language_code
from crossview.data.tables import Located, RowBudget, read_table, read_text
from crossview.data.tasks import TASKS
from crossview.data.video_benchmarks import CLIP_COLUMNS, from_clip_table, read_lsmdc
from crossview.errors import UsageError
from crossview.media.walk import Walk
from crossview.progress import say
from crossview.storage import PathLike, absolute

_RECENT_PATHS = 4096
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def read_rows(
    data: PathLike, sidecars: bool = True, locate: Callable[[str], Path | None] | None = None
) -> list[Row]:
    """All rows, with media that exists. Any fault is named with its file and line.

    Without sidecars, a folder gives all its media, and the .txt files beside them are not read.
    locate tells where the file with a content id is now. A row with an id may outlive its file, and is then left out.
    """
    path = absolute(data)
    if not path.exists():
        raise UsageError(f"There is no file or folder {data}.")
    rows = _folder_rows(path, sidecars) if path.is_dir() else parse_manifest(path)
    if not rows:
        raise UsageError(f"{path} has no {'photos or videos' if path.is_dir() else 'rows'}.")
    if locate:
        for number, row in enumerate(rows):
            if row.content_id:
                rows[number] = replace(row, media=locate(row.content_id) or row.media)
    missing = [row for row in rows if not all(map(os.path.isfile, row.files))]
    if len(missing) == len(rows) or any(not row.content_id for row in missing):
        first = next((row for row in missing if not row.content_id), missing[0])
        others = f" ({len(missing)} rows name a missing file)" if len(missing) > 1 else ""
        file = next(file for file in first.files if not os.path.isfile(file))
        raise UsageError(f"{first.source}: there is no file {file}{others}.")
    for row in missing:
        say(f"{row.source}: {row.media} is gone or away, so the row is left out.")
    if not missing:
        return rows
    gone = {row.media for row in missing}
    return [row for row in rows if row.media not in gone]


def read_records(path: Path) -> Iterator[Located]:
    """A file's records under our names for the columns, whatever its layout."""
    readers = (
        [read_layout]
        if path.suffix.lower() == ".json"
        else [read_lsmdc, read_multi30k, read_split_file]
    )
    located = next((found for read in readers if (found := read(path)) is not None), None)
    if located is None:
        records = read_table(path, ["media", "translation", "youtube_id", *CLIP_COLUMNS])
        if records is None:
            raise UsageError(
                f"{path} is neither JSON Lines nor a table with a column named media or translation."
            )
        located = ((f"line {line}", from_clip_table(cells, path)) for line, cells in records)
    return from_kinetics(from_benchmark(located, path), path)


def parse_manifest(path: Path) -> list[Row]:
    """The rows as written, whether their files exist or not."""
    rows = []
    budget = RowBudget(path)
    # Rows that name one file share one path object, which is larger than the rest of a row.
    find_media = functools.lru_cache(_RECENT_PATHS)(functools.partial(_media_path, path.parent))
    has_words = False
    first_wordless = None
    for where, cells in read_records(path):
        row = row_from_cells(
            cells, path, f"{path}, {where}", needs_words=False, find_media=find_media
        )
        has_words = has_words or "text" in cells or "label" in cells
        if first_wordless is None and not (row.text or row.label):
            first_wordless = row
        if has_words and first_wordless:
            raise _no_words(first_wordless.source)
        files = map(str, row.files)
        budget.charge(
            [
                row.source,
                row.text,
                row.label,
                row.group,
                row.split,
                row.content_id,
                *row.choices,
                *files,
            ]
        )
        rows.append(row)
    return rows


def _no_words(source: str) -> UsageError:
    return UsageError(f"{source}: the caption or label is empty.")


def row_from_cells(
    cells: dict[str, Any],
    manifest: Path,
    source: str,
    needs_words: bool,
    find_media: Callable[[str], Path] | None = None,
) -> Row:
    find_media = find_media or functools.partial(_media_path, manifest.parent)

    def words(column: str) -> str | None:
        value = cells.get(column)
        if value is None:
            return None
        if isinstance(value, list | dict):
            raise UsageError(f"{source}: {column} has to be a single value; give each its own row.")
        return unicodedata.normalize("NFC", str(value))

    if not words("media"):
        hint = (
            "; parallel text is for `crossview train cross-view`" if "translation" in cells else ""
        )
        raise UsageError(f"{source}: the row names no media{hint}.")
    if choices := cells.get("choices") or ():
        if not isinstance(choices, list) or (words("label") or "") not in map(
            str, range(len(choices))
        ):
            raise UsageError(
                f"{source}: choices has to be a list, and label the number of the right one, from 0."
            )
        choices = tuple(unicodedata.normalize("NFC", str(choice)) for choice in choices)
        cells = cells | {"text": choices[int(cells["label"])], "task": "multiple-choice"}
    if needs_words and not (words("text") or words("label")):
        raise _no_words(source)
    relevant = _TRUTHS.get((words("relevant") or "true").lower())
    if relevant is None:
        raise UsageError(f"{source}: relevant has to be true or false, not {cells['relevant']!r}.")
    start, end = (_seconds(words(column), source) for column in ("start", "end"))
    if end is not None and end < (start or 0):
        raise UsageError(f"{source}: the span ends before it starts.")
    return Row(
        source,
        media=find_media(str(cells["media"])),
        text=words("text"),
        label=tidy_label(words("label") or "") or None,
        lang=sys.intern(language_code(words("lang") or words("language") or UNKNOWN_LANGUAGE)),
        group=words("group"),
        start=start,
        end=end,
        relevant=relevant,
        split=(words("split") or "").lower().replace("testing", "test") or None,
        content_id=words("content_id"),
        other_media=find_media(str(cells["other_media"])) if words("other_media") else None,
        choices=choices,
        task=words("task") if words("task") in TASKS else None,
    )


def _media_path(folder: Path, written: str) -> Path:
    """A manifest made on Windows has backslashes, and a name that came through macOS may be decomposed."""
    slashed = written.replace("\\", "/")
    spellings = (
        written,
        slashed,
        unicodedata.normalize("NFC", slashed),
        unicodedata.normalize("NFD", slashed),
    )
    paths = (
        Path(os.path.normpath(folder / os.path.expanduser(spelling))) for spelling in spellings
    )
    return next((path for path in paths if os.path.exists(path)), folder / slashed)


def parse_span(written: str) -> tuple[float, float]:
    """12-15.5 or 1:05-1:12"""
    if len(ends := [end.strip() for end in re.split("[-–]", written)]) != 2:
        raise UsageError(f"Write a span as START-END, such as 1:05-1:12, not {written!r}.")
    return _seconds(ends[0], "The span") or 0.0, _seconds(ends[1], "The span") or 0.0


def _seconds(written: str | None, source: str) -> float | None:
    """12.5, 12,5 or 1:02.5"""
    if written is None:
        return None
    written = unicodedata.normalize("NFKC", written).lower()
    if not re.fullmatch(r"(\d+:){0,2}\d+([.,]\d+)?(e[+-]?\d\d?)?", written) or re.fullmatch(
        r"[1-9]\d{0,2},\d{3}", written
    ):
        raise UsageError(
            f"{source}: {written!r} is not a clear time; write seconds as 12.5, or 1:02.5."
        )
    return sum(
        float(part) * 60**place
        for place, part in enumerate(reversed(written.replace(",", ".").split(":")))
    )


def _folder_rows(folder: Path, sidecars: bool) -> list[Row]:
    """Captions from .txt files beside the media if there are any, else labels from a folder of folders."""
    files = [folder / found.relative for found in sorted(Walk(folder))]
    captioned = [
        Row(f"{sidecar}, line {number}", file, text=line.strip())
        for file in files
        if sidecars and (sidecar := file.with_suffix(".txt")).is_file()
        for number, line in enumerate(read_text(sidecar).splitlines(), 1)
        if line.strip()
    ]
    if captioned:
        if bare := len(files) - len({row.media for row in captioned}):
            say(
                f"{bare:,} of the {len(files):,} files in {folder} have no .txt caption, and are left out."
            )
        return captioned
    has_classes = all(file.parent != folder for file in files)
    return [
        Row(
            str(file),
            file,
            label=tidy_label(file.relative_to(folder).parts[0]) if has_classes else None,
        )
        for file in files
    ]
