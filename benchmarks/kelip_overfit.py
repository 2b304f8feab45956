"""Both stages of the `paper` preset, at full size, on one batch of real photos."""

import itertools
import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from common import arguments, by_language

import crossview
from crossview.data.manifests import read_rows
from crossview.recipes.contrastive import Contrastive
from crossview.recipes.mae import Mae
from crossview.training.metrics import read_metrics
from crossview.training.recipe import Batch
from crossview.training.streams import Draw, Stream

BATCH = 2


class FirstBatch:
    """A stream's first batch again and again, with the same crops and masks."""

    def __init__(self, stream: Stream) -> None:
        self._stream, self.name = stream, stream.name

    def __len__(self) -> int:
        return len(self._stream)

    def batches(self, draw: Draw) -> Iterator[Batch]:
        return itertools.repeat(next(self._stream.batches(draw)))


def on_one_batch(recipe: type[crossview.Recipe]) -> type[crossview.Recipe]:
    class OnOneBatch(recipe):
        def prepare(self) -> list[Stream]:
            return [FirstBatch(stream) for stream in super().prepare()]

    return OnOneBatch


def losses(trained: crossview.Trained) -> str:
    values = [line["loss"] for line in read_metrics(trained.folder)]
    return f"loss {values[0]:.3f} → {np.mean(values[-3:]):.3f} in {len(values)} steps"


def main(data: Path, work: Path) -> None:
    rows = list({row.media: row for row in by_language(read_rows(data / "flickr/train.jsonl"))["ko"]}.values())[:BATCH]
    (manifest := work / "batch.jsonl").write_text(
        "\n".join(json.dumps({"media": str(r.media), "text": r.text}) for r in rows)
    )
    small = {"batch_size": BATCH, "warmup": 5, "augmentation": "none"}

    settings = small | {"steps": 300, "learning_rate": 1e-3, "warmup": 20}
    first = crossview.train(on_one_batch(Mae), manifest, work / "mae", preset="paper", settings=settings)
    print("mae:", losses(first), flush=True)

    settings = small | {"steps": 45, "learning_rate": 4e-5}
    second = crossview.train(
        on_one_batch(Contrastive), manifest, work / "both", start=first, preset="paper", settings=settings
    )
    parts = crossview.load_model(second).model.parts.values()
    count = 1 + sum(int(np.prod(tensor.shape)) for part in parts for tensor in part.weights.values())
    recall = crossview.evaluate(manifest, second, reference=True).retrieval["und"].r1
    print(f"contrastive: {losses(second)}; R@1 on the batch {recall:.0f}; {count:,} parameters with the temperature")


if __name__ == "__main__":
    options = arguments(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(CROSSVIEW_CACHE=f"{scratch}/cache", CROSSVIEW_INDEX=f"{scratch}/index")
        main(options.data, Path(scratch))
