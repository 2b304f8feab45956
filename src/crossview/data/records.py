"""Finding out a data file's layout, and reading its records under crossview's column names."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from crossview.data.action_lists import convert_kinetics, read_split_file
from crossview.data.columns import (
    COLUMN_NAMES,
    USUAL_NAMES,
    Columns,
    missing_column_error,
    names_in,
    with_mapped_columns,
    with_usual_columns,
)
from crossview.data.iglue import convert_iglue, read_multi30k
from crossview.data.layouts import read_json_layout
from crossview.data.shards import find_shards
from crossview.data.tables import Record, first_line, read_table
from crossview.data.video_benchmarks import CLIP_COLUMNS, convert_clip_cells, read_lsmdc
from crossview.errors import UsageError

# A table's header has to name one of these, or one of the user's columns.
_KEY_COLUMNS = ("media", "translation", "youtube_id", *CLIP_COLUMNS, *USUAL_NAMES["media"])
_OTHER_COLUMNS = (*COLUMN_NAMES, *USUAL_NAMES["text"], *USUAL_NAMES["label"])


def read_records(
    path: Path, columns: Columns | None = None, wants_words: bool = True
) -> Iterator[Record]:
    """Return a file's records under crossview's names for the columns, whatever its layout.

    `columns` is the user's mapping. `wants_words` is as for `with_usual_columns`.
    """
    columns = columns or {}
    records, is_table = _read_as_written(path, columns)
    if columns:
        records = with_mapped_columns(records, path, columns, _column_names(path, columns))
    records = with_usual_columns(records, path, wants_words)
    if is_table:
        records = ((where, convert_clip_cells(cells, path)) for where, cells in records)
    records = convert_iglue(records, path)
    return convert_kinetics(records, path)


def check_columns(paths: Sequence[Path], columns: Columns) -> None:
    """Refuse a mapping with a name that none of a command's files has, such as a mistyped one."""
    if not columns:
        return
    for path in paths:
        if not path.exists():
            raise UsageError(f"There is no file or folder {path}.")
    manifests = [path for path in paths if path.is_file() and not find_shards(path)]
    if not manifests:
        raise UsageError("--columns is for manifests, and the data has none.")
    names_by_manifest = {path: _column_names(path, columns) for path in manifests}
    first = manifests[0]
    for name in columns.values():
        if not any(name in names for names in names_by_manifest.values()):
            raise missing_column_error(first, name, names_by_manifest[first])


def _column_names(path: Path, columns: Columns) -> list[str]:
    records, _ = _read_as_written(path, columns)
    return names_in(records)


def _read_as_written(path: Path, columns: Columns) -> tuple[Iterator[Record], bool]:
    """Return a file's records, and whether it is a table with named columns."""
    records = _read_special_layout(path)
    if records is not None:
        return records, False
    table = read_table(path, (*_KEY_COLUMNS, *columns.values()), _OTHER_COLUMNS)
    if table is not None:
        return ((f"line {number}", cells) for number, cells in table), True

    refusal = f"{path} is neither JSON Lines nor a table with a column named"
    if "media" in columns:
        raise UsageError(f"{refusal} {columns['media']}.")
    raise UsageError(
        f"{refusal} media or translation; for other names, give --columns media=NAME,text=NAME."
    )


def _read_special_layout(path: Path) -> Iterator[Record] | None:
    """Read a file that is not a table with named columns. Return None for one that may be."""
    suffix = path.suffix.lower()
    is_misnamed_list = suffix == ".jsonl" and first_line(path).startswith("[")
    if suffix == ".json" or is_misnamed_list:
        return read_json_layout(path)
    for read in (read_lsmdc, read_multi30k, read_split_file):
        records = read(path)
        if records is not None:
            return records
    return None
