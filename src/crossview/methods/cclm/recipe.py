"""`cross-view`: CCLM. A sentence and its translation are treated exactly like a picture and its caption."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crossview.data.parallel import SentencePair, hold_out_pairs
from crossview.data.rows import Row
from crossview.data.tasks import BENCHMARK_RETRIEVAL, HEAD_TASKS
from crossview.errors import UsageError
from crossview.media.files import media_kind
from crossview.methods.cclm.frozen_towers import FrozenTowers
from crossview.methods.cclm.glosses import learn_lexicon
from crossview.methods.cclm.language import LanguageTuning
from crossview.methods.cclm.losses import CrossViewObjective, MaskedWordHead
from crossview.methods.cclm.networks import Matcher
from crossview.methods.cclm.pairs import SENTENCE_TOKENS, CrossViewPairs, by_picture
from crossview.methods.cclm.settings import (
    FINE_TUNING,
    PRESETS,
    SHORTER_TASKS,
    CrossViewSettings,
)
from crossview.methods.cclm.task_recipe import CrossViewTask
from crossview.methods.cclm.towers import Towers
from crossview.methods.cclm.trained_towers import TrainedTowers, is_new_weight
from crossview.models.folders import NewPart
from crossview.models.modules import whole_part
from crossview.models.sources import find_model
from crossview.nn.losses import info_nce, related_rows
from crossview.training.data import TrainingData
from crossview.training.extraction import extract, read_in_time
from crossview.training.network_judging import draft, judge_reranker, weighted
from crossview.training.recipe import Batch, Outcome, Recipe
from crossview.training.streams import Examples, Stream

_TEMPERATURE_RATE = (
    1e-4  # the paper's; a larger step would throw so small a number against its bounds
)


class CrossView(Recipe):
    settings_type, presets, tasks = (
        CrossViewSettings,
        PRESETS,
        ("retrieval", *BENCHMARK_RETRIEVAL, *HEAD_TASKS),
    )
    settings: CrossViewSettings

    @classmethod
    def for_task(cls, task: str | None) -> type[Recipe]:
        return CrossViewTask if task in HEAD_TASKS else cls

    @classmethod
    def preset(cls, name: str, task: str | None) -> Mapping[str, Any]:
        if task is None:
            return cls.presets[name]
        shorter = {"epochs": 5} if name == "paper" and task in SHORTER_TASKS else {}
        return {**cls.presets[name], **FINE_TUNING[name], **shorter, "masked_words": False}

    def prepare(self) -> list[Stream]:
        job, settings, is_frozen = self.job, self.settings, self.settings.towers == "frozen"
        data = TrainingData.read(job, settings.seed, needs_text=True, takes_pairs=True)
        if labelled := [row for row in data.rows if not row.text]:
            raise UsageError(
                f"{labelled[0].source} has no caption; labels are for the contrastive or fusion recipe."
            )
        if data.shards and is_frozen:
            raise UsageError(
                "Frozen towers need files that they can cache; unpack the shards, or train the towers."
            )
        pairs, held_pairs = hold_out_pairs(
            data.pairs if settings.parallel else [], settings.holdout * is_frozen, settings.seed
        )
        training = (
            data.split(data.rows, None, settings)[0] if data.rows else []
        )  # so that too little is known at once

        self.start, self.language = job.start or (find_model() if is_frozen else None), None
        self.towers: Towers
        if self.start and is_frozen:
            lexicon = (
                learn_lexicon(self.start.lexicon, pairs, held_pairs) if settings.lexicon else None
            )
            self.towers = FrozenTowers(
                self.start, settings, lexicon.lexicon if lexicon else None, is_tuned=True
            )
            self.language = LanguageTuning(
                self.towers, lexicon, settings.anchor, pairs, held_pairs, training
            )
            pairs = read_in_time(
                job,
                "pairs",
                pairs[: settings.encoded_pairs],
                self.language.add_pairs,
                0.15 if training else 0.6 if data.rows else 0.8,
            )
        else:
            corpus = itertools.chain(_texts(training, pairs), data.shard_texts(1_000_000))
            self.towers = TrainedTowers(job, settings, corpus)
        self.held_out: list[Row] = []
        if data.rows:
            share = 0.35 if not is_frozen else 0.65 if training else 0.8
            rows = extract(
                job,
                data.rows,
                self.towers.pictures,
                share,
                lambda new: self.towers.add_texts(_texts(new)),
            )
            training, self.held_out = data.split(rows, self.towers.pictures.contents, settings)

        examples = self._build(training, pairs)
        streams: list[Stream] = [
            Examples("parallel", pairs, examples.parallel),
            Examples(
                "captions", by_picture(training), examples.captioned, self.towers.picture_is_large
            ),
            *([data.shard_stream(examples.captioned)] if data.shards else []),
        ]
        return [stream for stream in streams if len(stream) > 1]

    def encode(self, batch: Batch) -> Batch:
        """Negatives for matching come from the chunk, as in the paper they come from the device."""
        is_text, x = "y_ids" in batch, self.towers.text(batch, "x")
        y = self.towers.text(batch, "y") if is_text else self.towers.picture(batch["picture"])
        size, is_tlm = len(x.vector), is_text and self.settings.text_objective != "cross-view"
        features = {
            "x": x.vector,
            "y": y.vector,
            "is_text": torch.full_like(batch["shows"], is_text),
        }
        features |= {
            key: batch[key] for key in ("shows", "says", "target", "pulls") if key in batch
        }
        if not self.objective:
            return features

        entrance, count = (
            self.objective.matcher.fusion.entrance,
            min(self.settings.fused_pairs or size, size),
        )
        other = entrance.text(y.tokens) if is_text else entrance.picture(y.tokens)
        if not is_tlm:
            logits = x.vector @ y.vector.T / self._temperature(is_text)
            related = related_rows(batch["shows"], batch["says"])
            losses = self.objective.matching(
                entrance.text(x.tokens), other, logits, related, count, is_text
            )
            features["matching"] = losses.mean().expand(size)
        if "picked" in batch:
            ids, valid, hidden, picked, originals = (
                batch[key][:count]
                for key in ("masked_ids", "masked_valid", "hidden", "picked", "originals")
            )
            masked = entrance.text(self.towers.masked_text(ids, valid, hidden))
            context = None if is_tlm else other.rows(torch.arange(count, device=ids.device))
            guesses = self.objective.word_logits(masked, context, picked, is_text)
            features["masked_words"] = F.cross_entropy(guesses, originals[picked]).expand(size)
        return features

    def loss(self, features: Batch) -> dict[str, Tensor]:
        is_text, x, y = bool(features["is_text"][0]), features["x"], features["y"]
        terms: dict[str, Tensor] = {
            name: features[name].mean() for name in ("matching", "masked_words") if name in features
        }
        if not (is_text and self.settings.text_objective == "tlm"):
            related = related_rows(features["shows"], features["says"])
            terms["contrast"] = info_nce(x, y, 1 / self._temperature(is_text), related)
        return terms | (self.language.anchors(features) if self.language else {})

    def rate_factor(self, name: str) -> float:
        if name == "temperatures.0":
            return min(1, _TEMPERATURE_RATE / self.settings.learning_rate)
        is_new = not name.startswith("towers.tuned") if self.language else is_new_weight(name)
        return self.settings.new_rate if is_new else 1

    def after_step(self) -> None:
        self.temperatures.data.clamp_(0.001, 0.5)

    def finish(self) -> Outcome:
        parts: dict[str, NewPart] = {}
        first, scale = None, None
        if self.language:
            parts, first = self.language.finish(self.held_out)
        elif isinstance(self.towers, TrainedTowers):
            parts, scale = self.towers.parts(), -math.log(self._temperature(False).item())
        if not self.objective:
            assert first is not None
            return first.outcome(parts, self.start)

        reranker = whole_part(self.objective.matcher, self.towers.config)
        trial = draft(self.job, self.start, parts | {"photo_reranker": reranker})
        second = judge_reranker(self.job, trial, "photo", self.held_out)
        parts |= weighted("photo_reranker", reranker, second, self.start)
        return replace(
            (first.followed_by(second) if first else second).outcome(parts, self.start),
            logit_scale=scale,
        )

    def _build(self, rows: Sequence[Row], pairs: Sequence[SentencePair]) -> CrossViewPairs:
        settings, towers = self.settings, self.towers
        self.objective, vocabulary = None, None
        # Over frozen towers the fusion model can only serve as a reranker, which takes photos to learn.
        if any(media_kind(row.media) == "photo" for row in rows) or isinstance(
            towers, TrainedTowers
        ):
            matcher = Matcher(towers.config, towers.fusion(self.start))
            if old := self.start and self.start.reranker("photo"):
                head = {
                    key[5:]: torch.tensor(t.read())
                    for key, t in old.weights.items()
                    if key.startswith("head.")
                }
                matcher.head.load_state_dict(
                    head if towers.has_shape(old.config) else {}, strict=False
                )
            if isinstance(towers, FrozenTowers):
                towers.fit_space(matcher.fusion, rows)
                vocabulary = np.unique(
                    np.concatenate([towers.ids(t, SENTENCE_TOKENS) for t in _texts(rows, pairs)])
                )
                words = MaskedWordHead(
                    nn.Parameter(torch.randn(len(vocabulary), towers.config.width) * 0.02)
                )
            else:
                assert isinstance(towers, TrainedTowers)
                vocabulary, words = np.arange(len(towers.text_tower.tokens)), towers.word_head()
            apart = [] if settings.shared_ffn else ["ffn", "ffn_norm"]
            apart += [] if settings.shared_cross_attention else ["cross_attention", "cross_norm"]
            self.objective = CrossViewObjective(matcher, words, apart)
        elif settings.text_objective == "tlm":
            raise UsageError(
                "With frozen towers and no captions, tlm has nothing to train; choose another objective."
            )
        self.temperatures = nn.Parameter(
            torch.tensor([settings.temperature, settings.picture_temperature or 0.5])
        )
        self.module = nn.ModuleDict(
            {"towers": towers, "temperatures": nn.ParameterList([self.temperatures])}
        )
        self.module.update({"objective": self.objective} if self.objective else {})
        targets = self.language.targets if self.language else {}
        return CrossViewPairs(
            towers,
            vocabulary if settings.masked_words else None,
            settings.text_objective != "cross-view",
            targets,
        )

    def _temperature(self, is_text: bool) -> Tensor:
        return self.temperatures[0 if is_text or not self.settings.picture_temperature else 1]


def _texts(rows: Sequence[Row], pairs: Sequence[SentencePair] = ()) -> list[str]:
    return [row.text or "" for row in rows] + [
        text for pair in pairs for text in (pair.text, pair.translation)
    ]
