"""`cross-view --task`: fine-tuning a head for XVNLI, xGQA or MaRVL on CCLM's fusion model.

Shapes: B rows, P pictures in a row, which is two for MaRVL and otherwise one.
"""

from collections.abc import Iterator, Sequence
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
from crossview.models.parts import NetworkPart
from crossview.models.sources import find_model
from crossview.training.data import TrainingData
from crossview.training.extraction import read_rows_in_time
from crossview.training.head_judging import head_outcome
from crossview.training.recipe import Batch, Outcome, Recipe
from crossview.training.streams import ListStream, Stream

MAX_ANSWER_TOKENS = 12
READING_SHARE = 0.5  # of --minutes


class CrossViewTask(Recipe):
    """Train a task's head together with a fusion model.

    The head has its own copy of the fusion model, so the reranker that it started from stays as it
    is. If the starting model has a head for the task already, that one is tuned further and keeps
    its answers. This is how few-shot learning is done.
    """

    settings: CrossViewSettings
    towers: Towers
    network: Any  # one of the networks of `networks.py` that have a `loss`

    def prepare(self) -> list[Stream]:
        """Read the task's rows, and build the towers and the network."""
        self.task = self.job.task or ""
        data = TrainingData.read(self.job, self.settings.seed, needs_text=True)
        rows = rows_for(self.task, data.rows)
        self._start_towers(rows)

        rows = read_rows_in_time(
            self.job, rows, self.towers.pictures, READING_SHARE, self._add_texts
        )
        contents = self.towers.pictures.contents
        training, self.held_out = data.split(rows, contents, self.settings, must_measure=False)

        self._build_network(training)
        self.number_by_label = {label: number for number, label in enumerate(self.config.labels)}
        self.module = nn.ModuleDict({"towers": self.towers, "network": self.network})
        return [ListStream(self.task, training, self._example, self.towers.has_large_pictures)]

    def _start_towers(self, rows: Sequence[Row]) -> None:
        self.start = self.job.start
        if self.settings.towers == "frozen":
            self.start = self.start or find_model()
            self.towers = FrozenTowers(self.start, self.settings, None, tune_projection=False)
        else:
            self.towers = TrainedTowers(self.job, self.settings, _texts_and_labels(rows))

    def _add_texts(self, rows: Sequence[Row]) -> None:
        self.towers.add_texts(row.text or "" for row in rows)

    def _build_network(self, rows: Sequence[Row]) -> None:
        earlier_head = self._earlier_head()
        self.config = self._network_config(self._labels(rows, earlier_head))
        self.network = build_cclm(self.config, self.towers.starting_fusion(self.start))
        if earlier_head:
            _copy_weights(load_module(earlier_head), self.network)
        if isinstance(self.towers, FrozenTowers):
            self.towers.fit_space(self.network.fusion, rows)

    def _earlier_head(self) -> NetworkPart | None:
        """Return the starting model's head for this task, if it has one."""
        if self.start is None or self.task not in self.start.parts:
            return None
        head = self.start.network(self.task)
        if not self.towers.fits(head.config):
            raise UsageError(
                f"To go on with that model's {self.task} head, "
                "give the preset and sizes that it had."
            )
        return head

    def _labels(self, rows: Sequence[Row], earlier_head: NetworkPart | None) -> tuple[str, ...]:
        """Return the task's labels. Those of xGQA are the earlier answers, and then the rows'."""
        if self.task in FIXED_LABELS:
            return FIXED_LABELS[self.task]
        earlier_answers = earlier_head.config.labels if earlier_head else ()
        answers = sorted(row.label or "" for row in rows)
        return tuple(dict.fromkeys([*earlier_answers, *answers]))

    def _network_config(self, labels: tuple[str, ...]) -> CclmConfig:
        config = replace(self.towers.config, head=self.task, labels=labels)  # type: ignore[arg-type]
        if self.task == "marvl":
            return replace(config, reads=("words", "regions", "other_regions"))
        if self.task == "xgqa":
            return replace(config, answer_tokens=self._spell(labels))
        return config

    def _spell(self, answers: Sequence[str]) -> tuple[tuple[int, ...], ...]:
        """Return each answer's tokens, numbered from 1 in the order in which they first occur.

        The decoder then needs an output only for the few tokens that some answer has.
        """
        number_by_id: dict[int, int] = {}
        spellings = []
        for answer in answers:
            ids = self.towers.token_ids(answer, MAX_ANSWER_TOKENS)[1:]  # without CLS
            for token_id in ids:
                number_by_id.setdefault(token_id, len(number_by_id) + 1)
            spellings.append(tuple(number_by_id[token_id] for token_id in ids))
        return tuple(spellings)

    def _example(self, row: Row, random: np.random.Generator) -> dict[str, Any]:
        """Return a row's text, its P pictures and the number of its label."""
        files = row.files if self.task == "marvl" else row.files[:1]
        pictures = [self.towers.picture_array(replace(row, media=file), random) for file in files]
        arrays: dict[str, Any] = self.towers.text_arrays("x", row.text or "")
        arrays["pictures"] = np.stack(pictures)
        arrays["label"] = self.number_by_label[row.label or ""]
        return arrays

    def encode(self, batch: Batch) -> Batch:
        """Return each row's loss (B,), which does not depend on the rest of the batch."""
        picture_batches = batch["pictures"].unbind(dim=1)  # (B, P, ...) → P times (B, ...)
        pictures = [self.towers.encode_picture(arrays).tokens for arrays in picture_batches]
        words = self.towers.encode_text(batch, "x").tokens
        return {"loss": self.network.loss(batch["label"], words, *pictures)}

    def loss(self, features: Batch) -> Tensor:
        """Return the mean of the rows' losses."""
        return features["loss"].mean()

    def rate_factor(self, name: str) -> float:
        """Let new weights learn faster. Over frozen towers, all that are trained count as new."""
        if isinstance(self.towers, FrozenTowers) or is_new_weight(name):
            return self.settings.new_rate
        return 1

    def finish(self) -> Outcome:
        """Measure the head on the held-out rows, and save it with the towers if they changed."""
        parts = self.towers.parts() if isinstance(self.towers, TrainedTowers) else {}
        parts[self.task] = whole_part(self.network, self.config)
        return head_outcome(self.job, self.start, parts, self.task, self.held_out)


def _texts_and_labels(rows: Sequence[Row]) -> Iterator[str]:
    """Yield all that a new vocabulary has to spell."""
    for row in rows:
        yield row.text or ""
        yield row.label or ""


def _copy_weights(earlier: nn.Module, network: nn.Module) -> None:
    """Copy an earlier network's weights into one that may know more answers.

    New answers bring new tokens, whose rows come after the earlier ones and stay as they are.
    """
    weights = network.state_dict()
    for key, tensor in earlier.state_dict().items():
        weights[key][: len(tensor)] = tensor
