"""`sequence-fusion`: JSFusion, for retrieval, multiple choice or filling in a blank."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from crossview.data.questions import CHOICES, Distractors, can_be_blanked, with_blank
from crossview.data.rows import Row
from crossview.data.tasks import VIDEO_TASKS, part_name
from crossview.errors import UsageError
from crossview.evaluation.row_inputs import RowInputs
from crossview.methods.jsfusion.config import RESERVED_WORDS, JsFusionConfig
from crossview.methods.jsfusion.losses import choice_hinges, retrieval_hinges
from crossview.methods.jsfusion.networks import build_jsfusion
from crossview.methods.jsfusion.report import alignment_section
from crossview.methods.jsfusion.settings import PRESETS, TASK_PRESETS, SequenceFusionSettings
from crossview.methods.jsfusion.word_vectors import frequent_words, read_glove
from crossview.models.encoder import Encoder
from crossview.models.modules import whole_part
from crossview.models.networks import padded
from crossview.models.parts import Model
from crossview.models.sources import find_model
from crossview.models.text import clean_text
from crossview.nn import Tokens
from crossview.nn.losses import related_rows
from crossview.storage import absolute
from crossview.training.data import TrainingData, index_for
from crossview.training.extraction import extract
from crossview.training.inputs import captioned_example, fit_shared_space
from crossview.training.network_judging import draft, head_outcome, judge_reranker, weighted
from crossview.training.recipe import Batch, Outcome, Recipe
from crossview.training.streams import Examples, Stream, sequences, tokens_of


class SequenceFusion(Recipe):
    settings_type, presets, tasks = SequenceFusionSettings, PRESETS, ("retrieval", *VIDEO_TASKS)
    settings: SequenceFusionSettings
    module: Any

    @classmethod
    def preset(cls, name: str, task: str | None) -> Mapping[str, Any]:
        return {**cls.presets[name], **TASK_PRESETS.get((name, task), {})}

    def prepare(self) -> list[Stream]:
        job, settings, self.task = self.job, self.settings, self.job.task or "retrieval"
        data = TrainingData.read(job, settings.seed, needs_text=True, takes_shards=False)
        data.check_has_videos()
        if bare := [row for row in data.rows if not row.text]:
            raise UsageError(f"{bare[0].source}: the row has no caption.")
        rows = [row for row in data.rows if self.task != "fill-in-the-blank" or can_be_blanked(row)]
        self.start = job.start or (find_model() if settings.inputs == "vectors" else None)
        config = self._configure(data.split(rows, None, settings)[0])
        encoder = Encoder(self.start or Model("", {}, 0.0, None), remember=True)
        self.inputs = RowInputs(encoder, config, index_for(job.data[0]).store)
        rows = extract(job, rows, self.inputs, 0.6, self.inputs.prepare)
        training, self.held_out = data.split(rows, self.inputs.contents, settings)
        self.distractors, self.answers = (
            Distractors(training),
            {word: n for n, word in enumerate(config.labels)},
        )

        self.config, self.frames = config, config.reads[1]
        if config.form == "own":  # as wide as its extractors, or its precomputed files, make it
            width = self.inputs.inputs.media(self.inputs.candidate(training[0]))["sequence"].shape[
                1
            ]
            self.config = replace(config, picture_width=width)
        self.module = build_jsfusion(self.config)
        if config.form == "vectors":
            fit_shared_space(self.module.entrance.space, self.inputs, training)
        elif settings.word_vectors:
            for row, vector in read_glove(
                absolute(settings.word_vectors), config.vocabulary, config.word_width
            ).items():
                self.module.entrance.table.weight.data[row] = torch.tensor(vector)
        return [Examples(self.task, training, self._example)]

    def encode(self, batch: Batch) -> Batch:
        """In retrieval, a chunk's videos meet the chunk's sentences."""
        words, frames = tokens_of(batch, "words"), tokens_of(batch, self.frames)
        if self.task == "fill-in-the-blank":
            return {
                "loss": F.cross_entropy(
                    self.module(words, frames), batch["label"], reduction="none"
                )
            }
        if self.task == "multiple-choice":
            videos = torch.arange(len(frames.valid), device=frames.valid.device).repeat_interleave(
                CHOICES
            )
            choices = self.module.encode_words(Tokens(*(part.flatten(0, 1) for part in words)))
            scores = self.module.score(self.module.encode_frames(frames).rows(videos), choices)
            return {"loss": choice_hinges(scores.view(-1, CHOICES), batch["label"])}
        scores, related = (
            self.module.matrix(words, frames),
            related_rows(batch["shows"], batch["says"]),
        )
        hinges = retrieval_hinges(scores, related)
        return {
            "loss": hinges + retrieval_hinges(scores.T, related.T)
            if self.settings.both_ways
            else hinges
        }

    def loss(self, features: Batch) -> Tensor:
        return features["loss"].mean()

    def rate_factor(self, name: str) -> float:
        """A few hundred clips would only spoil the shared space."""
        return (
            0.01 if ".space." in name else self.settings.score_rate if name.startswith("d8") else 1
        )

    def finish(self) -> Outcome:
        part = whole_part(self.module, self.config)
        if self.task != "retrieval":
            return head_outcome(
                self.job, self.start, {part_name(self.task): part}, self.task, self.held_out
            )
        trial = draft(self.job, self.start, {"video_reranker": part})
        result = judge_reranker(self.job, trial, "video", self.held_out)
        outcome = result.outcome(weighted("video_reranker", part, result, self.start), self.start)
        return replace(
            outcome,
            sections=[*outcome.sections, *alignment_section(trial, self.config, self.held_out)],
        )

    def _configure(self, rows: Sequence[Row]) -> JsFusionConfig:
        settings, is_own, has_blanks = (
            self.settings,
            self.settings.inputs == "own",
            self.task == "fill-in-the-blank",
        )
        texts = itertools.chain.from_iterable(
            (row.text or "", row.label if has_blanks else None) for row in rows
        )
        words = frequent_words(filter(None, texts), settings.min_count)
        if not words and (is_own or has_blanks):
            raise UsageError(
                f"No word occurs {settings.min_count} times; add captions, or lower min_count."
            )
        text = None if is_own or not self.start else self.start.text.config
        copied = {"attention", "gating", "width", "filters", "decoder_width", "dropout"}
        return JsFusionConfig(
            task=self.task,  # type: ignore[arg-type]
            reads=("words", "sequence" if is_own else "frames"),
            form=settings.inputs,
            picture_width=text.output_width if text else 0,
            word_width=text.word_width if text else settings.word_width,
            max_words=max(settings.max_words, 40 * has_blanks),
            vocabulary=(*RESERVED_WORDS, *words) if is_own else (),
            labels=tuple(words) if has_blanks else (),
            weight=0.0 if self.start else None,
            **settings.model_dump(
                include=copied
                | ({"audio", "frame_extractor", "sound_extractor"} if is_own else set())
            ),
        )

    def _example(self, row: Row, random: np.random.Generator) -> dict[str, Any]:
        if self.task == "fill-in-the-blank":
            row = with_blank(row, random)
            return sequences(self.inputs.example(row)) | {
                "label": self.answers.get(clean_text(row.label or ""), -100)
            }
        if self.task == "multiple-choice":
            row = self.distractors.with_choices(row, random)
            if len(row.choices) != CHOICES:
                raise UsageError(f"{row.source}: training needs {CHOICES} choices in each row.")
            words, valid = padded([self.inputs.words(choice) for choice in row.choices])
            media = sequences(self.inputs.inputs.media(self.inputs.candidate(row)))
            return media | {"words": words, "words_valid": valid, "label": int(row.label or 0)}
        return captioned_example(self.inputs, row)
