"""Teaching a frozen model a language: a lexicon in front of its text tower, and a tuned projection after it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from crossview.configs import LexiconConfig
from crossview.data.parallel import SentencePair
from crossview.data.rows import Row
from crossview.errors import UsageError
from crossview.evaluation.comparison import MIN_GROUPS
from crossview.evaluation.items import Items
from crossview.methods.cclm.frozen_towers import FrozenTowers
from crossview.methods.cclm.glosses import LearnedLexicon
from crossview.models.encoder import Encoder, unit
from crossview.models.folders import NewPart
from crossview.models.lexicon import PIVOT
from crossview.training.inputs import Texts
from crossview.training.judging import Judgement
from crossview.training.recipe import Batch
from crossview.training.tower_judging import HeldOut
from crossview.training.tuning import Anchor, anchor_texts


class LanguageTuning:
    """Holds the tuned projection to where English was, and judges the whole change."""

    def __init__(
        self,
        towers: FrozenTowers,
        learned: LearnedLexicon | None,
        weight: float,
        pairs: Sequence[SentencePair],
        held_pairs: Sequence[SentencePair],
        captions: Sequence[Row],
    ) -> None:
        if held_pairs and not captions and len({pair.cluster for pair in held_pairs}) < MIN_GROUPS:
            raise UsageError(
                f"Too few pairs: measuring takes {3 * MIN_GROUPS}, counting a group as one."
            )
        self.towers, self.learned, self.weight = towers, learned, weight
        # Parallel text has nothing to teach about English, so then English is left exactly as it was.
        self._teaches_only_the_lexicon = not captions and all(
            pair.translation_lang == PIVOT for pair in pairs
        )
        self.targets: dict[str, np.ndarray] = {}
        # Captions show what a search would gain. Translations only stand in for the languages that have none.
        captioned = {row.lang for row in captions}
        self.held_pairs = [pair for pair in held_pairs if pair.lang not in captioned]
        before = Encoder(towers.encoder.model, remember=True)
        self.before = Texts(before.tokenizer, before)
        self.add_pairs(self.held_pairs)
        self.before.add(pair.text for pair in self.held_pairs)
        self._general = Anchor(towers.tuned, towers.texts.stacked(anchor_texts()), per_step=512)

    def add_pairs(self, pairs: Sequence[SentencePair]) -> None:
        texts = self.towers.texts
        texts.add(text for pair in pairs for text in (pair.text, pair.translation))
        if new := [pair.translation for pair in pairs if pair.translation not in self.targets]:
            self.targets |= zip(
                new, unit(self.towers.encoder.model.text.project(texts.stacked(new)[0]))
            )

    def anchors(self, features: Batch) -> dict[str, Tensor]:
        """Both sentences of a pair are drawn to where the translation was, since pictures are found from there."""
        terms = {"text_anchor": self.weight * self._general.drift()}
        if "target" in features:
            cosines = (
                torch.stack([features["x"], features["y"]], dim=1) * features["target"][:, None]
            ).sum(dim=2)
            terms["translation_anchor"] = (
                self.weight * (features["pulls"] * (1 - cosines)).sum(dim=1).mean()
            )
        return terms

    def finish(self, rows: Sequence[Row]) -> tuple[dict[str, NewPart], Judgement]:
        towers, pictures = self.towers, Items(self.towers.encoder)
        pictures.add(row.media for row in rows)
        held_out = HeldOut(
            rows, [], None, pictures, towers.tuned, towers.texts, self.held_pairs, self.targets
        )
        result = held_out.judge(blend=True, texts_before=self.before if self.learned else None)
        parts = {"text": towers.tuned.new_part()} if result.strength else {}
        if self.learned and result.verdict != "no gain":
            lexicon = self.learned.lexicon
            if parts and self._teaches_only_the_lexicon:
                change, old = self._as_correction(parts.pop("text")), lexicon.corrections
                new = {
                    lang: change + old[lang] + change[:, :-1] @ old[lang] if lang in old else change
                    for lang in self.learned.taught
                }
                lexicon = replace(lexicon, corrections=old | new)
            parts["lexicon"] = NewPart(
                LexiconConfig(languages=tuple(sorted(lexicon.languages.keys() - {PIVOT}))),
                lexicon.tensors(),
            )
            result = replace(result, sections=[*result.sections, self.learned.section])
        return parts, result

    def _as_correction(self, tuned: NewPart) -> np.ndarray:
        """The change to the projection, as one to the state before it, which then only the taught languages get."""

        def affine(tensors: Mapping[str, np.ndarray]) -> np.ndarray:
            weight = tensors["projection.weight"].astype(np.float64)
            return np.c_[weight, tensors.get("projection.bias", np.zeros(len(weight)))]

        start = self.towers.encoder.model.text.weights
        old = affine({name: start[name].read() for name in tuned.tensors})
        change = np.linalg.lstsq(old[:, :-1], affine(tuned.tensors) - old, rcond=1e-6)[
            0
        ]  # (W, W + 1)
        return change.astype(np.float32)
