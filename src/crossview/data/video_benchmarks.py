"""The files of MSR-VTT and LSMDC, as the records of a manifest."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from crossview.data.json_documents import JsonDocument
from crossview.data.tables import Located, read_lines
from crossview.errors import UsageError

_FOLDERS = ("clips", "videos", "videos/all", "TrainValVideo", "TestVideo", "features", "")
_CHOICE_COLUMNS = [
    [f"ending{number}" for number in range(5)],
    [f"a{number}" for number in range(1, 6)],
]
CLIP_COLUMNS = ("video_id", "clip", "vid_key")


def clip_file(listing: Path, clip: str, suffix: str = ".mp4") -> str:
    """These files name clips by id, so look where the downloads put them, and then for precomputed features."""
    film = clip.rpartition("_")[0]  # LSMDC has a folder for each
    folders = [
        top / name / own
        for top in listing.parents[:2]
        for name in _FOLDERS
        for own in {"": 0, film: 0}
    ]
    files = (folder / (clip + ending) for ending in (suffix, ".mp4", ".npy") for folder in folders)
    return str(next(filter(os.path.exists, files), folders[0] / (clip + suffix)))


def videodatainfo(document: JsonDocument) -> Iterator[Located]:
    videos = {video["video_id"]: video for video in document.entries_of("videos")}
    files = {clip: clip_file(document.path, clip) for clip in videos}
    for number, sentence in enumerate(document.entries_of("sentences"), 1):
        video = videos[sentence["video_id"]]
        about = {
            "group": video.get("url"),
            "split": video["split"].replace("validate", "val"),
            "lang": "en",
        }
        yield (
            f"sentence {number}",
            {"media": files[video["video_id"]], "text": sentence["caption"]} | about,
        )


def from_clip_table(cells: dict[str, Any], path: Path) -> dict[str, Any]:
    """A record of the 1k-A list or of a multiple-choice table. Those of a manifest only get their choices joined."""
    if "media" not in cells and (clip := next(filter(None, map(cells.get, CLIP_COLUMNS)), None)):
        found = {
            "media": clip_file(path, str(clip).replace("msr", "video")),
            "text": cells.get("sentence"),
        }
        cells = {"lang": "en"} | cells | found
    for columns in _CHOICE_COLUMNS:
        if columns[0] in cells:
            choices = [cells[column] for column in columns if column in cells]
            return cells | {"choices": choices, "label": cells.get("label", cells.get("answer"))}
    return cells


def read_lsmdc(path: Path) -> Iterator[Located] | None:
    """None for another name. They have tabs, no header and stray quotation marks, so this is no CSV reader."""
    if not path.name.upper().startswith("LSMDC"):
        return None
    return _lsmdc_records(path)


def _lsmdc_records(path: Path) -> Iterator[Located]:
    for number, line in enumerate(read_lines(path), 1):
        clip, *fields = (field.strip() for field in line.strip().split("\t"))
        if not clip:
            continue
        cells: dict[str, Any]
        match fields[4:]:  # after the clip's two spans in its film
            case [sentence]:
                cells = {"text": sentence}
            case [_, blanked, answer]:
                cells = {"text": blanked, "label": answer, "task": "fill-in-the-blank"}
            case [_, _, _, _, _] as choices:
                cells = {"choices": choices, "label": 0}
            case [*choices, answer] if len(choices) == 5 and answer in ("1", "2", "3", "4", "5"):
                cells = {"choices": choices, "label": int(answer) - 1}
            case _:
                raise UsageError(
                    f"{path}, line {number}: this is not a row of LSMDC with a sentence and its answer."
                )
        yield f"line {number}", cells | {"media": clip_file(path, clip, ".avi"), "lang": "en"}
