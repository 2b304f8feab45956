"""`contrastive`: bring pictures and their captions or labels together. At `paper`, KELIP's second stage."""

import itertools
import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from crossview.data.rows import Row
from crossview.data.shards import Sample
from crossview.data.splits import hold_out
from crossview.errors import UsageError
from crossview.evaluation.items import Items
from crossview.evaluation.tasks import label_choices
from crossview.index.store import Store
from crossview.methods.kelip import Temperature, multi_crop_loss
from crossview.methods.kelip.augment import random_crop, simclr_distortion
from crossview.models.encoder import Encoder
from crossview.models.pictures import fit_picture
from crossview.models.text import Tokenizer, clean_text
from crossview.nn.losses import info_nce, sigmoid_loss
from crossview.recipes.contrastive_settings import PRESETS, ContrastiveSettings
from crossview.recipes.towers import image_tower, starting_model, text_tower
from crossview.storage import default_index_folder
from crossview.training.data import TrainingData
from crossview.training.inputs import DecodedPictures, Texts, extract
from crossview.training.judging import HeldOut
from crossview.training.recipe import Batch, Outcome, Recipe
from crossview.training.streams import Examples, Stream, number_for
from crossview.training.tuning import Anchor, TunedTower, anchor_texts, picture_anchor

MIN_HELD_OUT_FILES = 5
BPE_SHARD_CAPTIONS = 3_500_000  # as many as KELIP learned its vocabulary from
LARGE_CROP_AREA = {"gentle": (0.8, 1.0), "simclr": (0.08, 1.0)}
SMALL_CROP_AREA = (0.25, 0.8)


