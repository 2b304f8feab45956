"""Search where tokens are best merged: each step takes the merge that saves the most for what it changes."""

import numpy as np
import torch
import torch.nn.functional as F
from common import arguments

import crossview
from crossview.data.manifests import read_rows
from crossview.media.photos import read_photo
from crossview.models.modules import load_module

STEP, BLOCKS = (
    24,
    (2, 4, 6, 7, 8, 9, 10),
)  # a merge has a cost of its own, so not every block gets one


@torch.inference_mode()
def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--photos", type=int, default=12)
    options = parser.parse_args()
    encoder = crossview.load_model()
    tower = load_module(encoder.model.image)
    rows = [
        *read_rows(options.data / "flickr/train.jsonl"),
        *read_rows(options.data / "dishes/train.jsonl"),
    ]
    files = np.random.default_rng(0).choice(
        sorted({row.media for row in rows}), options.photos, replace=False
    )
    pixels = torch.tensor(
        np.stack([encoder.pixels(read_photo(file, encoder.decode_side).picture) for file in files])
    )
    reference, tokens = tower(pixels), len(tower.positions)

    def saved(counts: np.ndarray) -> float:
        return counts.cumsum().mean() / tokens

    def distance(counts: np.ndarray) -> float:
        return (
            1 - F.cosine_similarity(tower.merging(pixels, counts.tolist()), reference).mean().item()
        )

    counts, lost = np.zeros(len(tower.blocks), int), 0.0
    while True:
        choices = [counts + STEP * np.eye(len(counts), dtype=int)[block] for block in BLOCKS]
        trials = [
            (each, distance(each)) for each in choices if (each <= tokens - each.cumsum()).all()
        ]
        if not trials:
            return
        counts, lost = min(
            trials, key=lambda trial: (trial[1] - lost) / (saved(trial[0]) - saved(counts))
        )
        print(
            f"{counts.tolist()} saves {saved(counts):.0%} at a cosine of {1 - lost:.4f}", flush=True
        )


if __name__ == "__main__":
    main()
