"""Choosing the strength of a change on held-out rows, and saying honestly what it gained."""

import functools
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from crossview.data.labels import Label
from crossview.data.rows import UNKNOWN_LANGUAGE, Row
from crossview.evaluation.comparison import Comparison, Ranked
from crossview.evaluation.items import Items
from crossview.evaluation.measures import Measured, measure_classification, measure_retrieval
from crossview.evaluation.report import Section, paragraph, table
from crossview.index.ranking import Item
from crossview.training.inputs import DecodedPictures, Texts
from crossview.training.recipe import Job, Verdict
from crossview.training.tuning import STRENGTHS, TunedTower

_MEASURING_SHARE = 0.07  # of --minutes
_TIMED_ROWS, _FEWEST_ROWS = 32, 64


@dataclass(frozen=True)
class Judgement:
    strength: float
    verdict: Verdict
    summary: str
    measurements: list[dict[str, object]]
    sections: list[Section]


@dataclass(frozen=True)
class HeldOut:
    """Rows that were not trained on, and the towers to try on them."""

    rows: Sequence[Row]
    labels: Sequence[Label]
    image: TunedTower
    pictures: Items | DecodedPictures
    text: TunedTower
    texts: Texts

    def within_budget(self, job: Job) -> "HeldOut":
        """As many of the rows as --minutes leaves time to rank at every strength."""

        def affordable() -> int:
            if len(self.rows) <= _FEWEST_ROWS or math.isinf(job.budget.seconds):
                return len(self.rows)
            started = time.monotonic()
            replace(self, rows=self.rows[:_TIMED_ROWS])._rank()
            seconds_a_row = (1 + len(STRENGTHS)) * (time.monotonic() - started) / _TIMED_ROWS
            return max(_FEWEST_ROWS, int(_MEASURING_SHARE * job.budget.seconds / max(seconds_a_row, 1e-9)))

        return replace(self, rows=self.rows[: job.decide("held_out_rows", affordable)])

    def judge(self, blend: bool) -> Judgement:
        """Leaves the towers at the chosen strength. With blend, a change that gains nothing is undone."""
        if not self.rows:
            return Judgement(1.0, "unmeasured", "Nothing was held out, so nothing was measured.", [], [])
        tuned = {tower: tower.snapshot() for tower in (self.image, self.text)}

        def set_strength(strength: float) -> None:
            for tower, weights in tuned.items():
                tower.blend(weights, strength)

        ranked = {}
        for strength in (0.0, *(STRENGTHS if blend else [1.0])):
            set_strength(strength)
            ranked[strength] = self._rank()
        tried = {strength: Comparison(ranked[0], after) for strength, after in ranked.items()}
        gaining = [s for s, result in tried.items() if result.is_better() and not (blend and result.harms_a_group())]
        strength = max(gaining, key=lambda s: ranked[s].quality, default=0.0 if blend else 1.0)
        set_strength(strength)

        result = tried[strength]
        verdict: Verdict = "better" if gaining else "worse" if result.gain()[2] < 0 else "no gain"
        summary = {
            "better": "It finds the right answer sooner than before",
            "worse": "It is worse than the model that it started from",
            "no gain": "Training gained nothing that chance could not explain",
        }[verdict] + f", on {len(self.rows):,} held-out rows."
        if strength == 0:
            summary += " The model is left as it was; more rows, or more exact captions, may help."
        sections = result.sections()
        if blend:
            rows = [(f"{s:g}", f"{each.quality:.3f}", "chosen" if s == strength else "") for s, each in ranked.items()]
            explanation = paragraph("The saved weights lie between the starting ones (0) and the trained ones (1).")
            sections.append(Section("Strength", explanation + table(["strength", "mean reciprocal rank", ""], rows)))
        return Judgement(strength, verdict, summary, result.measurements(), sections)

    def _rank(self) -> Ranked:
        @functools.cache
        def item_of(content: str) -> Item:
            inputs = self.pictures[content]
            return Item(self.image.vectors(inputs.vectors), inputs.spans)

        def encode_text(texts: list[str]) -> np.ndarray:
            return self.text.vectors(*self.texts.stacked(texts))

        def name(kind: str, lang: str) -> str:
            return kind if lang == UNKNOWN_LANGUAGE else f"{lang} {kind}"

        contents = self.pictures.contents
        captions = measure_retrieval([row for row in self.rows if row.text], contents, item_of, encode_text)
        labels = measure_classification(
            [row for row in self.rows if row.label], contents, item_of, encode_text, self.labels
        )
        groups: dict[str, Measured] = {name("captions", lang): captions[lang] for lang in sorted(captions)}
        return Ranked.of(groups | {name("labels", lang): labels[lang] for lang in sorted(labels)})
