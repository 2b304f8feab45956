"""Reading the files of MSR-VTT and LSMDC as the records of a manifest."""

import os
from collections.abc import Iterator
from pathlib import Path

from crossview.data.json_documents import JsonDocument
from crossview.data.tables import Cells, Record, read_lines
from crossview.errors import UsageError

# The columns in which these benchmarks name a clip by its id.
CLIP_COLUMNS = ("video_id", "clip", "vid_key")

_CLIP_FOLDERS = ("clips", "videos", "videos/all", "TrainValVideo", "TestVideo", "features", "")
_FOLDER_LEVELS = 2  # clips are looked for from a file's folder and from its parent
# The two ways in which multiple-choice tables name their columns.
_CHOICE_COLUMNS = (
    ("ending0", "ending1", "ending2", "ending3", "ending4"),
    ("a1", "a2", "a3", "a4", "a5"),
)
_LSMDC_TIME_FIELDS = 4  # after its id, a clip has two spans in its film
_LSMDC_ANSWERS = ("1", "2", "3", "4", "5")


def find_clip(listing: Path, clip_id: str, suffix: str = ".mp4") -> str:
    """Return the path of a clip that a benchmark's listing names by its id.

    This looks where the downloads put the videos, and then for precomputed features. If the clip
    is nowhere, the result is its likeliest path.
    """
    folders = _possible_clip_folders(listing, clip_id)
    for ending in (suffix, ".mp4", ".npy"):
        for folder in folders:
            file = folder / (clip_id + ending)
            if os.path.exists(file):
                return str(file)
    return str(folders[0] / (clip_id + suffix))


def _possible_clip_folders(listing: Path, clip_id: str) -> list[Path]:
    film = clip_id.rpartition("_")[0]  # LSMDC has a folder for each film
    folders = []
    for ancestor in listing.parents[:_FOLDER_LEVELS]:
        for name in _CLIP_FOLDERS:
            folder = ancestor / name
            folders.append(folder)
            if film:
                folders.append(folder / film)
    return folders


def read_msrvtt(document: JsonDocument) -> Iterator[Record]:
    """Yield a record for each sentence of MSR-VTT's videodatainfo.json."""
    video_by_id = {video["video_id"]: video for video in document.entries_of("videos")}
    file_by_id = {clip_id: find_clip(document.path, clip_id) for clip_id in video_by_id}
    for number, sentence in enumerate(document.entries_of("sentences"), 1):
        clip_id = sentence["video_id"]
        video = video_by_id[clip_id]
        cells = {
            "media": file_by_id[clip_id],
            "group": video.get("url"),  # several clips may be cut from one video
            "split": video["split"].replace("validate", "val"),
            "text": sentence["caption"],
            "lang": "en",
        }
        yield f"sentence {number}", cells


def convert_clip_cells(cells: Cells, path: Path) -> Cells:
    """Return a row of MSR-VTT's 1k-A list, or of a multiple-choice table, as a manifest's.

    A row that names its media already only has its columns of choices joined, if it has any.
    """
    if "media" not in cells:
        cells = _with_clip_as_media(cells, path)
    return _with_choices_joined(cells)


def _with_clip_as_media(cells: Cells, path: Path) -> Cells:
    for column in CLIP_COLUMNS:
        if cells.get(column):
            clip_id = str(cells[column]).replace("msr", "video")  # msr7 is the file video7
            text = cells.get("sentence", cells.get("text"))
            converted = cells | {"media": find_clip(path, clip_id), "text": text}
            converted.setdefault("lang", "en")
            return converted
    return cells


def _with_choices_joined(cells: Cells) -> Cells:
    for columns in _CHOICE_COLUMNS:
        if columns[0] in cells:
            choices = [cells[column] for column in columns if column in cells]
            label = cells.get("label", cells.get("answer"))
            return cells | {"choices": choices, "label": label}
    return cells


def read_lsmdc(path: Path) -> Iterator[Record] | None:
    """Return the records of a file of LSMDC, or None for a file with another name.

    These files have tabs, no header and stray quotation marks, so they are not read as CSV.
    """
    if not path.name.upper().startswith("LSMDC"):
        return None
    return _lsmdc_records(path)


def _lsmdc_records(path: Path) -> Iterator[Record]:
    for number, line in enumerate(read_lines(path), 1):
        fields = [field.strip() for field in line.strip().split("\t")]
        clip_id = fields[0]
        if not clip_id:
            continue
        cells = _lsmdc_cells(fields[1 + _LSMDC_TIME_FIELDS :])
        if cells is None:
            raise UsageError(
                f"{path}, line {number}: this is not a row of LSMDC with a sentence and its answer."
            )
        cells["media"] = find_clip(path, clip_id, ".avi")
        cells["lang"] = "en"
        yield f"line {number}", cells


def _lsmdc_cells(fields: list[str]) -> Cells | None:
    """Return what the fields after a clip's times say. Their number tells the task."""
    match fields:
        case [caption]:
            return {"text": caption}
        case [_, blanked_sentence, answer]:
            return {"text": blanked_sentence, "label": answer, "task": "fill-in-the-blank"}
        case [_, _, _, _, _]:  # choices for training, with the right one first
            return {"choices": fields, "label": 0}
        case [_, _, _, _, _, answer] if answer in _LSMDC_ANSWERS:
            return {"choices": fields[:-1], "label": int(answer) - 1}
    return None
