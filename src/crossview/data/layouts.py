"""Benchmarks' own JSON files, as the records of a manifest: COCO, Karpathy's splits, GQA and MSR-VTT."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from crossview.data.tables import Located, read_text
from crossview.data.video_benchmarks import videodatainfo
from crossview.errors import UsageError


def read_layout(path: Path) -> list[Located] | None:
    """None if the file is JSON Lines under another name."""
    try:
        document = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":
            return None
        raise UsageError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).") from None
    try:
        if isinstance(document, list):
            return [(f"entry {number}", {**cells}) for number, cells in enumerate(document, 1)]
        if document and all(isinstance(entry, dict) and "question" in entry for entry in document.values()):  # GQA
            return [(f"question {id}", {k.lower(): v for k, v in entry.items()}) for id, entry in document.items()]
        if {"videos", "sentences"} <= document.keys():
            return list(videodatainfo(document, path))
        if "images" not in document:
            return None
        return list(_coco(document, path) if "annotations" in document else _karpathy(document, path))
    except (KeyError, TypeError, IndexError, AttributeError) as error:
        raise UsageError(f"{path} is not COCO captions, a Karpathy split or MSR-VTT ({error!r}).") from None


def _coco(document: dict[str, Any], path: Path) -> Iterator[Located]:
    files = {image["id"]: image["file_name"] for image in document["images"]}
    part = re.search(r"(train|val|test)\d{4}", path.stem)
    folder = image_folder(path, files[document["annotations"][0]["image_id"]], [part[0]] if part else [])
    for number, annotation in enumerate(document["annotations"], 1):
        yield (
            f"annotation {number}",
            {"media": str(folder / files[annotation["image_id"]]), "text": annotation["caption"].strip()},
        )


def _karpathy(document: dict[str, Any], path: Path) -> Iterator[Located]:
    files = [str(Path(image.get("filepath", ""), image["filename"])) for image in document["images"]]
    folder = image_folder(path, files[0], [f"{document.get('dataset')}-images"])
    for number, (image, file) in enumerate(zip(document["images"], files), 1):
        split = "train" if image["split"] == "restval" else image["split"]
        for sentence in image["sentences"]:
            yield (f"image {number}", {"media": str(folder / file), "text": sentence["raw"].strip(), "split": split})


def image_folder(path: Path, file: str, usual_names: Sequence[str]) -> Path:
    """These files do not say where their pictures are, so look where the downloads put them."""
    below = (*usual_names, *(f"images/{name}" for name in usual_names), "images", "")
    folders = (top / name for top in path.parents[:3] for name in below)
    return next((folder for folder in folders if os.path.exists(folder / file)), path.parent / below[0])
