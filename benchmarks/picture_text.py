"""Measure --read-text: how often a phrase finds its picture, what it costs, and what it disturbs.

Set CROSSVIEW_TEXT_MODEL to measure a folder of models in place of the hub's.
"""

import json
import os
import shutil
from collections import defaultdict
from pathlib import Path

from common import arguments, machine, paired_gain, percent, scratch_folder

import crossview

PHOTO_COUNT = 300
SCRIPTS = {"zh": "Chinese", "ja": "Japanese", "ko": "Korean", "ru": "Cyrillic", "ar": "Arabic"}


def read_rows(manifest: Path) -> list[dict]:
    """Return a manifest's rows, with whole paths."""
    rows = [json.loads(line) for line in manifest.read_text(encoding="utf-8").splitlines()]
    return [row | {"media": manifest.parent / row["media"]} for row in rows]


def copy_files(rows: list[dict], folder: Path) -> None:
    """Copy the rows' files under names that give nothing away, and point the rows at the copies."""
    folder.mkdir()
    for number, row in enumerate(rows):
        copy = folder / f"f{number}x{row['media'].suffix}"
        shutil.copyfile(row["media"], copy)
        row["media"] = copy


def cpu_seconds_to_add(index: crossview.Index, folder: Path, read_text: bool | None) -> float:
    """Return the CPU time of a scan, with that of its decoders."""
    before = sum(os.times()[:4])
    index.add(folder, read_text=read_text)
    return sum(os.times()[:4]) - before


def comes_first(index: crossview.Index, query: str, row: dict) -> bool:
    """Tell whether the query's best hit is the row's file."""
    hits = index.search(query, k=1)
    return bool(hits) and hits[0].path == row["media"]


def measure_signs(index: crossview.Index, signs: list[dict], before: list[bool]) -> None:
    """Print for each script how often a picture's phrase puts it first."""
    outcomes = defaultdict(list)
    for row, was_first in zip(signs, before):
        quoted = comes_first(index, f'"{row["text"]}"', row)
        unquoted = comes_first(index, row["text"], row)
        outcomes[SCRIPTS.get(row["lang"], "Latin")].append((quoted, unquoted, was_first))
    for script, triples in sorted(outcomes.items()):
        quoted, unquoted, unread = zip(*triples)
        print(
            f"{script}, {len(triples)} pictures: {percent(quoted)}% first in quotes, "
            f"{percent(unquoted)}% without them, {percent(unread)}% before they are read"
        )


def main() -> None:
    """Index some everyday photos and signs/, first without their text and then with it."""
    parser = arguments(__doc__)
    parser.add_argument("--keep", type=Path, help="work in this new folder, and leave it there")
    options = parser.parse_args()
    english = [row for row in read_rows(options.data / "flickr/test.jsonl") if row["lang"] == "en"]
    photos = english[:PHOTO_COUNT]
    signs = read_rows(options.data / "signs/signs.jsonl")
    print(machine())
    with scratch_folder() as scratch:
        work = options.keep or scratch
        work.mkdir(exist_ok=True)
        copy_files(photos, work / "a")
        copy_files(signs, work / "b")
        index = crossview.Index(work / "index", crossview.load_model())

        plain_s = cpu_seconds_to_add(index, work / "a", read_text=None)
        text_s = cpu_seconds_to_add(index, work / "a", read_text=True)
        print(
            f"{len(photos)} photos: {plain_s:.1f} CPU seconds for a plain scan, and {text_s:.1f} "
            f"more for the text ({1 + text_s / plain_s:.2f}×); {index.status().with_text} have some"
        )

        index.add(work / "b", read_text=False)
        signs_before = [comes_first(index, row["text"], row) for row in signs]
        photos_before = [comes_first(index, row["text"], row) for row in photos]

        signs_s = cpu_seconds_to_add(index, work / "b", read_text=True)
        print(f"{len(signs)} pictures of text: {signs_s / len(signs):.1f} CPU seconds each")
        measure_signs(index, signs, signs_before)
        photos_after = [comes_first(index, row["text"], row) for row in photos]
        change = paired_gain(photos_before, photos_after)
        print(f"R@1 of the photos' captions, as the signs are read: {change}")


if __name__ == "__main__":
    main()
