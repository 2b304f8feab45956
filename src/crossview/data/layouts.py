"""Reading .json files as the records of a manifest.

Such a file is a plain list of records, or has the layout of a benchmark: COCO's captions,
Karpathy's splits, GQA or MSR-VTT.
"""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from crossview.data.json_documents import JsonDocument
from crossview.data.tables import Record, tidy_cells
from crossview.data.video_benchmarks import read_msrvtt
from crossview.errors import UsageError

_OUTLINE_MEMBERS = 100  # enough to tell the layouts apart
_FOLDER_LEVELS = 3  # pictures are looked for from a file's folder, its parent and its grandparent


def read_json_layout(path: Path) -> Iterator[Record] | None:
    """Return the records of a .json file, or None if it is JSON Lines under that name."""
    records = _read_by_layout(JsonDocument(path))
    if records is None:
        return None
    return _explain_wrong_layout(records, path)


def _read_by_layout(document: JsonDocument) -> Iterator[Record] | None:
    if document.is_list():
        return _read_list(document)
    outline = document.outline(_OUTLINE_MEMBERS)
    if not outline:
        return None
    if all(_is_gqa_question(member) for member in outline.values()):
        return _read_gqa(document)
    if "videos" in outline and "sentences" in outline:
        return read_msrvtt(document)
    if "images" in outline and "annotations" in outline:
        return _read_coco(document)
    if "images" in outline:
        return _read_karpathy(document, dataset=str(outline.get("dataset")))
    return None


def _explain_wrong_layout(records: Iterator[Record], path: Path) -> Iterator[Record]:
    """Yield the records, and turn a field that is missing or of another type into a message."""
    try:
        yield from records
    except (KeyError, TypeError, IndexError, AttributeError) as error:
        raise UsageError(
            f"{path} is not COCO captions, a Karpathy split or MSR-VTT ({error!r})."
        ) from None


def _read_list(document: JsonDocument) -> Iterator[Record]:
    for number, entry in enumerate(document.entries(), 1):
        written = {**entry}  # raises TypeError unless the entry is an object
        yield f"entry {number}", tidy_cells(written)


def _is_gqa_question(member: Any) -> bool:
    return isinstance(member, dict) and "question" in member


def _read_gqa(document: JsonDocument) -> Iterator[Record]:
    for question_id, question in document.members():
        cells = {name.lower(): value for name, value in question.items()}
        yield f"question {question_id}", cells


def _read_coco(document: JsonDocument) -> Iterator[Record]:
    file_by_id = {image["id"]: image["file_name"] for image in document.entries_of("images")}
    # The pictures of captions_val2014.json are in val2014.
    usual_names = re.findall(r"(?:train|val|test)\d{4}", document.path.stem)[:1]
    folder = None
    for number, annotation in enumerate(document.entries_of("annotations"), 1):
        file = file_by_id[annotation["image_id"]]
        if folder is None:
            folder = find_media_folder(document.path, file, usual_names)
        cells = {"media": str(folder / file), "text": annotation["caption"].strip()}
        yield f"annotation {number}", cells


def _read_karpathy(document: JsonDocument, dataset: str) -> Iterator[Record]:
    folder = None
    for number, image in enumerate(document.entries_of("images"), 1):
        file = str(Path(image.get("filepath", ""), image["filename"]))
        if folder is None:
            folder = find_media_folder(document.path, file, [f"{dataset}-images"])
        split = image["split"]
        if split == "restval":  # the rest of COCO's validation set, which is used for training
            split = "train"
        for sentence in image["sentences"]:
            cells = {"media": str(folder / file), "text": sentence["raw"].strip(), "split": split}
            yield f"image {number}", cells


def find_media_folder(listing: Path, file: str, usual_names: Sequence[str]) -> Path:
    """Return the folder that holds a file which a benchmark's listing names.

    Listings do not say where their media is, so this looks where the downloads put it, in folders
    with the `usual_names` first. If the file is nowhere, the result is the likeliest folder.
    """
    under_images = [f"images/{name}" for name in usual_names]
    subfolders = [*usual_names, *under_images, "images", ""]
    for ancestor in listing.parents[:_FOLDER_LEVELS]:
        for subfolder in subfolders:
            folder = ancestor / subfolder
            if os.path.exists(folder / file):
                return folder
    return listing.parent / subfolders[0]
