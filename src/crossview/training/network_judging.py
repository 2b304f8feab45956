"""Measuring a new reranker or head on held-out rows.

The new parts are saved as a draft of the model, and that goes through the code of `eval`. So what
is measured is what the user will get.
"""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from crossview.configs import NetworkConfig
from crossview.data.rows import Row
from crossview.data.tasks import VIDEO_TASKS, rows_for
from crossview.evaluation.comparison import AnswerRanks, Comparison
from crossview.evaluation.heads import Head
from crossview.evaluation.measures import Measured, measure_retrieval
from crossview.evaluation.metrics import recall
from crossview.evaluation.report import Section, paragraph, table
from crossview.evaluation.reranking import TwoStages
from crossview.evaluation.results import Evaluation, sections_of
from crossview.models.encoder import Encoder
from crossview.models.folders import NewPart, save_model
from crossview.models.parts import Model
from crossview.models.sources import find_model
from crossview.training.data import index_for
from crossview.training.judging import UNMEASURED, Judgement, strength_table
from crossview.training.recipe import Job, Outcome, Verdict

# A reranker's weight is what one standard deviation of its scores adds to the first stage's cosine.
RERANKER_WEIGHTS = (0.001, 0.002, 0.004, 0.008, 0.016)
_LIGHTEST_WEIGHT = RERANKER_WEIGHTS[0]  # does little more than break ties
_TURNED_OFF = 0.0


def draft_encoder(job: Job, start: Model | None, parts: Mapping[str, NewPart]) -> Encoder:
    """Save the starting model with these parts in a scratch folder, and return its encoder."""
    folder = Path(tempfile.mkdtemp(dir=job.scratch))
    save_model(folder, start, parts)
    model = find_model(folder)
    if "image" in parts:
        # A new image tower has nothing cached, and is not worth preparing for one use.
        return Encoder(model, runtime="torch", remember=False)
    return Encoder(model, remember=True)


def head_outcome(
    job: Job, start: Model | None, parts: dict[str, NewPart], task: str, rows: Sequence[Row]
) -> Outcome:
    """Measure the task's head, which is among `parts`, on held-out rows, and return the outcome."""
    if not rows:
        return UNMEASURED.outcome(parts, start)
    head = Head(draft_encoder(job, start, parts), task, index_for(job.data[0]).store)
    if task in VIDEO_TASKS:
        rows = rows_for(task, rows)
    readable_rows = head.add(rows)
    by_language = head.measure(readable_rows)
    judgement = _judge_against_chance(by_language, Evaluation({}, by_language, []))
    return judgement.outcome(parts, start)


def judge_reranker(job: Job, encoder: Encoder, kind: str, rows: Sequence[Row]) -> Judgement:
    """Measure the encoder's reranker of this kind, "photo" or "video", on held-out rows.

    If it corrects a first stage, the judgement's strength is the weight that it should have. If it
    ranks on its own, it is only compared with chance.
    """
    if not rows:
        return replace(UNMEASURED, strength=_LIGHTEST_WEIGHT)
    stages = TwoStages(encoder, index_for(job.data[0]).store, runtime="torch")
    stages.add(rows)
    readable_rows = [row for row in rows if row.media in stages.contents]

    ranks_on_its_own = stages.rerankers[kind].weight is None
    if ranks_on_its_own:
        by_language = measure_retrieval(readable_rows, stages.contents, stages)
        return _judge_against_chance(by_language, Evaluation(by_language, {}, []))
    return _judge_weights(stages, kind, readable_rows)


def reranker_parts(
    name: str, part: NewPart, judgement: Judgement, start: Model | None
) -> dict[str, NewPart]:
    """Return the parts to save: the reranker under this name, with the weight that was chosen.

    A reranker that was turned off is left out if it would replace the starting model's.
    """
    assert isinstance(part.config, NetworkConfig)
    if part.config.weight is None:  # it ranks on its own
        return {name: part}
    replaces_another = start is not None and name in start.parts
    if replaces_another and judgement.strength == _TURNED_OFF:
        return {}
    config = replace(part.config, weight=judgement.strength)
    return {name: replace(part, config=config)}


def _judge_weights(stages: TwoStages, kind: str, rows: Sequence[Row]) -> Judgement:
    """Try the reranker at each weight against the first stage alone, and choose one."""
    measured_by_weight = {}
    ranks_by_weight = {}
    for weight in (_TURNED_OFF, *RERANKER_WEIGHTS):
        stages.rerankers[kind].weight = weight
        by_language = measure_retrieval(rows, stages.contents, stages)
        groups = {f"{lang} reranked": measured for lang, measured in by_language.items()}
        measured_by_weight[weight] = by_language
        ranks_by_weight[weight] = AnswerRanks.of(groups)

    weight, verdict, summary = _choose_weight(ranks_by_weight)
    comparison = Comparison(ranks_by_weight[_TURNED_OFF], ranks_by_weight[weight])
    header, *recalls = Evaluation(measured_by_weight[weight], {}, []).retrieval_table()
    html = paragraph(summary)
    html += strength_table("weight", ranks_by_weight, weight)
    html += table(header, recalls)
    sections = [Section("Second stage", html)]
    return Judgement(weight, verdict, summary, comparison.measurements(), sections)


def _choose_weight(ranks_by_weight: Mapping[float, AnswerRanks]) -> tuple[float, Verdict, str]:
    """Return the best weight, the verdict on it, and a sentence for the user."""
    first_stage_alone = ranks_by_weight[_TURNED_OFF]
    gaining_weights = []
    for weight, ranks in ranks_by_weight.items():
        comparison = Comparison(first_stage_alone, ranks)
        if comparison.is_better() and not comparison.harms_a_group():
            gaining_weights.append(weight)
    if gaining_weights:
        best_weight = max(gaining_weights, key=lambda weight: ranks_by_weight[weight].quality)
        summary = "The reranker finds the right answer sooner than the first stage alone."
        return best_weight, "better", summary

    # A gain that could be chance earns only the lightest weight.
    no_gain = "The reranker gained nothing that chance could not explain"
    if ranks_by_weight[_LIGHTEST_WEIGHT].quality > first_stage_alone.quality:
        return _LIGHTEST_WEIGHT, "no gain", f"{no_gain}, so it only breaks near ties."
    return _TURNED_OFF, "no gain", f"{no_gain}, so it is turned off."


def _judge_against_chance(by_language: Mapping[str, Measured], evaluation: Evaluation) -> Judgement:
    """Judge a network that has no earlier model to be compared with."""
    measurements: list[dict[str, object]] = []
    for lang, measured in by_language.items():
        percent_right = round(recall(measured.ranks).r1, 2)
        measurements.append({"group": lang, "count": measured.count, "after": percent_right})

    ranks = AnswerRanks.of(by_language)
    verdict: Verdict
    if ranks.beats_chance():
        verdict = "better"
        conclusion = "which is above chance"
    else:
        verdict = "no gain"
        conclusion = "which could be chance"
    summary = (
        f"It is right at the first try on {ranks.is_first_right.mean():.0%} of "
        f"{len(ranks.rows):,} held-out rows, {conclusion}."
    )
    return Judgement(1.0, verdict, summary, measurements, list(sections_of(evaluation)))
