"""Measuring tuned towers on held-out rows, and choosing the strength of their change.

At strength 0 the towers have their starting weights, and at 1 their trained ones.
"""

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
_TIMED_ROWS = 32  # are ranked to learn how long a row takes
_MIN_MEASURED_ROWS = 64  # are ranked however short the time is

_FINDINGS = {
    "better": "It finds the right answer sooner than before",
    "worse": "It is worse than the model that it started from",
    "no gain": "Training gained nothing that chance could not explain",
}


@dataclass(frozen=True)
class HeldOut:
    """Rows and sentence pairs that were not trained on, and the towers to try on them."""

    rows: Sequence[Row]
    labels: Sequence[Label]  # what a row with a label is classified among
    image: TunedTower | None  # None if `pictures` holds finished vectors
    pictures: Items | DecodedPictures
    text: TunedTower
    texts: Texts
    pairs: Sequence[SentencePair] = ()
    # The vectors of the translations among which a pair's sentence has to find its own.
    translations: Mapping[str, np.ndarray] = field(default_factory=dict)
    distractors: np.ndarray | None = None  # (n, D): more pictures among which a caption searches

    def within_budget(self, job: Job) -> "HeldOut":
        """Keep only as many rows as --minutes leaves time to rank at every strength."""
        row_count = job.decide("held_out_rows", lambda: self._affordable_rows(job.budget.seconds))
        return replace(self, rows=self.rows[:row_count])

    def _affordable_rows(self, budget_s: float) -> int:
        if len(self.rows) <= _MIN_MEASURED_ROWS or math.isinf(budget_s):
            return len(self.rows)
        started = time.monotonic()
        replace(self, rows=self.rows[:_TIMED_ROWS])._rank()
        elapsed_s = time.monotonic() - started

        ranking_count = 1 + len(STRENGTHS)  # one is of the starting weights
        seconds_per_row = max(ranking_count * elapsed_s / _TIMED_ROWS, 1e-9)
        return max(_MIN_MEASURED_ROWS, int(_MEASURING_SHARE * budget_s / seconds_per_row))

    def judge(self, blend: bool, texts_before: Texts | None = None) -> Judgement:
        """Compare the towers with their start, and leave them at the strength that is chosen.

        blend: try several strengths, and undo a change that gains nothing. Without it, the trained
            weights are kept however they do.
        texts_before: how the starting model read texts, if that has changed too, as by a lexicon.
            Then even strength 0 can be a gain.
        """
        if not self.rows and not self.pairs:
            return UNMEASURED
        towers = [tower for tower in (self.image, self.text) if tower]
        trained_weights = [tower.snapshot() for tower in towers]

        def set_strength(strength: float) -> None:
            for tower, weights in zip(towers, trained_weights):
                tower.blend(weights, strength)

        strengths = (0.0, *STRENGTHS) if blend else (0.0, 1.0)
        ranks_by_strength = {}
        for strength in strengths:
            set_strength(strength)
            ranks_by_strength[strength] = self._rank()

        ranks_before = ranks_by_strength[0]
        if texts_before:
            set_strength(0)
            ranks_before = replace(self, texts=texts_before)._rank()

        judgement = _choose_strength(ranks_before, ranks_by_strength, blend)
        set_strength(judgement.strength)
        return judgement

    def _rank(self) -> AnswerRanks:
        """Return where each right answer comes, with the towers' weights as they are now."""

        @functools.cache
        def encode_item(content: str) -> Item:
            item = self.pictures[content]
            if self.image is None:
                return item
            return Item(self.image.vectors(item.vectors), item.spans)

        def encode_text(texts: list[str]) -> np.ndarray:
            return self.text.vectors(*self.texts.stacked(texts))

        contents = self.pictures.contents
        captioned_rows = [row for row in self.rows if row.text]
        labelled_rows = [row for row in self.rows if row.label and self.labels]
        if len(self.labels) == 1:  # there is nothing to choose among, but it can be searched for
            captioned_rows += [replace(row, text=row.label) for row in labelled_rows]
            labelled_rows = []

        scorer = first_stage(contents, encode_item, encode_text, self.distractors)
        captions = measure_retrieval(captioned_rows, contents, scorer)
        labels = measure_classification(
            labelled_rows, contents, encode_item, encode_text, self.labels
        )

        groups = _name_groups("captions", captions)
        if self.pairs:
            translations = measure_translations(self.pairs, encode_text, self.translations)
            groups |= _name_groups("translations", translations)
        groups |= _name_groups("labels", labels)
        return AnswerRanks.of(groups)


def _name_groups(kind: str, by_language: Mapping[str, Measured]) -> dict[str, Measured]:
    """Return each language's results under their name in the report, such as "ko captions"."""
    groups = {}
    for lang in sorted(by_language):
        name = kind if lang == UNKNOWN_LANGUAGE else f"{lang} {kind}"
        groups[name] = by_language[lang]
    return groups


def _choose_strength(
    ranks_before: AnswerRanks, ranks_by_strength: Mapping[float, AnswerRanks], blend: bool
) -> Judgement:
    """Choose the best of the strengths that gain, and say what it does."""
    gaining_strengths = _gaining_strengths(ranks_before, ranks_by_strength, blend)
    verdict: Verdict
    advice = ""
    if gaining_strengths:
        strength = max(gaining_strengths, key=lambda tried: ranks_by_strength[tried].quality)
        comparison = Comparison(ranks_before, ranks_by_strength[strength])
        verdict = "better"
    elif blend:  # the change is undone
        strength = 0.0
        comparison = Comparison(ranks_before, ranks_before)
        verdict = "no gain"
        advice = " The model is left as it was; more rows, or more exact captions, may help."
    else:
        strength = 1.0
        comparison = Comparison(ranks_before, ranks_by_strength[strength])
        verdict = comparison.verdict()

    summary = f"{_FINDINGS[verdict]}, on {len(ranks_before.rows):,} held-out rows.{advice}"
    sections = comparison.sections()
    if blend:
        sections.append(_strength_section(ranks_by_strength, strength))
    return Judgement(strength, verdict, summary, comparison.measurements(), sections)


def _gaining_strengths(
    ranks_before: AnswerRanks, ranks_by_strength: Mapping[float, AnswerRanks], blend: bool
) -> list[float]:
    """Return the strengths whose gain is beyond chance. With `blend`, none may harm a group."""
    strengths = []
    for strength, ranks in ranks_by_strength.items():
        comparison = Comparison(ranks_before, ranks)
        if not comparison.is_better():
            continue
        if blend and comparison.harms_a_group():
            continue
        strengths.append(strength)
    return strengths


def _strength_section(ranks_by_strength: Mapping[float, AnswerRanks], chosen: float) -> Section:
    html = paragraph(
        "The saved weights lie between the starting ones (0) and the trained ones (1)."
    )
    html += strength_table("strength", ranks_by_strength, chosen)
    return Section("Strength", html)
