"""Compile the default model's dictionary, and put it into the package.

    python scripts/make_dictionary.py OPEN_TEXT_FOLDER OUT_FOLDER

The first folder holds the four files that src/crossview/models/dictionary/NOTICE describes. The
second gets the trained model and its report. This needs the train extra, and downloads LaBSE.
"""

import argparse
import gzip
import json
import shutil
import tempfile
from pathlib import Path

from crossview.cli import main
from crossview.models.checkpoints import SHIPPED_DICTIONARY

FILE_NAMES = ("english", "same-picture", "sentences", "words")


def unpack_all(data: Path, folder: Path) -> list[Path]:
    """Unpack the four files into a folder, and return them."""
    return [unpack(data / f"{name}.jsonl.gz", folder) for name in FILE_NAMES]


def unpack(source: Path, folder: Path) -> Path:
    """Write a gzipped file as JSON Lines in which every row names its language."""
    unpacked = folder / source.stem
    with gzip.open(source) as lines, unpacked.open("w", encoding="utf-8") as output:
        for line in lines:
            row = {"lang": "en", **json.loads(line)}
            print(json.dumps(row, ensure_ascii=False), file=output)
    return unpacked


def train(files: list[Path], out: Path) -> None:
    """Run `crossview train`, and end the script if that fails."""
    try:
        main(["train", "cross-view", *map(str, files), "--task", "dictionary", "--out", str(out)])
    except SystemExit as stop:
        if stop.code:
            raise


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        train(unpack_all(options.data, Path(scratch)), options.out)
    shutil.copyfile(options.out / SHIPPED_DICTIONARY.name, SHIPPED_DICTIONARY)
    print(f"{SHIPPED_DICTIONARY}: {SHIPPED_DICTIONARY.stat().st_size:,} bytes")
