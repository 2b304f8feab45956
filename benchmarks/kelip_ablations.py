"""KELIP's ablations with the tiny preset in the generated world, over three seeds."""

import json
import os
import random
import tempfile
import time
from pathlib import Path

import numpy as np

import crossview
from crossview.data.world import LANGUAGES, PHOTO_SCENES, SHAPES, write_world
from crossview.evaluation.classify import label_vectors
from crossview.evaluation.metrics import ranks, recall

SEEDS = (0, 1, 2)
# A stand-in for machine translation: half of the time it borrows the English word instead of the usual one.
LOANWORDS = {
    "동그라미": "서클",
    "세모": "트라이앵글",
    "십자": "크로스",
    "고리": "링",
    "빨간": "레드",
    "파란": "블루",
}
VARIANTS = {
    "multi-crop, gentle augmentation": {},
    "with MAE first": {},
    "without small crops": {"small_crops": 0},
    "SimCLR's augmentation": {"augmentation": "simclr"},
    "translated Korean captions": {},
}


def translated(manifest: Path) -> Path:
    generator, rows = (
        random.Random(0),
        [json.loads(line) for line in manifest.read_text("utf-8").splitlines()],
    )
    for row in rows:
        row["text"] = " ".join(
            LOANWORDS.get(word, word) if generator.random() < 0.5 else word
            for word in row["text"].split()
        )
    (file := manifest.with_name("translated.jsonl")).write_text("\n".join(map(json.dumps, rows)))
    return file


def measure(encoder: crossview.Encoder, gallery: Path) -> list[float]:
    """Zero-shot accuracy on the shape, then R@1 of the captions, each in both languages."""
    pictures = encoder.encode_images(sorted(gallery.parent.glob("*.png")))
    shapes = np.array([SHAPES.index(scene.shape) for scene in PHOTO_SCENES])
    accuracies, recalls = [], []
    for lang in LANGUAGES:
        # These towers know no "photo of", so a shape's prompts are its captions in all colours and grounds.
        prompts = [
            [scene.caption(lang) for scene in PHOTO_SCENES if scene.shape == shape]
            for shape in SHAPES
        ]
        accuracies.append(
            recall(
                ranks(
                    pictures @ label_vectors(encoder.encode_text, prompts).T,
                    np.eye(4, dtype=bool)[shapes],
                )
            ).r1
        )
        texts = encoder.encode_text([scene.caption(lang) for scene in PHOTO_SCENES])
        recalls.append(recall(ranks(texts @ pictures.T, np.eye(len(texts), dtype=bool))).r1)
    return accuracies + recalls


def main(work: Path) -> None:
    captions = write_world(work / "train", photos=720, seed=0)
    galleries = [
        write_world(work / f"test{seed}", seed=seed) for seed in (1, 2, 3)
    ]  # each has every scene once

    print(
        "| Variant | Shape accuracy, en | ko | R@1, en | ko | Longest run |\n|---|---|---|---|---|---|"
    )
    for number, (variant, settings) in enumerate(VARIANTS.items()):
        figures, seconds = [], []
        for seed in SEEDS:
            started, common = time.monotonic(), {"seed": seed, "holdout": 0}
            start = None
            if "MAE" in variant:
                start = crossview.train(
                    "mae", work / "train", work / f"mae{seed}", preset="tiny", settings=common
                )
            data = translated(captions) if "translated" in variant else captions
            model = crossview.train(
                "contrastive",
                data,
                work / f"{number}-{seed}",
                start=start,
                preset="tiny",
                settings=common | settings,
            )
            seconds.append(time.monotonic() - started)
            encoder = crossview.load_model(model, "reference")
            figures.append(np.mean([measure(encoder, gallery) for gallery in galleries], axis=0))
        cells = (
            f"{sum(column) / len(column):.0f} ({min(column):.0f}–{max(column):.0f})"
            for column in zip(*figures)
        )
        print(f"| {variant} | {' | '.join(cells)} | {max(seconds):.0f} s |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(CROSSVIEW_CACHE=f"{scratch}/cache", CROSSVIEW_INDEX=f"{scratch}/index")
        main(Path(scratch))
