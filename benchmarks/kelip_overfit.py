"""Both stages of the `paper` preset, at full size, on one batch of real photos."""

import json
import os
import tempfile
from pathlib import Path

import numpy as np
from common import arguments, by_language
from overfitting import losses, on_one_batch

import crossview
from crossview.data.manifests import read_rows
from crossview.methods.kelip.recipe import Mae
from crossview.recipes.contrastive import Contrastive

BATCH = 2


def main(data: Path, work: Path) -> None:
    rows = list(
        {
            row.media: row for row in by_language(read_rows(data / "flickr/train.jsonl"))["ko"]
        }.values()
    )[:BATCH]
    (manifest := work / "batch.jsonl").write_text(
        "\n".join(json.dumps({"media": str(r.media), "text": r.text}) for r in rows)
    )
    small = {"batch_size": BATCH, "warmup": 5, "augmentation": "none"}

    settings = small | {"steps": 300, "learning_rate": 1e-3, "warmup": 20}
    first = crossview.train(
        on_one_batch(Mae), manifest, work / "mae", preset="paper", settings=settings
    )
    print("mae:", losses(first), flush=True)

    settings = small | {"steps": 45, "learning_rate": 4e-5}
    second = crossview.train(
        on_one_batch(Contrastive),
        manifest,
        work / "both",
        start=first,
        preset="paper",
        settings=settings,
    )
    parts = crossview.load_model(second).model.parts.values()
    count = 1 + sum(
        int(np.prod(tensor.shape)) for part in parts for tensor in part.weights.values()
    )
    recall = crossview.evaluate(manifest, second, reference=True).retrieval["und"].r1
    print(
        f"contrastive: {losses(second)}; R@1 on the batch {recall:.0f}; {count:,} parameters with the temperature"
    )


if __name__ == "__main__":
    options = arguments(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(CROSSVIEW_CACHE=f"{scratch}/cache", CROSSVIEW_INDEX=f"{scratch}/index")
        main(options.data, Path(scratch))
