"""The memory that inputs at the stated limits take."""

import json
import math
from pathlib import Path

from common import in_own_process, scratch_folder
from faults.test_limits import save_red_png

from crossview.data.manifests import read_rows
from crossview.data.tables import MAX_ROWS
from crossview.media.photos import MAX_PIXELS, read_photo

CAPTIONS_PER_PHOTO = 5


def write_manifest(folder: Path) -> Path:
    manifest = folder / "captions.jsonl"
    with manifest.open("w") as file:
        for number in range(MAX_ROWS):
            photo = f"{number // CAPTIONS_PER_PHOTO:09}.jpg"
            if number % CAPTIONS_PER_PHOTO == 0:
                (folder / photo).touch()
            text = f"A child in a pink dress is climbing up a set of stairs in entry way number {number}."
            print(json.dumps({"media": photo, "text": text, "lang": "en"}), file=file)
    return manifest


def count_rows(manifest: Path) -> int:
    return len(read_rows(manifest))


def count_pixels(photo: Path) -> int:
    facts = read_photo(photo, 300).facts
    return facts.width * facts.height


if __name__ == "__main__":
    with scratch_folder() as work:
        rows, gigabytes = in_own_process(count_rows, write_manifest(work))
        print(f"A manifest of {rows:,} rows: {gigabytes:.2f} GB")
        save_red_png(work / "huge.png", math.isqrt(MAX_PIXELS))
        pixels, gigabytes = in_own_process(count_pixels, work / "huge.png")
        print(f"A PNG of {pixels / 1e6:.0f} megapixels: {gigabytes:.2f} GB")
