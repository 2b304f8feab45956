"""Measure the memory that a manifest and a photo take at the stated limits."""

import json
import math
from pathlib import Path

from common import in_own_process, scratch_folder
from faults.test_limits import save_red_png

from crossview.data.manifests import read_rows
from crossview.data.tables import MAX_ROWS
from crossview.media.photos import MAX_PIXELS, read_photo

CAPTIONS_PER_PHOTO = 5
CAPTION = "A child in a pink dress is climbing up a set of stairs in entry way number {}."


def write_manifest(folder: Path) -> Path:
    """Write a manifest with as many rows as are allowed, and an empty file for each photo."""
    manifest = folder / "captions.jsonl"
    with manifest.open("w") as file:
        for number in range(MAX_ROWS):
            photo = f"{number // CAPTIONS_PER_PHOTO:09}.jpg"
            if number % CAPTIONS_PER_PHOTO == 0:
                (folder / photo).touch()
            row = {"media": photo, "text": CAPTION.format(number), "lang": "en"}
            print(json.dumps(row), file=file)
    return manifest


def count_rows(manifest: Path) -> int:
    """Read a whole manifest, and return how many rows it has."""
    return len(read_rows(manifest))


def count_pixels(photo: Path) -> int:
    """Decode a photo as a scan would, and return how many pixels it has."""
    facts = read_photo(photo, short_side=300).facts
    return facts.width * facts.height


def main() -> None:
    """Read each of the two in a process of its own."""
    with scratch_folder() as work:
        manifest = write_manifest(work)
        rows, peak_gb = in_own_process(count_rows, manifest)
        print(f"A manifest of {rows:,} rows: {peak_gb:.2f} GB")

        photo = work / "huge.png"
        save_red_png(photo, math.isqrt(MAX_PIXELS))
        pixels, peak_gb = in_own_process(count_pixels, photo)
        print(f"A PNG of {pixels / 1e6:.0f} megapixels: {peak_gb:.2f} GB")


if __name__ == "__main__":
    main()
