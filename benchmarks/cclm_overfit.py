"""CCLM's `paper` preset, from Swin and XLM-R checkpoints, on one real batch of each kind."""

import numpy as np
from common import arguments, by_language, scratch_folder
from overfitting import losses, on_one_batch

import crossview
from crossview.data.manifests import read_rows
from crossview.data.parallel import read_pairs
from crossview.data.world import write_lines
from crossview.methods.cclm.recipe import CrossView
from crossview.training.streams import Stream

BATCH = 2


class WithFixedTokens(CrossView):
    """The token table is half of the weights, and its update two thirds of a step on a CPU."""

    def prepare(self) -> list[Stream]:
        streams = super().prepare()
        self.towers.text_tower.tokens.requires_grad_(False)
        return streams


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--steps", type=int, default=80)
    options = parser.parse_args()
    rows = by_language(read_rows(options.data / "flickr/train.jsonl"))["de"][:BATCH]
    pairs = read_pairs(options.data / "parallel/chinese.jsonl")[:BATCH]
    with scratch_folder() as work:
        data = [
            write_lines(
                work / "captions.jsonl",
                ({"media": str(row.media), "text": row.text} for row in rows),
            ),
            write_lines(
                work / "pairs.jsonl",
                ({"text": p.text, "translation": p.translation} for p in pairs),
            ),
        ]
        settings = {
            "batch_size": BATCH,
            "steps": options.steps,
            "warmup": 10,
            "learning_rate": 6e-5,
            "new_rate": 4,
            "dropout": 0,
        }
        trained = crossview.train(
            on_one_batch(WithFixedTokens), data, work / "model", preset="paper", settings=settings
        )
        parts = crossview.load_model(trained).model.parts.values()
        print(losses(trained))
        print(
            f"{sum(int(np.prod(tensor.shape)) for part in parts for tensor in part.weights.values()):,} parameters"
        )
        print(
            "R@1 on the batch:",
            crossview.evaluate(data[0], trained, reference=True).retrieval["und"].r1,
        )
