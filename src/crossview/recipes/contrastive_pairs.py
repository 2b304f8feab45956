"""The examples of the `contrastive` recipe: from a row to a picture's crops and a text."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from crossview.data.labels import Label
from crossview.data.rows import Row
from crossview.data.shards import Sample
from crossview.evaluation.items import Items
from crossview.models.pictures import fit_picture
from crossview.models.text import clean_text
from crossview.recipes.contrastive_settings import ContrastiveSettings
from crossview.training.augment import random_crop, simclr_distortion
from crossview.training.inputs import DecodedPictures, Texts
from crossview.training.streams import identities

LARGE_CROP_AREA = {"gentle": (0.8, 1.0), "simclr": (0.08, 1.0)}
SMALL_CROP_AREA = (0.25, 0.8)
MAX_WRONG_PAIRS, WRONG_PAIRS_A_STEP = 500, 16

_cleaned = functools.lru_cache(100_000)(clean_text)


def texts_of(rows: Sequence[Row], labels: Mapping[str, Label]) -> list[str]:
    """Every text that these rows may be paired with."""
    prompts = [
        prompt for row in rows if row.label for prompt in labels[row.label].all_prompts(row.lang)
    ]
    return [row.text for row in rows if row.text] + prompts


@dataclass(frozen=True)
class Pairs:
    settings: ContrastiveSettings
    pictures: Items | DecodedPictures
    texts: Texts
    labels: Mapping[str, Label]
    image_is_frozen: bool

    def captioned(self, example: Row | Sample, random: np.random.Generator) -> dict[str, Any]:
        text = example.text or ""
        return self._pair(example, text, _cleaned(text), random)

    def labelled(self, row: Row, random: np.random.Generator) -> dict[str, Any]:
        prompts = self.labels[row.label or ""].all_prompts(row.lang)
        return self._pair(row, prompts[random.integers(len(prompts))], row.label, random)

    def _pair(
        self, example: Row | Sample, text: str, meaning: object, random: np.random.Generator
    ) -> dict[str, Any]:
        shown = (
            example.source
            if isinstance(example, Sample)
            else (self.pictures.contents[example.media], example.start)
        )
        inputs, end = self.texts[text]
        return {
            "text": inputs,
            "end": end,
            **identities(shown, meaning),
            **self._views(example, random),
        }

    def _views(self, example: Row | Sample, random: np.random.Generator) -> dict[str, np.ndarray]:
        settings, is_frozen = self.settings, self.image_is_frozen
        if isinstance(self.pictures, Items):
            assert isinstance(example, Row)
            frames = self.pictures.of(example).vectors
            return {
                "picture": frames.mean(axis=0)
                if is_frozen
                else frames[random.integers(len(frames))]
            }

        picture, config = self.pictures.draw(example, random), self.pictures.config

        def crop(size: int, area: tuple[float, float]) -> np.ndarray:
            cut = random_crop(picture, size, area, random)
            return np.asarray(
                simclr_distortion(cut, random) if settings.augmentation == "simclr" else cut
            )

        if is_frozen or settings.augmentation == "none":
            views = {"picture": fit_picture(picture, config)}
        else:
            views = {"picture": crop(config.image_size, LARGE_CROP_AREA[settings.augmentation])}
        if settings.small_crops and not is_frozen:
            views["small_crops"] = np.stack(
                [
                    crop(settings.small_crop_size, SMALL_CROP_AREA)
                    for _ in range(settings.small_crops)
                ]
            )
        return views


class WrongPairs:
    """Results that the user marked as wrong: the hardest negatives there are. Held-out pictures stay unseen."""

    def __init__(
        self, pairs: Pairs, rows: Sequence[Row], held_out: Sequence[Row], seed: int
    ) -> None:
        rows, contents = rows[-MAX_WRONG_PAIRS:], pairs.pictures.contents
        pairs.pictures.add(row.media for row in rows)
        pairs.texts.add(row.text or "" for row in rows)
        unseen = {contents[row.media] for row in held_out}
        random = np.random.default_rng(seed)
        self._examples = [
            pairs.captioned(row, random)
            for row in rows
            if contents.get(row.media) not in {None, *unseen}
        ]

    def sample(self, device: torch.device) -> dict[str, Tensor]:
        chosen = [
            self._examples[number]
            for number in torch.randperm(len(self._examples))[:WRONG_PAIRS_A_STEP]
        ]
        keys = ("picture", "text", "end") if chosen else ()
        return {
            key: torch.from_numpy(np.stack([example[key] for example in chosen])).to(device)
            for key in keys
        }
