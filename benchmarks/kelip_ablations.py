"""Run KELIP's ablations at the `tiny` preset, in the generated world, over three seeds."""

import json
import os
import random
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

import crossview
from crossview.data.world import LANGUAGES, PHOTO_SCENES, SHAPES, write_lines, write_world
from crossview.evaluation.classify import label_vectors
from crossview.evaluation.metrics import ranks, recall

SEEDS = (0, 1, 2)
GALLERY_SEEDS = (1, 2, 3)
TRAINING_PHOTOS = 720

# This stands in for machine translation, which often borrows the English word for the usual one.
LOANWORD_CHANCE = 0.5
LOANWORDS = {
    "동그라미": "서클",
    "세모": "트라이앵글",
    "십자": "크로스",
    "고리": "링",
    "빨간": "레드",
    "파란": "블루",
}


@dataclass(frozen=True)
class Variant:
    """One row of the table: how its training differs from the `tiny` preset of `contrastive`."""

    name: str
    settings: Mapping[str, object] = field(default_factory=dict)
    starts_with_mae: bool = False
    has_loanwords: bool = False


VARIANTS = [
    Variant("multi-crop, gentle augmentation"),
    Variant("with MAE first", starts_with_mae=True),
    Variant("without small crops", {"small_crops": 0}),
    Variant("SimCLR's augmentation", {"augmentation": "simclr"}),
    Variant("translated Korean captions", has_loanwords=True),
]


def with_loanwords(manifest: Path) -> Path:
    """Write a copy of the manifest whose Korean sounds translated, and return its path."""
    generator = random.Random(0)
    rows = [json.loads(line) for line in manifest.read_text("utf-8").splitlines()]
    for row in rows:
        words = []
        for word in row["text"].split():
            if generator.random() < LOANWORD_CHANCE:
                word = LOANWORDS.get(word, word)
            words.append(word)
        row["text"] = " ".join(words)
    return write_lines(manifest.with_name("translated.jsonl"), rows)


def train(variant: Variant, seed: int, captions: Path, folder: Path) -> crossview.Trained:
    """Train one variant with one seed, and keep its models in the folder."""
    settings = {"seed": seed, "holdout": 0}
    start = None
    if variant.starts_with_mae:
        photos = captions.parent
        start = crossview.train("mae", photos, folder / "mae", preset="tiny", settings=settings)
    if variant.has_loanwords:
        captions = with_loanwords(captions)
    settings.update(variant.settings)
    return crossview.train(
        "contrastive", captions, folder / "both", start=start, preset="tiny", settings=settings
    )


def shape_accuracy(encoder: crossview.Encoder, pictures: np.ndarray, lang: str) -> float:
    """Return the zero-shot accuracy on the shape, given a vector for each scene's picture."""
    # These towers know no "photo of", so a shape's prompts are its captions in all colours.
    prompts = []
    for shape in SHAPES:
        prompts.append([scene.caption(lang) for scene in PHOTO_SCENES if scene.shape == shape])
    scores = pictures @ label_vectors(encoder.encode_text, prompts).T  # (scenes, shapes)

    right_shapes = [SHAPES.index(scene.shape) for scene in PHOTO_SCENES]
    is_right = np.eye(len(SHAPES), dtype=bool)[right_shapes]
    return recall(ranks(scores, is_right)).r1


def caption_recall(encoder: crossview.Encoder, pictures: np.ndarray, lang: str) -> float:
    """Return R@1 of finding each scene's picture from its caption."""
    texts = encoder.encode_text([scene.caption(lang) for scene in PHOTO_SCENES])
    scores = texts @ pictures.T  # (scenes, scenes)
    is_right = np.eye(len(texts), dtype=bool)
    return recall(ranks(scores, is_right)).r1


def measure(encoder: crossview.Encoder, gallery: Path) -> list[float]:
    """Return the accuracy on the shape in each language, and then R@1 in each language."""
    pictures = encoder.encode_images(sorted(gallery.glob("*.png")))
    accuracies = [shape_accuracy(encoder, pictures, lang) for lang in LANGUAGES]
    recalls = [caption_recall(encoder, pictures, lang) for lang in LANGUAGES]
    return accuracies + recalls


def mean_and_range(values: Sequence[float]) -> str:
    """Return a cell of the table, in whole percent."""
    mean = sum(values) / len(values)
    return f"{mean:.0f} ({min(values):.0f}–{max(values):.0f})"


def main(work: Path) -> None:
    """Print a row for each variant."""
    captions = write_world(work / "train", photos=TRAINING_PHOTOS, seed=0)
    # Each gallery is a folder that shows every scene once.
    galleries = [write_world(work / f"test{seed}", seed=seed).parent for seed in GALLERY_SEEDS]

    print("| Variant | Shape accuracy, en | ko | R@1, en | ko | Longest run |")
    print("|---|---|---|---|---|---|")
    for number, variant in enumerate(VARIANTS):
        figures_by_seed = []
        seconds_by_seed = []
        for seed in SEEDS:
            started = time.monotonic()
            model = train(variant, seed, captions, work / f"{number}-{seed}")
            seconds_by_seed.append(time.monotonic() - started)

            encoder = crossview.load_model(model, "reference")
            figures_by_gallery = [measure(encoder, gallery) for gallery in galleries]
            figures_by_seed.append(np.mean(figures_by_gallery, axis=0))
        cells = " | ".join(mean_and_range(column) for column in zip(*figures_by_seed))
        print(f"| {variant.name} | {cells} | {max(seconds_by_seed):.0f} s |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(CROSSVIEW_CACHE=f"{scratch}/cache", CROSSVIEW_INDEX=f"{scratch}/index")
        main(Path(scratch))
