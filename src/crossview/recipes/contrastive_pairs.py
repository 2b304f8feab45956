"""The examples of the `contrastive` recipe, each of which pairs a picture with a text.

An example has these arrays, where S is the side of a crop in pixels:

- "picture": the full-size crop (S, S, 3), or the cached output of the frozen layers;
- "small_crops": low-resolution crops (count, S, S, 3), if the tower is trained from pixels;
- "text", "end" and "offset": the text tower's input, which `TextInput` describes;
- "shows" and "says": numbers by which the loss knows examples with the same picture or text.
"""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from crossview.data.labels import Label
from crossview.data.rows import Row
from crossview.data.shards import Sample
from crossview.evaluation.items import Items
from crossview.models.pictures import fit_picture
from crossview.models.text import clean_text
from crossview.recipes.contrastive_settings import ContrastiveSettings
from crossview.training.augment import random_crop, simclr_distortion
from crossview.training.inputs import DecodedPictures, TextInput, Texts
from crossview.training.streams import identities

# The range of a crop's share of its picture.
LARGE_CROP_AREA = {"gentle": (0.8, 1.0), "simclr": (0.08, 1.0)}  # by augmentation
SMALL_CROP_AREA = (0.25, 0.8)

MAX_WRONG_PAIRS = 500  # the last ones in the data are used
WRONG_PAIRS_PER_STEP = 16

_cached_clean_text = functools.lru_cache(100_000)(clean_text)  # each epoch asks again


def texts_of(rows: Sequence[Row], labels: Mapping[str, Label]) -> list[str]:
    """Return every text that these rows may be paired with: captions, then labels' prompts."""
    texts = [row.text for row in rows if row.text]
    for row in rows:
        if row.label:
            texts += labels[row.label].all_prompts(row.lang)
    return texts


@dataclass(frozen=True)
class PairLoader:
    """Loads an example's arrays. Its two public methods each serve as a stream's `load`."""

    settings: ContrastiveSettings
    pictures: Items | DecodedPictures
    texts: Texts
    labels: Mapping[str, Label]
    image_is_frozen: bool

    def captioned(self, example: Row | Sample, random: np.random.Generator) -> dict[str, Any]:
        """Pair the picture with its caption."""
        caption = example.text or ""
        return self._pair(example, caption, _cached_clean_text(caption), random)

    def labelled(self, row: Row, random: np.random.Generator) -> dict[str, Any]:
        """Pair the picture with a random one of the prompts that are made from its label."""
        prompts = self.labels[row.label or ""].all_prompts(row.lang)
        prompt = prompts[random.integers(len(prompts))]
        return self._pair(row, prompt, row.label, random)

    def _pair(
        self, example: Row | Sample, text: str, says: object, random: np.random.Generator
    ) -> dict[str, Any]:
        """`says` is equal for texts that mean the same, such as all the prompts of one label."""
        shows: object
        if isinstance(example, Sample):
            shows = example.source
        else:
            shows = (self.pictures.contents[example.media], example.start)

        arrays: dict[str, Any] = self.texts[text]._asdict()
        arrays |= identities(shows, says)
        if isinstance(self.pictures, Items):
            assert isinstance(example, Row)  # shards are never cached
            arrays["picture"] = self._cached_features(self.pictures, example, random)
        else:
            arrays |= self._crops(self.pictures, example, random)
        return arrays

    def _cached_features(self, items: Items, row: Row, random: np.random.Generator) -> np.ndarray:
        """Return the mean of the frames' finished vectors, or else a random frame's features."""
        frames = items.of(row).vectors  # a photo is one frame
        if self.image_is_frozen:
            return frames.mean(axis=0)
        return frames[random.integers(len(frames))]

    def _crops(
        self, pictures: DecodedPictures, example: Row | Sample, random: np.random.Generator
    ) -> dict[str, np.ndarray]:
        """Return the example's pixels. A frozen tower sees the picture as a scan would."""
        settings = self.settings
        picture = pictures.draw(example, random)
        if self.image_is_frozen or settings.augmentation == "none":
            full_size = fit_picture(picture, pictures.config)
        else:
            area = LARGE_CROP_AREA[settings.augmentation]
            full_size = self._crop(picture, pictures.config.image_size, area, random)
        if self.image_is_frozen or not settings.small_crops:
            return {"picture": full_size}

        small_crops = [
            self._crop(picture, settings.small_crop_size, SMALL_CROP_AREA, random)
            for _ in range(settings.small_crops)
        ]
        return {"picture": full_size, "small_crops": np.stack(small_crops)}

    def _crop(
        self,
        picture: Image.Image,
        side_px: int,
        area: tuple[float, float],
        random: np.random.Generator,
    ) -> np.ndarray:
        crop = random_crop(picture, side_px, area, random)
        if self.settings.augmentation == "simclr":
            crop = simclr_distortion(crop, random)
        return np.asarray(crop)


class WrongPairs:
    """Search results that the user marked as wrong, which are the hardest negatives there are.

    Those of held-out pictures are left out, so that training never sees these pictures.
    """

    def __init__(
        self, loader: PairLoader, rows: Sequence[Row], held_out: Sequence[Row], seed: int
    ) -> None:
        rows = rows[-MAX_WRONG_PAIRS:]
        loader.pictures.add(row.media for row in rows)
        loader.texts.add(row.text or "" for row in rows)

        contents = loader.pictures.contents
        held_out_contents = {contents[row.media] for row in held_out}
        random = np.random.default_rng(seed)
        self._examples = []
        for row in rows:
            is_readable = row.media in contents
            if is_readable and contents[row.media] not in held_out_contents:
                self._examples.append(loader.captioned(row, random))

    def sample(self, device: torch.device) -> dict[str, Tensor]:
        """Return a batch of a random few of the pairs. It is empty if there are none."""
        numbers = torch.randperm(len(self._examples))[:WRONG_PAIRS_PER_STEP]
        examples = [self._examples[number] for number in numbers]
        if not examples:
            return {}
        batch = {}
        for name in ("picture", *TextInput._fields):
            stacked = np.stack([example[name] for example in examples])
            batch[name] = torch.from_numpy(stacked).to(device)
        return batch
