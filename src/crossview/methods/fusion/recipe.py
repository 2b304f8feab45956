"""`fusion`: a reranker or a classifier of videos, with any of the six interaction patterns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from crossview.data.rows import Row
from crossview.errors import UsageError
from crossview.evaluation.row_inputs import RowInputs
from crossview.methods.fusion.config import FusionConfig
from crossview.methods.fusion.networks import FusionNetwork
from crossview.methods.fusion.settings import PRESETS, FusionSettings
from crossview.models.encoder import Encoder
from crossview.models.modules import whole_part
from crossview.models.sources import find_model
from crossview.nn.losses import related_rows
from crossview.training.data import TrainingData, index_for
from crossview.training.extraction import extract
from crossview.training.inputs import captioned_example, fit_shared_space
from crossview.training.network_judging import draft, head_outcome, judge_reranker, weighted
from crossview.training.recipe import Batch, Outcome, Recipe
from crossview.training.streams import Examples, Stream, sequences, tokens_of

_READS = {"text": "words", "frames": "frames", "sound": "sound"}


class Fusion(Recipe):
    settings_type = FusionSettings
    tasks = ("retrieval", "classification")
    presets = PRESETS
    settings: FusionSettings

    def prepare(self) -> list[Stream]:
        job, settings = self.job, self.settings
        data = TrainingData.read(job, settings.seed, needs_text=True, takes_shards=False)
        self.is_classifier = (
            job.task == "classification" if job.task else all(row.label for row in data.rows)
        )
        if not self.is_classifier:
            data.check_has_videos()
        self.start = job.start or find_model()
        self.config = self._configure(data.rows)
        self.inputs = RowInputs(
            Encoder(self.start, remember=True), self.config, index_for(job.data[0]).store
        )
        data.split(data.rows, None, settings)
        rows = extract(job, data.rows, self.inputs, 0.6, self.inputs.prepare)
        training, self.held_out = data.split(rows, self.inputs.contents, settings)
        self.module = FusionNetwork(self.config)
        fit_shared_space(self.module.space, self.inputs, training)
        return [Examples("labels" if self.is_classifier else "captions", training, self._example)]

    def encode(self, batch: Batch) -> Batch:
        streams = {name: tokens_of(batch, name) for name in self.config.reads}
        if self.is_classifier:
            return {
                "loss": F.cross_entropy(
                    self.module(*streams.values()), batch["label"], reduction="none"
                )
            }
        # Each caption against its own video, and against the next few of the chunk.
        size, device = len(batch["shows"]), batch["shows"].device
        own = torch.arange(size, device=device)[:, None]
        videos = (
            own + torch.arange(min(1 + self.settings.negatives, size), device=device)
        ) % size  # (B, K)
        captions = own.expand_as(videos)
        pairs = (
            each.rows((captions if name == "words" else videos).flatten())
            for name, each in streams.items()
        )
        is_also_right = related_rows(batch["says"], batch["shows"])[captions, videos] & (
            captions != videos
        )
        scores = self.module(*pairs).view_as(videos).masked_fill(is_also_right, -torch.inf)
        return {"loss": -scores.log_softmax(dim=1)[:, 0]}

    def loss(self, features: Batch) -> Tensor:
        return features["loss"].mean()

    def finish(self) -> Outcome:
        part = whole_part(self.module, self.config)
        if self.is_classifier:
            return head_outcome(
                self.job, self.start, {"classifier": part}, "classification", self.held_out
            )
        trial = draft(self.job, self.start, {"video_reranker": part})
        result = judge_reranker(self.job, trial, "video", self.held_out)
        return result.outcome(weighted("video_reranker", part, result, self.start), self.start)

    def _configure(self, rows: Sequence[Row]) -> FusionConfig:
        settings, text = self.settings, self.start.text.config
        modalities = set(
            settings.modalities or ("frames", "sound" if self.is_classifier else "text")
        )
        if len(modalities) < 2 or not (self.is_classifier or "text" in modalities):
            raise UsageError(
                "Give modalities two or three of frames, sound and text; a reranker needs text."
            )
        if settings.width % 32:
            raise UsageError("width has to be a multiple of 32.")
        for column in ["label"] * self.is_classifier + ["text"] * ("text" in modalities):
            if lacking := [row for row in rows if not getattr(row, column)]:
                raise UsageError(f"{lacking[0].source}: the row has no {column}.")
        return FusionConfig(
            reads=tuple(read for modality, read in _READS.items() if modality in modalities),
            picture_width=text.output_width,
            word_width=text.word_width,
            labels=tuple(sorted({row.label or "" for row in rows})) if self.is_classifier else (),
            heads=settings.width // 32,
            **settings.model_dump(include={"pattern", "width", "layers", "dropout"}),
        )

    def _example(self, row: Row, random: np.random.Generator) -> dict[str, Any]:
        if self.is_classifier:
            return sequences(self.inputs.example(row)) | {
                "label": self.config.labels.index(row.label)
            }
        return captioned_example(self.inputs, row)
