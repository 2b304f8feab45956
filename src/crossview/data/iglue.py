"""Reading the files of IGLUE's five tasks, and of Multi30K, as the records of a manifest.

IGLUE's files are told apart by their columns, and Multi30K's by their names.
"""

import gzip
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from crossview.data.layouts import find_media_folder
from crossview.data.tables import Cells, Record, lines_of, peek_at_cells, read_text
from crossview.errors import UsageError

# The codes that are taken for a language when they are part of a file's name.
LANGUAGES = "ar bg bn cs da de el en es et fr id ja ko pt ru sw ta tr vi zh".split()


# Each of these turns one row of a benchmark into rows of a manifest.


def _convert_xvnli(cells: Cells) -> Iterator[Cells]:
    if cells["gold_label"] == "-":  # its annotators did not agree
        return
    yield {
        "media": f"{cells['flikr30kid']}.jpg",  # the benchmark's own spelling
        "text": cells["sentence2"],
        "label": cells["gold_label"],
    }


def _convert_xgqa(cells: Cells) -> Iterator[Cells]:
    yield {"media": f"{cells['imageid']}.jpg", "text": cells["question"], "label": cells["answer"]}


def _convert_marvl(cells: Cells) -> Iterator[Cells]:
    concept = cells["concept"]
    yield {
        "media": f"{concept}/{cells['left_img']}",
        "other_media": f"{concept}/{cells['right_img']}",
        "text": cells["caption"],
        "label": cells["label"],
    }


def _convert_nlvr2(cells: Cells) -> Iterator[Cells]:
    # The identifier dev-8-0-1 is sentence 1 about the pair of pictures dev-8-0.
    pair_name = cells["identifier"].rpartition("-")[0]
    stem = Path(str(cells.get("directory", "")), pair_name)
    yield {
        "media": f"{stem}-img0.png",
        "other_media": f"{stem}-img1.png",
        "text": cells["sentence"],
        "label": cells["label"],
    }


def _convert_xflickrco(cells: Cells) -> Iterator[Cells]:
    for sentence in cells["sentences"]:
        yield {"media": cells["img_path"], "text": sentence}


def _convert_wit(cells: Cells) -> Iterator[Cells]:
    quoted_file_name = cells["image_url"].rpartition("/")[2]
    yield {"media": unquote(quoted_file_name), "text": cells["caption_reference_description"]}


@dataclass(frozen=True)
class _Benchmark:
    """How to recognise and read the files of one benchmark."""

    key_column: str  # a column that no other benchmark has
    task: str
    convert: Callable[[Cells], Iterator[Cells]]
    picture_folders: tuple[str, ...] = ()  # where its download puts the pictures


_BENCHMARKS = (
    _Benchmark("flikr30kid", "xvnli", _convert_xvnli, ("flickr30k-images",)),
    _Benchmark("imageid", "xgqa", _convert_xgqa),
    _Benchmark("left_img", "marvl", _convert_marvl, ("{lang}/images", "{lang}")),
    _Benchmark("identifier", "marvl", _convert_nlvr2, ("train", "dev", "test1")),
    _Benchmark("img_path", "xflickrco", _convert_xflickrco, ("flickr30k-images", "val2014")),
    _Benchmark("image_url", "wit", _convert_wit),
)
IGLUE_KEY_COLUMNS = tuple(benchmark.key_column for benchmark in _BENCHMARKS)


def convert_iglue(records: Iterable[Record], path: Path) -> Iterator[Record]:
    """Return the records of IGLUE under a manifest's columns, and any others as they are."""
    first_cells, records = peek_at_cells(records)
    if "media" in first_cells:
        return records
    for benchmark in _BENCHMARKS:
        if benchmark.key_column in first_cells:
            return _convert_records(records, benchmark, path)
    return records


def _convert_records(
    records: Iterable[Record], benchmark: _Benchmark, path: Path
) -> Iterator[Record]:
    task = benchmark.task
    file_lang = _language_in_path(path)
    for where, cells in records:
        lang = cells.get("language") or file_lang
        try:
            folder_names = [name.format(lang=lang) for name in benchmark.picture_folders]
            for converted in benchmark.convert(cells):
                pictures = _find_pictures(converted, path, folder_names)
                yield where, converted | pictures | {"lang": lang, "task": task}
        except KeyError as error:
            column = error.args[0]
            raise UsageError(f"{path}, {where}: a row of {task} needs its {column}.") from None
        except (TypeError, AttributeError):
            raise UsageError(f"{path}, {where}: this is not a row of {task}.") from None


def _language_in_path(path: Path) -> str:
    """Return the language that a file's name or else its folder's name gives, or English."""
    for name in (path.stem, path.parent.name):
        for word in re.split("[-_.]", name):
            if word in LANGUAGES:
                return word
    return "en"


def _find_pictures(cells: Cells, listing: Path, folder_names: list[str]) -> Cells:
    """Return the cells that name pictures, with the pictures' full paths."""
    folder = find_media_folder(listing, cells["media"], folder_names)
    pictures = {"media": str(folder / cells["media"])}
    if "other_media" in cells:
        pictures["other_media"] = str(folder / cells["other_media"])
    return pictures


def read_multi30k(path: Path) -> Iterator[Record] | None:
    """Return the records of a file of Multi30K, or None for a file with another name.

    val.de or val.de.gz has a sentence on each line, for the picture on that line of val.txt.
    """
    split, _, lang = path.name.removesuffix(".gz").rpartition(".")
    if lang not in LANGUAGES:
        return None
    picture_list = _find_picture_list(path, split)
    sentences = _read_sentences(path)
    # Some lists have a # and a number after each name.
    files = [name.partition("#")[0] for name in read_text(picture_list).split()]
    if len(files) != len(sentences):
        raise UsageError(
            f"{path} has {len(sentences):,} lines, "
            f"and {picture_list} names {len(files):,} pictures."
        )
    return _multi30k_records(path, files, sentences, lang)


def _find_picture_list(path: Path, split: str) -> Path:
    beside = path.with_name(f"{split}.txt")
    in_download = path.parent.parent / "image_splits" / f"{split}.txt"
    for candidate in (beside, in_download):
        if candidate.is_file():
            return candidate
    raise UsageError(f"{path} needs the list of its pictures: {beside} or {in_download}.")


def _read_sentences(path: Path) -> list[str]:
    if path.suffix == ".gz":
        try:
            text = gzip.decompress(path.read_bytes()).decode()
        except (gzip.BadGzipFile, EOFError, UnicodeDecodeError):
            raise UsageError(f"{path} is damaged, or is not compressed UTF-8.") from None
    else:
        text = read_text(path)
    return [line.strip() for line in lines_of(text.rstrip())]


def _multi30k_records(
    path: Path, files: list[str], sentences: list[str], lang: str
) -> Iterator[Record]:
    for number, (file, sentence) in enumerate(zip(files, sentences), 1):
        folder = find_media_folder(path, file, ["flickr30k-images"])
        cells = {"media": str(folder / file), "text": sentence, "lang": lang, "task": "multi30k"}
        yield f"line {number}", cells
