"""Reading the lists of three action benchmarks as the records of a manifest.

UCF-101 and HMDB-51 have plain split files, which are known by their names. Kinetics has tables,
which are known by their columns.
"""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from crossview.data.layouts import find_media_folder
from crossview.data.tables import Cells, Record, peek_at_cells, read_lines
from crossview.errors import UsageError
from crossview.progress import say

_UCF_FILE_NAME = re.compile(r"(?P<split>train|test)list\d+\.txt")
_HMDB_FILE_NAME = re.compile(r"(?P<action>.+)_test_split\d\.txt")
# The number after a video is its class in UCF-101, and its split in HMDB-51.
_SPLIT_FILE_LINE = re.compile(r"(?P<video>.*?)(?:\s+(?P<number>\d+))?")
_HMDB_SPLITS = {"1": "train", "2": "test", "0": None}
_VIDEO_FOLDERS = ("UCF-101", "hmdb51_org", "hmdb51", "videos")
# UCF-101 cuts several clips from one video, and numbers them with this ending.
_CLIP_ENDING = re.compile(r"_c\d+\.\w+$")


def read_split_file(path: Path) -> Iterator[Record] | None:
    """Return the records of a split file, or None for a file with another name.

    UCF-101's are named like trainlist01.txt, and HMDB-51's like brush_hair_test_split1.txt.
    """
    hmdb_name = _HMDB_FILE_NAME.fullmatch(path.name)
    if hmdb_name:
        return _read_hmdb(path, hmdb_name["action"])
    ucf_name = _UCF_FILE_NAME.fullmatch(path.name)
    if ucf_name:
        return _read_ucf(path, ucf_name["split"])
    return None


def _read_ucf(path: Path, split: str) -> Iterator[Record]:
    for where, video, _ in _listed_videos(path):
        if "/" not in video:
            raise UsageError(f"{path}, {where}: this is not a row of UCF-101.")
        yield where, _action_cells(path, video, split)


def _read_hmdb(path: Path, action: str) -> Iterator[Record]:
    for where, video, split_number in _listed_videos(path):
        if split_number not in _HMDB_SPLITS:
            raise UsageError(f"{path}, {where}: this is not a row of HMDB-51.")
        split = _HMDB_SPLITS[split_number]
        if split:
            yield where, _action_cells(path, f"{action}/{video}", split)


def _listed_videos(path: Path) -> Iterator[tuple[str, str, str]]:
    """Yield where each video of a split file is listed, its name, and the number after it or ""."""
    for line_number, line in enumerate(read_lines(path), 1):
        with_slashes = line.strip().replace("\\", "/")
        fields = _SPLIT_FILE_LINE.fullmatch(with_slashes)
        assert fields  # the pattern matches any line
        if fields["video"]:
            yield f"line {line_number}", fields["video"], fields["number"] or ""


def _action_cells(listing: Path, video: str, split: str) -> Cells:
    """Return the cells for a video that is given as ACTION/NAME."""
    folder = find_media_folder(listing, video, _VIDEO_FOLDERS)
    action = video.partition("/")[0]
    source_video = _CLIP_ENDING.sub("", video)
    return {"media": str(folder / video), "label": action, "split": split, "group": source_video}


def convert_kinetics(records: Iterable[Record], path: Path) -> Iterator[Record]:
    """Return the records of Kinetics under a manifest's columns, and any others as they are."""
    first_cells, records = peek_at_cells(records)
    if "youtube_id" not in first_cells or "media" in first_cells:
        return records
    converted = [(where, _kinetics_cells(cells, path, where)) for where, cells in records]

    splits = {cells["split"] for _, cells in converted}
    if len(splits) == 1:  # the file is one split, to be used whole
        for _, cells in converted:
            del cells["split"]
    return _drain(_without_absent_videos(converted, path))


def _kinetics_cells(cells: Cells, path: Path, where: str) -> Cells:
    label = str(cells.get("label", ""))
    split = str(cells.get("split", ""))
    try:
        youtube_id = cells["youtube_id"]
        start_s = int(cells["time_start"])
        end_s = int(cells["time_end"])
    except (KeyError, ValueError, TypeError, OverflowError):
        raise UsageError(
            f"{path}, {where}: a row of Kinetics needs youtube_id, time_start and time_end."
        ) from None
    file_names = [f"{youtube_id}_{start_s:06}_{end_s:06}.mp4", f"{youtube_id}.mp4"]
    return {
        "media": str(_find_kinetics_video(path, file_names, label, split)),
        "label": label,
        "group": youtube_id,
        "split": split.replace("validate", "val"),
    }


def _find_kinetics_video(listing: Path, file_names: list[str], label: str, split: str) -> Path:
    """Return the video under any of its names, or its likeliest path if it is nowhere."""
    folders = []
    for parent in (split or ".", "videos", "."):
        for class_folder in (label, label.replace(" ", "_"), ""):
            folders.append(f"{parent}/{class_folder}")
    candidates = [find_media_folder(listing, name, folders) / name for name in file_names]
    for candidate in candidates:
        if os.path.exists(candidate):
            return candidate
    return candidates[0]


def _without_absent_videos(records: list[Record], path: Path) -> list[Record]:
    """Leave out absent videos, since no copy of Kinetics is whole.

    If all are absent, all are kept, so that the caller reports where they were looked for.
    """
    present = []
    for record in records:
        _, cells = record
        if os.path.exists(cells["media"]):
            present.append(record)
    if not present:
        return records
    absent_count = len(records) - len(present)
    if absent_count:
        say(
            f"{absent_count:,} of the {len(records):,} videos of {path} "
            "are not there, and are left out."
        )
    return present


def _drain(records: list[Record]) -> Iterator[Record]:
    """Let go of each record as it is handed on, so that records and rows are not both held."""
    records.reverse()
    while records:
        yield records.pop()
