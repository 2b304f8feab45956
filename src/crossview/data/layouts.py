"""Benchmarks' own JSON files, as the records of a manifest: COCO, Karpathy's splits, GQA and MSR-VTT."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from crossview.data.json_documents import JsonDocument
from crossview.data.tables import Located
from crossview.data.video_benchmarks import videodatainfo
from crossview.errors import UsageError

_OUTLINE_MEMBERS = 100  # enough to tell the layouts apart


def read_layout(path: Path) -> Iterator[Located] | None:
    """None if the file is JSON Lines under another name."""
    document = JsonDocument(path)
    if document.is_list():
        return _naming_faults(_listed(document), path)
    outline = document.outline(_OUTLINE_MEMBERS)
    if not outline:
        return None
    if all(isinstance(entry, dict) and "question" in entry for entry in outline.values()):
        records = _gqa(document)
    elif {"videos", "sentences"} <= outline.keys():
        records = videodatainfo(document)
    elif {"images", "annotations"} <= outline.keys():
        records = _coco(document)
    elif "images" in outline:
        records = _karpathy(document, str(outline.get("dataset")))
    else:
        return None
    return _naming_faults(records, path)


def _naming_faults(records: Iterator[Located], path: Path) -> Iterator[Located]:
    try:
        yield from records
    except (KeyError, TypeError, IndexError, AttributeError) as error:
        raise UsageError(
            f"{path} is not COCO captions, a Karpathy split or MSR-VTT ({error!r})."
        ) from None


def _listed(document: JsonDocument) -> Iterator[Located]:
    for number, cells in enumerate(document.entries(), 1):
        yield f"entry {number}", {**cells}


def _gqa(document: JsonDocument) -> Iterator[Located]:
    for question_id, entry in document.members():
        yield f"question {question_id}", {name.lower(): value for name, value in entry.items()}


def _coco(document: JsonDocument) -> Iterator[Located]:
    files = {image["id"]: image["file_name"] for image in document.entries_of("images")}
    usual_names = re.findall(r"(?:train|val|test)\d{4}", document.path.stem)[:1]
    folder = None
    for number, annotation in enumerate(document.entries_of("annotations"), 1):
        file = files[annotation["image_id"]]
        folder = folder or image_folder(document.path, file, usual_names)
        yield (
            f"annotation {number}",
            {"media": str(folder / file), "text": annotation["caption"].strip()},
        )


def _karpathy(document: JsonDocument, dataset: str) -> Iterator[Located]:
    folder = None
    for number, image in enumerate(document.entries_of("images"), 1):
        file = str(Path(image.get("filepath", ""), image["filename"]))
        folder = folder or image_folder(document.path, file, [f"{dataset}-images"])
        split = "train" if image["split"] == "restval" else image["split"]
        for sentence in image["sentences"]:
            yield (
                f"image {number}",
                {"media": str(folder / file), "text": sentence["raw"].strip(), "split": split},
            )


def image_folder(path: Path, file: str, usual_names: Sequence[str]) -> Path:
    """These files do not say where their pictures are, so look where the downloads put them."""
    below = (*usual_names, *(f"images/{name}" for name in usual_names), "images", "")
    folders = (top / name for top in path.parents[:3] for name in below)
    return next(
        (folder for folder in folders if os.path.exists(folder / file)), path.parent / below[0]
    )
