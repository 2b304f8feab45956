"""Both stages of the `paper` preset, at full size, on one batch of real photos."""

import json
import os
import tempfile
from pathlib import Path

import numpy as np
from common import arguments, by_language

import crossview
from crossview.data.manifests import read_rows
from crossview.training.metrics import read_metrics

BATCH = 4


def losses(trained: crossview.Trained) -> str:
    values = [line["loss"] for line in read_metrics(trained.folder)]
    return f"loss {values[0]:.3f} → {np.mean(values[-3:]):.3f} in {len(values)} steps"


def main(data: Path, work: Path) -> None:
    rows = list({row.media: row for row in by_language(read_rows(data / "flickr/train.jsonl"))["ko"]}.values())[:BATCH]
    (manifest := work / "batch.jsonl").write_text(
        "\n".join(json.dumps({"media": str(r.media), "text": r.text}) for r in rows)
    )
    small = {"batch_size": BATCH, "warmup": 5, "augmentation": "none"}

    settings = small | {"steps": 120, "learning_rate": 5e-4}
    first = crossview.train("mae", manifest, work / "mae", preset="paper", settings=settings)
    print("mae:", losses(first), flush=True)

    settings = small | {"steps": 25, "learning_rate": 3e-5}
    second = crossview.train("contrastive", manifest, work / "both", start=first, preset="paper", settings=settings)
    parts = crossview.load_model(second).model.parts.values()
    count = 1 + sum(int(np.prod(tensor.shape)) for part in parts for tensor in part.weights.values())
    recall = crossview.evaluate(manifest, second, reference=True).retrieval["und"].r1
    print(f"contrastive: {losses(second)}; R@1 on the batch {recall:.0f}; {count:,} parameters with the temperature")


if __name__ == "__main__":
    options = arguments(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(CROSSVIEW_CACHE=f"{scratch}/cache", CROSSVIEW_INDEX=f"{scratch}/index")
        main(options.data, Path(scratch))
