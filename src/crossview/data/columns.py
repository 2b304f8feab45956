"""Finding crossview's columns in a manifest that has other names for them.

The usual names, such as `image` and `caption`, are understood by themselves. The user maps any
others with --columns.
"""

import itertools
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from crossview.data.iglue import IGLUE_KEY_COLUMNS
from crossview.data.tables import Cells, Record, column_name
from crossview.data.video_benchmarks import CLIP_COLUMNS
from crossview.errors import UsageError

# The manifest's name for a column, by crossview's name for it.
Columns = Mapping[str, str]

COLUMN_NAMES = (
    *("media", "text", "label", "lang", "start", "end", "relevant", "split", "group"),
    *("content_id", "translation", "translation_lang", "other_media", "choices"),
)
USUAL_NAMES = {
    "media": (
        *("file", "file_name", "filename", "file_path", "filepath", "path"),
        *("image", "image_file", "image_filename", "image_name", "image_path", "imagepath"),
        *("img", "img_path", "photo", "picture", "video", "video_file", "video_path"),
    ),
    "text": ("caption", "captions", "description", "sentence", "prompt"),
    "label": ("class", "class_name", "category"),
}

_BENCHMARK_COLUMNS = {"youtube_id", *CLIP_COLUMNS, *IGLUE_KEY_COLUMNS}
_SAMPLED_RECORDS = 100  # JSON has no header, so the names are taken from the first records
_SAMPLED_CHARACTERS = 1_000_000
_EXAMPLE = "media=NAME,text=NAME"


def parse_columns(written: str) -> dict[str, str]:
    """Return the mapping that is written as media=NAME,text=NAME."""
    columns = {}
    for assignment in written.split(","):
        if not assignment.strip():
            continue
        written_column, equals, name = assignment.partition("=")
        column = column_name(written_column)
        if not equals:
            raise UsageError(f"Write --columns as {_EXAMPLE}, not {written!r}.")
        if column in columns:
            raise UsageError(f"--columns names {column} twice.")
        columns[column] = name
    return columns


def tidy_columns(columns: Columns | None) -> dict[str, str]:
    """Check a user's mapping, and return it with names in the form in which headers are read."""
    if columns is None:
        return {}
    if not isinstance(columns, Mapping):
        raise UsageError('Give columns as a mapping, such as {"media": "NAME", "text": "NAME"}.')
    tidy = {}
    for written_column, name in columns.items():
        column = column_name(str(written_column))
        if column not in COLUMN_NAMES:
            raise UsageError(
                f"Write --columns as {_EXAMPLE}: {written_column!r} is not one of "
                f"{', '.join(COLUMN_NAMES)}."
            )
        if not isinstance(name, str) or not name.strip():
            raise UsageError(f"--columns gives no name for {column}.")
        tidy[column] = column_name(name)
    return tidy


def missing_column_error(path: Path, name: str, names: Collection[str]) -> UsageError:
    """Return the error for a name in --columns that is not among a file's `names`."""
    return UsageError(f"{path} has no column {name} with any value; it has {', '.join(names)}.")


def names_in(records: Iterator[Record]) -> list[str]:
    """Return the names of the columns that have a value in any record, in order."""
    names: Cells = {}
    for _, cells in records:
        names.update(cells)
    return list(names)


def with_mapped_columns(
    records: Iterator[Record], path: Path, columns: Columns, names: Collection[str]
) -> Iterator[Record]:
    """Return the records with the user's mapping applied. `names` are the file's columns.

    One mapping serves all the files of a command. So a file may lack a mapped name, if it has that
    column under crossview's name or a usual one.
    """
    present = {}
    for column, name in columns.items():
        known_names = (column, *USUAL_NAMES.get(column, ()))
        if name in names:
            present[column] = name
        elif names and not any(known in names for known in known_names):
            raise missing_column_error(path, name, names)
    return _renamed(records, present)


def with_usual_columns(
    records: Iterator[Record], path: Path, wants_words: bool
) -> Iterator[Record]:
    """Return the records with usual names, such as `image`, changed to crossview's.

    Unless `wants_words`, only the media is looked for, since other columns may be half empty.
    """
    first_records = _first_records(records)
    names = names_in(iter(first_records))
    columns = _usual_columns(names, path, wants_words)
    return _renamed(itertools.chain(first_records, records), columns)


def _first_records(records: Iterator[Record]) -> list[Record]:
    """Take the first records. Of very long ones it takes few, as they are held in memory."""
    taken = []
    character_count = 0
    for record in itertools.islice(records, _SAMPLED_RECORDS):
        taken.append(record)
        character_count += len(str(record))
        if character_count > _SAMPLED_CHARACTERS:
            break
    return taken


def _usual_columns(names: list[str], path: Path, wants_words: bool) -> Columns:
    columns = {}
    if "media" not in names:
        if _is_another_layout(names):
            return {}
        columns = _usual_column("media", names, path)
        if not columns:
            return {}
    # A file that is complete under crossview's names means no more than that by its other columns.
    is_complete = "text" in names or ("media" in names and "label" in names)
    if is_complete or not wants_words:
        return columns
    words = _usual_column("text", names, path)
    if not words and "label" not in names:
        words = _usual_column("label", names, path)
    return columns | words


def _is_another_layout(names: list[str]) -> bool:
    """Tell whether a file without a `media` column is parallel text or a benchmark's own."""
    if "translation" in names:
        return True
    has_captions = "text" in names or "caption" in names
    return not has_captions and not _BENCHMARK_COLUMNS.isdisjoint(names)


def _usual_column(column: str, names: list[str], path: Path) -> dict[str, str]:
    """Return the mapping for one column, which is empty if the file has no usual name for it."""
    candidates = [name for name in names if name in USUAL_NAMES[column]]
    if len(candidates) > 1:
        raise UsageError(
            f"{path}: {' or '.join(candidates)} could be the {column}; "
            f"say which, as in --columns {column}={candidates[0]}."
        )
    return {column: candidates[0]} if candidates else {}


def _renamed(records: Iterator[Record], columns: Columns) -> Iterator[Record]:
    """Yield the records under the new names. A column that had one of those names is dropped."""
    # Rows may be grouped by a column that has a meaning of its own, such as the label.
    moved = [name for column, name in columns.items() if column != "group"]
    replaced = {*columns, *moved}
    for where, cells in records:
        if not columns:
            yield where, cells
            continue
        renamed = {name: value for name, value in cells.items() if name not in replaced}
        for column, name in columns.items():
            if name in cells:
                renamed[column] = cells[name]
        yield where, renamed
