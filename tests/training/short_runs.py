"""Train recipes for a few steps each: python short_runs.py FOLDER START RECIPE-PRESET...

FOLDER holds the data: photos/ and clips/ from `write_world`, and parallel.jsonl from
`write_parallel_text`. Each run is saved there under its name, such as contrastive-tiny. START is
the model that a run begins from, unless its preset builds new towers.
"""

import sys
from pathlib import Path

import crossview


def train(name, folder, start):
    """Train the recipe and the preset that `name` joins with a hyphen, into folder/name."""
    recipe, _, preset = name.rpartition("-")
    settings = {"steps": 3, "batch_size": 8}
    data = [folder / "photos/captions.jsonl"]
    if recipe in ("sequence-fusion", "fusion", "multi-level"):
        data = [folder / "clips/captions.jsonl"]
        settings["holdout"] = 0  # ten clips are too few to measure on
    if recipe == "cross-view":
        data.append(folder / "parallel.jsonl")
    if recipe == "multi-level":
        settings["prototypes"] = 2
    if preset == "tiny" and recipe != "fusion":
        start = None
    crossview.train(recipe, data, folder / name, start=start, preset=preset, settings=settings)


def train_each(names, folder, start):
    """Make each of the named runs in turn."""
    for name in names:
        train(name, folder, start)


if __name__ == "__main__":
    train_each(sys.argv[3:], folder=Path(sys.argv[1]), start=sys.argv[2])
