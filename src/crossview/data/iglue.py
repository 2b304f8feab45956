"""The files of IGLUE's five tasks and of Multi30K, as the records of a manifest. Their columns tell them apart."""

import gzip
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from crossview.data.layouts import image_folder
from crossview.data.tables import Located, lines_of, peek, read_text
from crossview.errors import UsageError

LANGUAGES = ["ar", "bg", "bn", "cs", "da", "de", "el", "en", "es", "et", "fr", "id"]
LANGUAGES += ["ja", "ko", "pt", "ru", "sw", "ta", "tr", "vi", "zh"]

Cells = dict[str, Any]


def _xvnli(cells: Cells) -> Iterator[Cells]:
    if cells["gold_label"] != "-":  # where its annotators did not agree
        yield {
            "media": f"{cells['flikr30kid']}.jpg",
            "text": cells["sentence2"],
            "label": cells["gold_label"],
        }


def _xgqa(cells: Cells) -> Iterator[Cells]:
    yield {"media": f"{cells['imageid']}.jpg", "text": cells["question"], "label": cells["answer"]}


def _marvl(cells: Cells) -> Iterator[Cells]:
    left, right = (f"{cells['concept']}/{cells[side]}" for side in ("left_img", "right_img"))
    yield {"media": left, "other_media": right, "text": cells["caption"], "label": cells["label"]}


def _nlvr2(cells: Cells) -> Iterator[Cells]:
    stem = Path(str(cells.get("directory", "")), cells["identifier"].rpartition("-")[0])
    pictures = {"media": f"{stem}-img0.png", "other_media": f"{stem}-img1.png"}
    yield pictures | {"text": cells["sentence"], "label": cells["label"]}


def _xflickrco(cells: Cells) -> Iterator[Cells]:
    return ({"media": cells["img_path"], "text": sentence} for sentence in cells["sentences"])


def _wit(cells: Cells) -> Iterator[Cells]:
    yield {
        "media": unquote(cells["image_url"].rpartition("/")[2]),
        "text": cells["caption_reference_description"],
    }


# A column that only this benchmark has → its task, its reader, and where its download puts the pictures.
_BENCHMARKS: dict[str, tuple[str, Callable[[Cells], Iterator[Cells]], tuple[str, ...]]] = {
    "flikr30kid": ("xvnli", _xvnli, ("flickr30k-images",)),
    "imageid": ("xgqa", _xgqa, ()),
    "left_img": ("marvl", _marvl, ("{lang}/images", "{lang}")),
    "identifier": ("marvl", _nlvr2, ("train", "dev", "test1")),
    "img_path": ("xflickrco", _xflickrco, ("flickr30k-images", "val2014")),
    "image_url": ("wit", _wit, ()),
}


def from_benchmark(located: Iterable[Located], path: Path) -> Iterator[Located]:
    """The same records, unless they are a benchmark's."""
    first, located = peek(located)
    columns = first[1] if first and "media" not in first[1] else {}
    found = [benchmark for column, benchmark in _BENCHMARKS.items() if column in columns]
    if not found:
        yield from located
        return
    task, read, folders = found[0]
    named = [
        word
        for part in (path.stem, path.parent.name)
        for word in re.split("[-_.]", part)
        if word in LANGUAGES
    ]
    for where, cells in located:
        lang = cells.get("language") or [*named, "en"][0]
        try:
            for record in read(cells):
                folder = image_folder(
                    path, record["media"], [name.format(lang=lang) for name in folders]
                )
                files = {
                    key: str(folder / record[key])
                    for key in ("media", "other_media")
                    if key in record
                }
                yield where, record | files | {"lang": lang, "task": task}
        except KeyError as error:
            raise UsageError(
                f"{path}, {where}: a row of {task} needs its {error.args[0]}."
            ) from None
        except (TypeError, AttributeError):
            raise UsageError(f"{path}, {where}: this is not a row of {task}.") from None


def read_multi30k(path: Path) -> Iterator[Located] | None:
    """val.de or val.de.gz: a sentence a line, for the pictures that val.txt lists. None for another name."""
    split, _, lang = path.name.removesuffix(".gz").rpartition(".")
    if lang not in LANGUAGES:
        return None
    lists = [path.with_name(f"{split}.txt"), path.parent.parent / "image_splits" / f"{split}.txt"]
    if not (listing := next(filter(Path.is_file, lists), None)):
        raise UsageError(f"{path} needs the list of its pictures: {lists[0]} or {lists[1]}.")
    try:
        text = (
            gzip.decompress(path.read_bytes()).decode() if path.suffix == ".gz" else read_text(path)
        )
    except (gzip.BadGzipFile, EOFError, UnicodeDecodeError):
        raise UsageError(f"{path} is damaged, or is not compressed UTF-8.") from None
    files, sentences = (
        [name.partition("#")[0] for name in read_text(listing).split()],
        list(lines_of(text.rstrip())),
    )
    if len(files) != len(sentences):
        raise UsageError(
            f"{path} has {len(sentences):,} lines, and {listing} names {len(files):,} pictures."
        )
    shared = {"lang": lang, "task": "multi30k"}
    return (
        (
            f"line {n}",
            {
                "media": str(image_folder(path, file, ["flickr30k-images"]) / file),
                "text": words.strip(),
            }
            | shared,
        )
        for n, (file, words) in enumerate(zip(files, sentences), 1)
    )
