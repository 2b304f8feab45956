"""JSFusion's `paper` preset, with features from the video files, on one real batch of each task."""

import math

from common import arguments, scratch_folder
from overfitting import losses, on_one_batch

import crossview
from crossview.data.manifests import read_rows
from crossview.data.world import write_lines
from crossview.methods.jsfusion.recipe import SequenceFusion

CLIPS, SECONDS = 5, 2

if __name__ == "__main__":
    options = arguments(__doc__).parse_args()
    clips = list(
        {row.label: row.media for row in read_rows(options.data / "actions/train.jsonl")}.items()
    )[:CLIPS]
    with scratch_folder() as work:
        rows = (
            {"media": str(file), "text": f"someone is {label}", "end": SECONDS}
            for label, file in clips
        )
        data = write_lines(work / "batch.jsonl", rows)
        settings = {
            "batch_size": CLIPS,
            "steps": 30,
            "dropout": 0,
            "min_count": 1,
            "score_rate": 100,
        }
        for task in SequenceFusion.tasks:
            recipe = on_one_batch(SequenceFusion)
            trained = crossview.train(
                recipe, data, work / task, preset="paper", task=task, settings=settings
            )
            (part,) = crossview.load_model(trained).model.parts.values()
            count = sum(math.prod(tensor.shape) for tensor in part.weights.values())
            print(
                f"{losses(trained)}; {part.config.picture_width} features a frame, {count:,} parameters",
                flush=True,
            )
