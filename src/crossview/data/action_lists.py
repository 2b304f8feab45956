"""The split files of UCF-101 and HMDB-51, and the tables of Kinetics, as the records of a manifest."""

import os
import re
from pathlib import Path

from crossview.data.layouts import image_folder
from crossview.data.tables import Located, lines_of, read_text
from crossview.errors import UsageError
from crossview.progress import say

_HMDB_SPLITS = {"1": "train", "2": "test", "0": None}


def read_split_file(path: Path) -> list[Located] | None:
    """trainlist01.txt and testlist01.txt, or brush_hair_test_split1.txt. None for another name."""
    ucf, hmdb = re.fullmatch(r"(train|test)list\d+\.txt", path.name), re.fullmatch(r"(.+)_test_split\d\.txt", path.name)
    records: list[Located] = []
    for number, line in enumerate(lines_of(read_text(path)) if ucf or hmdb else [], 1):
        name, flag = re.fullmatch(r"(.*?)(?:\s+(\d+))?", line.strip().replace("\\", "/")).groups()  # type: ignore[union-attr]
        if not name:
            continue
        if (hmdb and flag not in _HMDB_SPLITS) or (ucf and "/" not in name):
            raise UsageError(f"{path}, line {number}: this is not a row of {'HMDB-51' if hmdb else 'UCF-101'}.")
        file, split = (f"{hmdb[1]}/{name}", _HMDB_SPLITS[flag]) if hmdb else (name, path.name.partition("list")[0])
        if split:
            media = image_folder(path, file, ["UCF-101", "hmdb51_org", "hmdb51", "videos"]) / file
            group = re.sub(r"_c\d+\.\w+$", "", file)  # UCF cuts several clips from one video
            cells = {"media": str(media), "label": file.partition("/")[0], "split": split, "group": group}
            records.append((f"line {number}", cells))
    return records if ucf or hmdb else None


def from_kinetics(located: list[Located], path: Path) -> list[Located]:
    """The same records, unless they are those of Kinetics. No copy of it is whole, so absent videos are left out."""
    if not located or "youtube_id" not in located[0][1] or "media" in located[0][1]:
        return located
    records, has_splits = [], len({cells.get("split") for _, cells in located}) > 1
    for where, cells in located:
        try:
            id, label, split = cells["youtube_id"], cells.get("label", ""), cells.get("split", "")
            names = [f"{id}_{int(cells['time_start']):06}_{int(cells['time_end']):06}.mp4", f"{id}.mp4"]
        except (KeyError, ValueError):
            raise UsageError(f"{path}, {where}: a row of Kinetics needs youtube_id, time_start and time_end.") from None
        folders = [
            f"{top}/{own}" for top in (split or ".", "videos", ".") for own in (label, label.replace(" ", "_"), "")
        ]
        files = [image_folder(path, name, folders) / name for name in names]
        records.append(
            (
                where,
                {"media": str(next(filter(os.path.exists, files), files[0])), "label": label, "group": id}
                | ({"split": split.replace("validate", "val")} if has_splits else {}),
            )
        )
    present = [record for record in records if os.path.exists(record[1]["media"])]
    if 0 < len(present) < len(records):
        say(
            f"{len(records) - len(present):,} of the {len(records):,} videos of {path} are not there, and are left out."
        )
    return present or records
