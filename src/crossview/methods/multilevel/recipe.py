"""`multi-level`: appearance and motion from unlabelled videos; and with --task, fine-tuning on labels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crossview.configs import ImageConfig
from crossview.data.rows import Row
from crossview.errors import Failure, UnreadableError, UsageError
from crossview.evaluation.row_inputs import RowInputs
from crossview.media.files import media_kind
from crossview.methods.multilevel.activations import activation_section
from crossview.methods.multilevel.augment import jitter_colours
from crossview.methods.multilevel.config import MultiLevelConfig
from crossview.methods.multilevel.losses import (
    affinity_logits,
    graph_loss,
    instance_loss,
    short_in_long_loss,
    similarity_graph,
)
from crossview.methods.multilevel.networks import ClipNetwork
from crossview.methods.multilevel.prototypes import Prototypes
from crossview.methods.multilevel.report import judge_descriptor, prototype_section
from crossview.methods.multilevel.settings import FINE_TUNING, PRESETS, MultiLevelSettings
from crossview.methods.multilevel.views import LevelViews, PixelViews
from crossview.models.encoder import Encoder
from crossview.models.modules import load_module, whole_part
from crossview.models.parts import Model
from crossview.models.sources import find_model
from crossview.training.data import TrainingData
from crossview.training.extraction import extract
from crossview.training.network_judging import draft, head_outcome
from crossview.training.recipe import Batch, Outcome, Recipe
from crossview.training.streams import Examples, Stream

LEVELS, LEVEL_WEIGHTS, PROTOTYPE_WEIGHT = ("low", "mid", "high"), (0.3, 0.5, 1.0), 0.5


class OnClips(Recipe):
    """What learning without labels and fine-tuning share: the videos, and the network."""

    settings: MultiLevelSettings

    def read(self, labelled: bool) -> None:
        job, settings = self.job, self.settings
        data = TrainingData.read(job, settings.seed, needs_text=False, takes_shards=False)
        data.check_has_videos()
        rows = list(
            {
                (r.media, r.start, r.end): r for r in data.rows if media_kind(r.media) != "photo"
            }.values()
        )
        if labelled and (bare := [row for row in rows if not row.label]):
            raise UsageError(f"{bare[0].source}: the video has no label.")
        self.start = job.start or (find_model() if settings.backbone == "frozen" else None)
        old = (
            self.start.network("clip_descriptor")
            if self.start and "clip_descriptor" in self.start.parts
            else None
        )
        labels = tuple(sorted({row.label or "" for row in rows})) if labelled else ()
        config = (
            old.config
            if old and labelled and isinstance(old.config, MultiLevelConfig)
            else self._configure()
        )
        self.config, is_continued = replace(config, labels=labels), old and old.config == config
        self.network = ClipNetwork(self.config)
        if old and is_continued:
            self.network.load_state_dict(load_module(old).state_dict(), strict=False)

        self.inputs = RowInputs(
            Encoder(self.start or Model("", {}, 0.0, None), remember=True), self.config
        )
        self.is_frozen = self.config.backbone == "frozen"
        self.in_threads = not self.is_frozen and self.config.size > 32
        self.source = (
            LevelViews(self.inputs) if self.is_frozen else PixelViews(settings, self.config)
        )
        rows = extract(job, rows, self.inputs, 0.7 if self.is_frozen else 0.2, self._take_in)
        self.training, self.held_out = data.split(
            rows, self.inputs.contents, settings, must_measure=False
        )
        if self.is_frozen and not is_continued:
            states = np.concatenate(
                [self.inputs.example(row)["windows"][0, :, 0] for row in self.training[:2000]]
            )
            self.network.backbone.centre = F.normalize(torch.tensor(states).float()).mean(dim=0)

    def augmented(self, clips: Tensor) -> Tensor:
        return jitter_colours(clips) if self.settings.jitter and not self.is_frozen else clips

    def _take_in(self, rows: Sequence[Row]) -> None:
        if isinstance(self.source, LevelViews):
            self.inputs.prepare(rows)
            return
        for row in self.inputs.usable(rows):
            try:
                self.source.check(row.media)
            except UnreadableError as error:
                self.inputs.failed.append(Failure(row.media, error.cause))
                self.inputs.contents.pop(row.media, None)

    def _configure(self) -> MultiLevelConfig:
        fields = {
            "backbone",
            "width",
            "blocks",
            "stem",
            "frames",
            "window_s",
            "size",
            "order_weight",
        }
        config = MultiLevelConfig(
            reads=("windows",),
            picture_width=0,
            word_width=0,
            **self.settings.model_dump(include=fields),
        )
        if config.backbone != "frozen" or not self.start:
            return config
        tower = self.start.image.config
        if tower.design != ImageConfig.design:
            raise UsageError("The levels of a Swin tower cannot be read; start from another model.")
        return replace(
            config,
            picture_width=tower.width,
            depths=(max(1, tower.layers // 3), max(1, 2 * tower.layers // 3)),
        )


class MultiLevel(OnClips):
    settings_type, presets, tasks = MultiLevelSettings, PRESETS, ("classification",)

    @classmethod
    def for_task(cls, task: str | None) -> type[Recipe]:
        return FineTuning if task else cls

    @classmethod
    def preset(cls, name: str, task: str | None) -> Mapping[str, Any]:
        return {**cls.presets[name], **(FINE_TUNING if task else {})}

    def prepare(self) -> list[Stream]:
        settings = self.settings
        if not (
            settings.instance or settings.prototypes or settings.motion or settings.short_in_long
        ):
            raise UsageError("Every loss that learns by itself is turned off; turn one on.")
        self.read(labelled=False)
        if len(self.training) < settings.prototypes:
            raise UsageError(
                f"There are {len(self.training)} videos to train on, which is fewer than the {settings.prototypes} "
                f"prototypes; add videos, or --set prototypes={len(self.training) // 4}."
            )
        self.prototypes = Prototypes(
            self.network.backbone.widths[2], settings.prototypes, settings.queue
        )
        self.module = nn.ModuleDict({"network": self.network, "prototypes": self.prototypes})
        return [
            Examples(
                "videos",
                self.training,
                lambda *drawn: {"views": self.source.views(*drawn)},
                self.in_threads,
            )
        ]

    def encode(self, batch: Batch) -> Batch:
        """For each level: z, e and the views out of order, each (B, views, 128); and the short-in-long loss (B,)."""
        settings, size, features = self.settings, len(batch["views"]), {}
        maps = self.network.backbone(self.augmented(batch["views"].flatten(0, 1)))
        for name, heads, level in zip(LEVELS, self.network.heads, maps):
            # The maps are reordered, and not the frames: unnatural clips would harm the backbone.
            short, steps = level.unflatten(0, (size, 3))[:, :2].flatten(0, 1), level.shape[2]
            orders = [
                _order(kind, steps) for kind in settings.motion if name != "high" and steps > 1
            ]
            states = heads(
                torch.cat([level, *(short[:, :, order] for order in orders)])
            )  # (·, T, C)
            views = states[: 3 * size].unflatten(0, (size, 3))
            features[f"{name}_z"] = heads.contrast(views[:, :2]).mean(dim=2)
            features[f"{name}_e"] = heads.graph(views[:, :2]).mean(dim=2)
            if orders:
                disordered = (
                    heads.contrast(states[3 * size :]).mean(dim=1).view(len(orders), size, 2, -1)
                )
                features[f"{name}_disordered"] = disordered.transpose(0, 1).flatten(1, 2)
            if settings.short_in_long and steps > 1:
                features[f"{name}_timing"] = short_in_long_loss(*heads.timing(views).unbind(dim=1))
        return features | {"pooled": short.mean(dim=(2, 3, 4)).unflatten(0, (size, 2))}

    def loss(self, features: Batch) -> dict[str, Tensor]:
        settings, (moving, queued, graphed) = (
            self.settings,
            (self.progress >= start for start in self.settings.starts),
        )
        terms, labels = (
            {"instance": instance_loss(features["high_z"])} if settings.instance else {},
            None,
        )
        if settings.prototypes:
            scores = self.prototypes(features["pooled"].flatten(0, 1), frozen=not moving).unflatten(
                0, (-1, 2)
            )
            loss, labels = self.prototypes.loss(scores, queued)
            terms["prototypes"] = PROTOTYPE_WEIGHT * loss
        graph = similarity_graph(affinity_logits(features["high_z"]).softmax(dim=1), labels)
        for name, weight in zip(LEVELS, LEVEL_WEIGHTS):
            if f"{name}_disordered" in features:
                motion = instance_loss(features[f"{name}_z"], features[f"{name}_disordered"])
                terms[f"{name}_motion"] = weight * motion
            if f"{name}_timing" in features:
                terms[f"{name}_timing"] = weight * features[f"{name}_timing"].mean()
            if settings.graph:
                terms[f"{name}_graph"] = weight * graphed * graph_loss(features[f"{name}_e"], graph)
        return terms

    def after_step(self) -> None:
        self.prototypes.normalise_()

    def finish(self) -> Outcome:
        parts = {"clip_descriptor": whole_part(self.network, self.config)}
        trial = draft(self.job, self.start, parts)
        outcome = judge_descriptor(self.network, self.inputs, self.training, self.held_out).outcome(
            parts, self.start
        )
        section, measurement = prototype_section(
            self.network, self.prototypes, self.inputs, self.training
        )
        sections = [
            *outcome.sections,
            *section,
            *activation_section(trial, self.training, self.held_out),
        ]
        return replace(outcome, sections=sections, measurements=outcome.measurements + measurement)


class FineTuning(OnClips):
    def prepare(self) -> list[Stream]:
        self.read(labelled=True)
        self.module = self.network
        return [Examples("labels", self.training, self._example, self.in_threads)]

    def encode(self, batch: Batch) -> Batch:
        logits = self.network.logits(self.augmented(batch["window"]))
        return {"loss": F.cross_entropy(logits, batch["label"], reduction="none")}

    def loss(self, features: Batch) -> Tensor:
        return features["loss"].mean()

    def finish(self) -> Outcome:
        parts = {"classifier": whole_part(self.network, self.config)}
        return head_outcome(self.job, self.start, parts, "classification", self.held_out)

    def _example(self, row: Row, random: np.random.Generator) -> dict[str, Any]:
        return {
            "window": self.source.window(row, random),
            "label": self.config.labels.index(row.label),
        }


def _order(kind: str, steps: int) -> Tensor:
    """Never the true one."""
    order = torch.arange(steps).flip(0)
    while kind == "shuffled" and (order := torch.randperm(steps)).diff().gt(0).all():
        pass
    return order
