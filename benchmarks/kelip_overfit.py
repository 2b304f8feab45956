"""Overfit one batch of real photos with both stages of KELIP's `paper` preset, at full size."""

import os
import tempfile
from pathlib import Path

from common import arguments, by_language
from overfitting import losses, on_one_batch, parameter_count

import crossview
from crossview.data.manifests import read_rows
from crossview.data.world import write_lines
from crossview.methods.kelip.recipe import Mae
from crossview.recipes.contrastive import Contrastive

BATCH_SIZE = 2
BOTH_STAGES = {"batch_size": BATCH_SIZE, "augmentation": "none"}
MAE_SETTINGS = {**BOTH_STAGES, "steps": 300, "learning_rate": 1e-3, "warmup": 20}
CONTRASTIVE_SETTINGS = {**BOTH_STAGES, "steps": 45, "learning_rate": 4e-5, "warmup": 5}


def write_batch(data: Path, file: Path) -> Path:
    """Write a manifest of one batch of different photos, each with a Korean caption."""
    korean_rows = by_language(read_rows(data / "flickr/train.jsonl"))["ko"]
    row_by_photo = {row.media: row for row in korean_rows}
    rows = list(row_by_photo.values())[:BATCH_SIZE]
    return write_lines(file, [{"media": str(row.media), "text": row.text} for row in rows])


def main(data: Path, work: Path) -> None:
    """Print how each stage's loss fell, the recall on the batch, and the model's size."""
    manifest = write_batch(data, work / "batch.jsonl")
    first_stage = crossview.train(
        on_one_batch(Mae), manifest, work / "mae", preset="paper", settings=MAE_SETTINGS
    )
    print("mae:", losses(first_stage), flush=True)

    second_stage = crossview.train(
        on_one_batch(Contrastive),
        manifest,
        work / "both",
        start=first_stage,
        preset="paper",
        settings=CONTRASTIVE_SETTINGS,
    )
    count = parameter_count(second_stage) + 1  # the temperature is not stored in a part
    evaluation = crossview.evaluate(manifest, second_stage, reference=True)
    recall = evaluation.retrieval["und"].r1  # the manifest names no language
    print(
        f"contrastive: {losses(second_stage)}; R@1 on the batch {recall:.0f}; "
        f"{count:,} parameters with the temperature"
    )


if __name__ == "__main__":
    options = arguments(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(CROSSVIEW_CACHE=f"{scratch}/cache", CROSSVIEW_INDEX=f"{scratch}/index")
        main(options.data, Path(scratch))