class Contrastive(Recipe):
    settings_type, presets = ContrastiveSettings, PRESETS
    settings: ContrastiveSettings

    def prepare(self) -> list[Stream]:
        settings = self.settings
        data = TrainingData.read(self.job, settings.seed, needs_text=True)
        if wordless := [row for row in data.rows if not clean_text(row.text or row.label or "")]:
            raise UsageError(f"{wordless[0].source}: the caption or label has no words in it.")
        self.labels = {
            each.label: each for each in label_choices([r for r in data.rows if r.label], settings.label_names)
        }
        self._split(data.rows, {row.media: str(row.media) for row in data.rows}, data)  # fails now, if it will
        self._build(data)

        self.texts.add(anchor_texts() if self._is_anchored(self.text) else [])
        only_projections = self.image.cached and self.text.cached and self.image.cut == self.text.cut == 0
        rows = extract(self.job, data.rows, self.pictures, 0.8 if only_projections else 0.4, self._add_texts)
        training, self.held_out = self._split(rows, self.pictures.contents, data)

        self.anchors = {}
        if self._is_anchored(self.text):
            self.anchors["text_anchor"] = Anchor(
                self.text, self.texts.stacked(anchor_texts()), 16 if self.text.depth else 512
            )
        if self._is_anchored(self.image):
            self.anchors["image_anchor"] = picture_anchor(self.image, self.encoder, self.pictures, training)

        decodes = not self.image.cached
        streams: list[Stream] = [
            Examples("captions", [row for row in training if row.text], self._caption_example, decodes),
            Examples("labels", [row for row in training if row.label], self._label_example, decodes),
            *([data.shard_stream(self._caption_example)] if data.shards else []),
        ]
        return [stream for stream in streams if len(stream) > 1]

    def encode(self, batch: Batch) -> Batch:
        crops = self.image(batch["picture"])[:, None]  # (B, 1, D)
        if (small := batch.get("small_crops")) is not None:
            crops = torch.cat([crops, self.image(small.flatten(0, 1)).unflatten(0, small.shape[:2])], dim=1)
        identities = {key: batch[key] for key in ("shows", "says")}
        return {"crops": crops, "texts": self.text(batch["text"], batch["end"]), **identities}

    def loss(self, features: Batch) -> dict[str, Tensor]:
        shows, says = features["shows"], features["says"]
        related = (shows[:, None] == shows) | (says[:, None] == says)  # (B, B)
        contrast = multi_crop_loss(features["crops"], features["texts"], partial(self.pair_loss, related=related))
        return {"contrast": contrast} | {
            name: self.settings.anchor * each.drift() for name, each in self.anchors.items()
        }

    def pair_loss(self, pictures: Tensor, texts: Tensor, related: Tensor) -> Tensor:
        """One crop of each picture (B, D) against the texts (B, D). Override this to try another loss."""
        if self.temperature.bias is None:
            return info_nce(pictures, texts, self.temperature.scale, related)
        return sigmoid_loss(pictures, texts, self.temperature.scale, self.temperature.bias, related)

    def after_step(self) -> None:
        self.temperature.clamp_()

    def finish(self) -> Outcome:
        blend = self.settings.blend and self.is_pretrained
        held_out = HeldOut(self.held_out, list(self.labels.values()), self.image, self.pictures, self.text, self.texts)
        result = held_out.judge(blend)
        parts = {"image": self.image.new_part(), "text": self.text.new_part(self.tokenizer_file)}
        # A blended model keeps its start's scale and bias, by which search tells a confident hit.
        scale, bias = self.temperature.logit_scale, self.temperature.bias
        return Outcome(
            {name: part for name, part in parts.items() if part.tensors and result.strength},
            self.start,
            result.verdict,
            result.summary,
            result.measurements,
            result.sections,
            logit_scale=None if blend else scale.item(),
            logit_bias=None if blend or bias is None else bias.item(),
        )

    def _build(self, data: TrainingData) -> None:
        settings = self.settings
        self.start = start = starting_model(self.job, settings.image_tower)
        self.encoder = Encoder(start, remember=True) if start else None
        self.is_pretrained = start is not None and "text" in start.parts
        cache = settings.cache_frozen and not data.shards

        image = image_tower(start, settings.image_tower)
        self.image, config = TunedTower(image, settings.image_depth if start else "all", cache), image.config
        self.pictures: Items | DecodedPictures = DecodedPictures(config)
        if self.encoder and self.image.cached:
            cut = None if self.image.depth == "frozen" else self.image.cut
            self.pictures = Items(self.encoder, Store(default_index_folder()), cut)
        elif settings.small_crops and settings.small_crop_size < config.patch_size:
            raise UsageError(f"small_crop_size has to be at least one patch, which is {config.patch_size} pixels.")

        corpus = itertools.chain(self._texts_of(data.rows), data.shard_texts(BPE_SHARD_CAPTIONS))
        tower, self.tokenizer_file = text_tower(
            start, settings.text_tower, config.output_width, corpus, self.job.scratch
        )
        self.text = TunedTower(tower, settings.text_depth if self.is_pretrained else "all", cache)
        tokenizer = Tokenizer(self.tokenizer_file, tower.config)
        self.texts = Texts(tokenizer, self.encoder if self.text.cached else None, self.text.cut)

        sigmoid = settings.loss == "sigmoid"
        scale, bias = (math.log(10), -10.0) if sigmoid else (math.log(1 / 0.07), None)  # SigLIP's, CLIP's
        if start and self.is_pretrained and (start.logit_bias is not None or not sigmoid):
            scale, bias = start.logit_scale, start.logit_bias if sigmoid else None
        self.temperature = Temperature(-math.log(settings.temperature) if settings.temperature else scale, bias)
        self.module = nn.ModuleDict({"image": self.image, "text": self.text, "temperature": self.temperature})

    def _is_anchored(self, tower: TunedTower) -> bool:
        return self.is_pretrained and self.settings.anchor > 0 and tower.depth != "frozen"

    def _split(self, rows: list[Row], contents: Any, data: TrainingData) -> tuple[list[Row], list[Row]]:
        training, held_out = hold_out(rows, contents, self.settings.holdout, self.settings.seed)
        trained_files, held_files = (len({(r.media, r.start) for r in part}) for part in (training, held_out))
        is_wanted = data.has_validation or (self.settings.holdout > 0 and bool(data.rows))
        if (is_wanted and held_files < MIN_HELD_OUT_FILES) or (trained_files < 2 and not data.shards):
            remedy = "allow more --minutes" if len(rows) < len(data.rows) else "add more, or give --val"
            raise UsageError(
                f"Too few files: {trained_files} to train on and {held_files} to measure on, where at least "
                f"2 and {MIN_HELD_OUT_FILES} are needed (rows of one group stay together); {remedy}."
            )
        return training, held_out

    def _texts_of(self, rows: Sequence[Row]) -> list[str]:
        prompts = [prompt for row in rows if row.label for prompt in self.labels[row.label].all_prompts(row.lang)]
        return [row.text for row in rows if row.text] + prompts

    def _add_texts(self, rows: Sequence[Row]) -> None:
        self.texts.add(self._texts_of(rows))

    def _caption_example(self, example: Row | Sample, random: np.random.Generator) -> dict[str, Any]:
        text = example.text or ""
        return self._example(example, text, text.lower(), random)

    def _label_example(self, row: Row, random: np.random.Generator) -> dict[str, Any]:
        prompts = self.labels[row.label or ""].all_prompts(row.lang)
        return self._example(row, prompts[random.integers(len(prompts))], row.label, random)

    def _example(
        self, example: Row | Sample, text: str, meaning: object, random: np.random.Generator
    ) -> dict[str, Any]:
        shown = (
            example.source if isinstance(example, Sample) else (self.pictures.contents[example.media], example.start)
        )
        inputs, end = self.texts[text]
        identities = {"shows": number_for(shown), "says": number_for(meaning)}
        return {"text": inputs, "end": end, **identities, **self._views(example, random)}

    def _views(self, example: Row | Sample, random: np.random.Generator) -> dict[str, np.ndarray]:
        settings, is_frozen = self.settings, self.image.depth == "frozen"
        if isinstance(self.pictures, Items):
            assert isinstance(example, Row)
            frames = self.pictures[self.pictures.contents[example.media]].during(example.start, example.end).vectors
            return {"picture": frames.mean(axis=0) if is_frozen else frames[random.integers(len(frames))]}

        picture, config = self.pictures.draw(example, random), self.pictures.config

        def crop(size: int, area: tuple[float, float]) -> np.ndarray:
            cut = random_crop(picture, size, area, random)
            return np.asarray(simclr_distortion(cut, random) if settings.augmentation == "simclr" else cut)

        if is_frozen or settings.augmentation == "none":
            views = {"picture": fit_picture(picture, config)}
        else:
            views = {"picture": crop(config.image_size, LARGE_CROP_AREA[settings.augmentation])}
        if settings.small_crops and not is_frozen:
            views["small_crops"] = np.stack(
                [crop(settings.small_crop_size, SMALL_CROP_AREA) for _ in range(settings.small_crops)]
            )
        return views
