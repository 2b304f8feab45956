"""JSFusion's `paper` preset, with features from the video files, on one real batch of each task."""

import math
from pathlib import Path

from common import arguments, scratch_folder
from overfitting import losses, on_one_batch

import crossview
from crossview.data.manifests import read_rows
from crossview.data.world import write_lines
from crossview.methods.jsfusion.recipe import SequenceFusion

CLIP_COUNT = 5
CLIP_LENGTH_S = 2
SETTINGS = {"batch_size": CLIP_COUNT, "steps": 30, "dropout": 0, "min_count": 1, "score_rate": 100}


def write_batch(file: Path, actions: Path) -> Path:
    """Write a manifest of a few clips of different actions, each with its action as a caption."""
    clip_by_label = {row.label: row.media for row in read_rows(actions)}
    rows = [
        {"media": str(clip), "text": f"someone is {label}", "end": CLIP_LENGTH_S}
        for label, clip in clip_by_label.items()
    ]
    return write_lines(file, rows[:CLIP_COUNT])


def overfit(task: str, batch: Path, out: Path) -> None:
    """Repeat the batch, and print how the task's loss falls and how large its network is."""
    recipe = on_one_batch(SequenceFusion)
    trained = crossview.train(recipe, batch, out, preset="paper", task=task, settings=SETTINGS)
    (part,) = crossview.load_model(trained).model.parts.values()
    parameter_count = sum(math.prod(tensor.shape) for tensor in part.weights.values())
    print(
        f"{losses(trained)}; {part.config.picture_width} features a frame, "
        f"{parameter_count:,} parameters",
        flush=True,
    )


def main() -> None:
    """Overfit one batch in each of the three tasks."""
    options = arguments(__doc__).parse_args()
    with scratch_folder() as work:
        batch = write_batch(work / "batch.jsonl", options.data / "actions/train.jsonl")
        for task in SequenceFusion.tasks:
            overfit(task, batch, work / task)


if __name__ == "__main__":
    main()
