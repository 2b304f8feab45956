"""Where the towers of KELIP's two recipes start: from a model's parts, or from nothing."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from crossview.configs import ImageConfig, TextConfig
from crossview.errors import UsageError
from crossview.models.modules import load_module
from crossview.models.parts import Model
from crossview.models.sources import find_model
from crossview.models.text import clean_text
from crossview.nn import ImageTower, TextTower
from crossview.nn.new_towers import (
    IMAGE_CONFIG,
    TEXT_CONFIG,
    new_image_tower,
    new_text_tower,
)
from crossview.training.bpe import train_bpe
from crossview.training.recipe import Job

TINY_IMAGE = ImageConfig(
    width=64,
    layers=2,
    heads=4,
    ffn_width=128,
    output_width=32,
    image_size=32,
    patch_size=8,
    short_side=32,
)
TINY_TEXT = TextConfig(
    width=32, layers=1, heads=2, ffn_width=64, output_width=32, vocabulary=512, length=16
)


def starting_model(job: Job, new_image: ImageConfig | None) -> Model | None:
    """--from; else the default model, unless the settings describe a tower to build."""
    return job.start or (None if new_image else find_model())


def image_tower(start: Model | None, new: ImageConfig | None) -> ImageTower:
    tower = load_module(start.image) if start else new_image_tower(new or IMAGE_CONFIG)
    if not isinstance(tower, ImageTower):
        raise UsageError("That model has a Swin tower, which only the cross-view recipe tunes.")
    return tower


def text_tower(
    start: Model | None,
    new: TextConfig | None,
    output_width: int,
    corpus: Iterable[str],
    scratch: Path,
) -> tuple[TextTower, Path]:
    """With its tokenizer's file. A new tower gets a vocabulary learned from the corpus."""
    if start and ("text" in start.parts or not new):
        return load_module(start.text), start.text.tokenizer_file
    config = replace(new or TEXT_CONFIG, output_width=output_width)
    train_bpe(map(clean_text, corpus), config.vocabulary).save(str(scratch / "tokenizer.json"))
    return new_text_tower(config), scratch / "tokenizer.json"
