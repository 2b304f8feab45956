"""Measuring tuned towers on held-out rows, and choosing the strength of their change."""

import functools
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from crossview.data.labels import Label
from crossview.data.parallel import SentencePair
from crossview.data.rows import UNKNOWN_LANGUAGE, Row
from crossview.evaluation.comparison import AnswerRanks, Comparison
from crossview.evaluation.items import Items
from crossview.evaluation.measures import (
    Measured,
    first_stage,
    measure_classification,
    measure_retrieval,
    measure_translations,
)
from crossview.evaluation.report import Section, paragraph
from crossview.index.snapshot.gallery import Item
from crossview.training.inputs import DecodedPictures, Texts
from crossview.training.judging import UNMEASURED, Judgement, strength_table
from crossview.training.recipe import Job, Verdict
from crossview.training.tuning import STRENGTHS, TunedTower

_MEASURING_SHARE = 0.07  # of --minutes
_TIMED_ROWS, _FEWEST_ROWS = 32, 64


@dataclass(frozen=True)
class HeldOut:
    """Rows that were not trained on, and the towers to try on them."""

    rows: Sequence[Row]
    labels: Sequence[Label]
    image: TunedTower | None  # None if the pictures are finished vectors
    pictures: Items | DecodedPictures
    text: TunedTower
    texts: Texts
    pairs: Sequence[SentencePair] = ()
    translations: Mapping[str, np.ndarray] = field(
        default_factory=dict
    )  # which the pairs have to tell theirs from

    def within_budget(self, job: Job) -> "HeldOut":
        """As many of the rows as --minutes leaves time to rank at every strength."""

        def affordable() -> int:
            if len(self.rows) <= _FEWEST_ROWS or math.isinf(job.budget.seconds):
                return len(self.rows)
            started = time.monotonic()
            replace(self, rows=self.rows[:_TIMED_ROWS])._rank()
            seconds_a_row = (1 + len(STRENGTHS)) * (time.monotonic() - started) / _TIMED_ROWS
            return max(
                _FEWEST_ROWS, int(_MEASURING_SHARE * job.budget.seconds / max(seconds_a_row, 1e-9))
            )

        return replace(self, rows=self.rows[: job.decide("held_out_rows", affordable)])

    def judge(self, blend: bool, texts_before: Texts | None = None) -> Judgement:
        """Leaves the towers at the chosen strength. With blend, a change that gains nothing is undone.

        texts_before is how the starting model read texts, if that has changed too.
        """
        if not self.rows and not self.pairs:
            return UNMEASURED
        tuned = {tower: tower.snapshot() for tower in (self.image, self.text) if tower}

        def set_strength(strength: float) -> None:
            for tower, weights in tuned.items():
                tower.blend(weights, strength)

        ranked = {}
        for strength in (0.0, *(STRENGTHS if blend else [1.0])):
            set_strength(strength)
            ranked[strength] = self._rank()
        set_strength(0)
        before = replace(self, texts=texts_before)._rank() if texts_before else ranked[0]
        tried = {strength: Comparison(before, after) for strength, after in ranked.items()}
        gaining = [
            s
            for s, result in tried.items()
            if result.is_better() and not (blend and result.harms_a_group())
        ]
        strength = max(gaining, key=lambda s: ranked[s].quality, default=0.0 if blend else 1.0)
        set_strength(strength)

        result = Comparison(before, before) if blend and not gaining else tried[strength]
        verdict: Verdict = "better" if gaining else "worse" if result.gain()[2] < 0 else "no gain"
        summary = {
            "better": "It finds the right answer sooner than before",
            "worse": "It is worse than the model that it started from",
            "no gain": "Training gained nothing that chance could not explain",
        }[verdict] + f", on {len(before.rows):,} held-out rows."
        if blend and not gaining:
            summary += " The model is left as it was; more rows, or more exact captions, may help."
        sections = result.sections()
        if blend:
            explanation = paragraph(
                "The saved weights lie between the starting ones (0) and the trained ones (1)."
            )
            sections.append(
                Section("Strength", explanation + strength_table("strength", ranked, strength))
            )
        return Judgement(strength, verdict, summary, result.measurements(), sections)

    def _rank(self) -> AnswerRanks:
        @functools.cache
        def item_of(content: str) -> Item:
            inputs = self.pictures[content]
            return Item(self.image.vectors(inputs.vectors), inputs.spans) if self.image else inputs

        def encode_text(texts: list[str]) -> np.ndarray:
            return self.text.vectors(*self.texts.stacked(texts))

        def name(kind: str, lang: str) -> str:
            return kind if lang == UNKNOWN_LANGUAGE else f"{lang} {kind}"

        contents = self.pictures.contents
        captions = measure_retrieval(
            [r for r in self.rows if r.text], contents, first_stage(contents, item_of, encode_text)
        )
        labels = measure_classification(
            [row for row in self.rows if row.label and self.labels],
            contents,
            item_of,
            encode_text,
            self.labels,
        )
        groups: dict[str, Measured] = {
            name("captions", lang): captions[lang] for lang in sorted(captions)
        }
        translations = (
            measure_translations(self.pairs, encode_text, self.translations) if self.pairs else {}
        )
        groups |= {name("translations", lang): translations[lang] for lang in sorted(translations)}
        return AnswerRanks.of(
            groups | {name("labels", lang): labels[lang] for lang in sorted(labels)}
        )
