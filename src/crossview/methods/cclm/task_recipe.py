"""`cross-view --task`: a head for XVNLI, xGQA or MaRVL on CCLM's fusion model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from torch import Tensor, nn

from crossview.data.rows import Row
from crossview.data.tasks import FIXED_LABELS, rows_for
from crossview.errors import UsageError
from crossview.methods.cclm.config import CclmConfig
from crossview.methods.cclm.frozen_towers import FrozenTowers
from crossview.methods.cclm.networks import build_cclm
from crossview.methods.cclm.settings import CrossViewSettings
from crossview.methods.cclm.towers import Towers
from crossview.methods.cclm.trained_towers import TrainedTowers, is_new_weight
from crossview.models.modules import load_module, whole_part
from crossview.models.sources import find_model
from crossview.training.data import TrainingData
from crossview.training.extraction import extract
from crossview.training.network_judging import head_outcome
from crossview.training.recipe import Batch, Outcome, Recipe
from crossview.training.streams import Examples, Stream

ANSWER_TOKENS = 12


class CrossViewTask(Recipe):
    """The head has its own copy of the fusion model, so the reranker that it started from stays as it is."""

    settings: CrossViewSettings

    def prepare(self) -> list[Stream]:
        job, settings, self.task = self.job, self.settings, self.job.task or ""
        data = TrainingData.read(job, settings.seed, needs_text=True)
        rows, is_frozen = rows_for(self.task, data.rows), settings.towers == "frozen"
        self.start = job.start or (find_model() if is_frozen else None)
        self.towers: Towers
        if self.start and is_frozen:
            self.towers = FrozenTowers(self.start, settings, None, is_tuned=False)
        else:
            self.towers = TrainedTowers(
                job, settings, (text or "" for row in rows for text in (row.text, row.label))
            )
        rows = extract(
            job,
            rows,
            self.towers.pictures,
            0.5,
            lambda new: self.towers.add_texts(r.text or "" for r in new),
        )
        training, self.held_out = data.split(
            rows, self.towers.pictures.contents, settings, must_measure=False
        )
        self.config, self.network = self._network(training)
        if isinstance(self.towers, FrozenTowers):
            self.towers.fit_space(self.network.fusion, training)
        self.numbers = {label: number for number, label in enumerate(self.config.labels)}
        self.module = nn.ModuleDict({"towers": self.towers, "network": self.network})
        return [Examples(self.task, training, self._example, self.towers.picture_is_large)]

    def encode(self, batch: Batch) -> Batch:
        pictures = [self.towers.picture(each).tokens for each in batch["pictures"].unbind(dim=1)]
        return {
            "loss": self.network.loss(
                batch["label"], self.towers.text(batch, "x").tokens, *pictures
            )
        }

    def loss(self, features: Batch) -> Tensor:
        return features["loss"].mean()

    def rate_factor(self, name: str) -> float:
        return (
            self.settings.new_rate
            if isinstance(self.towers, FrozenTowers) or is_new_weight(name)
            else 1
        )

    def finish(self) -> Outcome:
        parts = self.towers.parts() if isinstance(self.towers, TrainedTowers) else {}
        parts[self.task] = whole_part(self.network, self.config)
        return head_outcome(self.job, self.start, parts, self.task, self.held_out)

    def _network(self, rows: Sequence[Row]) -> tuple[CclmConfig, Any]:
        """The starting model's head is tuned further, as few-shot learning does, and keeps its answers."""
        old = (
            self.start.network(self.task) if self.start and self.task in self.start.parts else None
        )
        if old and not self.towers.has_shape(old.config):
            raise UsageError(
                f"To go on with that model's {self.task} head, give the preset and sizes that it had."
            )
        answers = dict.fromkeys(
            [*(old.config.labels if old else ()), *sorted(row.label or "" for row in rows)]
        )
        labels, numbers = FIXED_LABELS.get(self.task, tuple(answers)), dict[int, int]()
        spelled = (
            (self.towers.ids(label, ANSWER_TOKENS)[1:] for label in labels)
            if self.task == "xgqa"
            else ()
        )
        config = replace(
            self.towers.config,
            head=self.task,  # type: ignore[arg-type]
            reads=("words", "regions", "other_regions")
            if self.task == "marvl"
            else ("words", "regions"),
            labels=labels,
            answer_tokens=tuple(
                tuple(numbers.setdefault(id, len(numbers) + 1) for id in ids) for ids in spelled
            ),
        )
        network = build_cclm(config, self.towers.fusion(self.start))
        own = network.state_dict()
        for key, tensor in (load_module(old).state_dict() if old else {}).items():
            own[key][: len(tensor)] = (
                tensor  # new answers bring new tokens, which come after the old
            )
        return config, network

    def _example(self, row: Row, random: np.random.Generator) -> dict[str, Any]:
        files = row.files if self.task == "marvl" else row.files[:1]
        pictures = np.stack(
            [self.towers.picture_array(replace(row, media=file), random) for file in files]
        )
        return self.towers.text_arrays("x", row.text or "") | {
            "pictures": pictures,
            "label": self.numbers[row.label or ""],
        }
