"""The split files of UCF-101 and HMDB-51, and the tables of Kinetics, as the records of a manifest."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from crossview.data.layouts import image_folder
from crossview.data.tables import Located, peek, read_lines
from crossview.errors import UsageError
from crossview.progress import say

_HMDB_SPLITS = {"1": "train", "2": "test", "0": None}


def read_split_file(path: Path) -> Iterator[Located] | None:
    """trainlist01.txt and testlist01.txt, or brush_hair_test_split1.txt. None for another name."""
    ucf = re.fullmatch(r"(train|test)list\d+\.txt", path.name)
    hmdb = re.fullmatch(r"(.+)_test_split\d\.txt", path.name)
    if not ucf and not hmdb:
        return None
    return _split_records(path, hmdb)


def _split_records(path: Path, hmdb: re.Match[str] | None) -> Iterator[Located]:
    """`hmdb` holds the action in the name of an HMDB-51 file, and is None for UCF-101."""
    for number, line in enumerate(read_lines(path), 1):
        name, flag = re.fullmatch(r"(.*?)(?:\s+(\d+))?", line.strip().replace("\\", "/")).groups()  # type: ignore[union-attr]
        if not name:
            continue
        if (hmdb and flag not in _HMDB_SPLITS) or (not hmdb and "/" not in name):
            raise UsageError(
                f"{path}, line {number}: this is not a row of {'HMDB-51' if hmdb else 'UCF-101'}."
            )
        file, split = (
            (f"{hmdb[1]}/{name}", _HMDB_SPLITS[flag])
            if hmdb
            else (name, path.name.partition("list")[0])
        )
        if split:
            media = image_folder(path, file, ["UCF-101", "hmdb51_org", "hmdb51", "videos"]) / file
            group = re.sub(r"_c\d+\.\w+$", "", file)  # UCF cuts several clips from one video
            cells = {
                "media": str(media),
                "label": file.partition("/")[0],
                "split": split,
                "group": group,
            }
            yield f"line {number}", cells


def from_kinetics(located: Iterable[Located], path: Path) -> Iterator[Located]:
    """The same records, unless they are those of Kinetics. No copy of it is whole, so absent videos are left out."""
    first, located = peek(located)
    if not first or "youtube_id" not in first[1] or "media" in first[1]:
        return located
    records = [(where, _kinetics_cells(cells, path, where)) for where, cells in located]
    if (
        len({cells["split"] for _, cells in records}) == 1
    ):  # the file is one split, to be used whole
        for _, cells in records:
            del cells["split"]
    present = [record for record in records if os.path.exists(record[1]["media"])]
    if 0 < len(present) < len(records):
        say(
            f"{len(records) - len(present):,} of the {len(records):,} videos of {path} are not there, and are left out."
        )
    return _emptying(present or records)


def _kinetics_cells(cells: dict[str, Any], path: Path, where: str) -> dict[str, Any]:
    label = cells.get("label", "")
    split = cells.get("split", "")
    try:
        video = cells["youtube_id"]
        names = [
            f"{video}_{int(cells['time_start']):06}_{int(cells['time_end']):06}.mp4",
            f"{video}.mp4",
        ]
    except (KeyError, ValueError):
        raise UsageError(
            f"{path}, {where}: a row of Kinetics needs youtube_id, time_start and time_end."
        ) from None
    folders = [
        f"{top}/{own}"
        for top in (split or ".", "videos", ".")
        for own in (label, label.replace(" ", "_"), "")
    ]
    files = [image_folder(path, name, folders) / name for name in names]
    media = next(filter(os.path.exists, files), files[0])
    return {
        "media": str(media),
        "label": label,
        "group": video,
        "split": split.replace("validate", "val"),
    }


def _emptying(records: list[Located]) -> Iterator[Located]:
    """Let go of each record as it is handed on, so that records and rows are not both held."""
    records.reverse()
    while records:
        yield records.pop()
