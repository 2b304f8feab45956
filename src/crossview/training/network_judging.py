"""Measuring a new reranker or head on held-out rows, through a draft of the model and the code of `eval`."""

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

WEIGHTS = (
    0.001,
    0.002,
    0.004,
    0.008,
    0.016,
)  # cosines, for a standard deviation of the reranker's scores


def draft(job: Job, start: Model | None, parts: Mapping[str, NewPart]) -> Encoder:
    """A new image tower has nothing cached, and is not worth preparing for one use."""
    save_model(folder := Path(tempfile.mkdtemp(dir=job.scratch)), start, parts)
    return Encoder(
        find_model(folder), "torch" if "image" in parts else None, remember="image" not in parts
    )


def head_outcome(
    job: Job, start: Model | None, parts: dict[str, NewPart], task: str, rows: Sequence[Row]
) -> Outcome:
    """Of parts that hold the task's head."""
    if not rows:
        return UNMEASURED.outcome(parts, start)
    head = Head(draft(job, start, parts), task, index_for(job.data[0]).store)
    measured = head.measure(head.add(rows_for(task, rows) if task in VIDEO_TASKS else rows))
    return _against_chance(measured, Evaluation({}, measured, [])).outcome(parts, start)


def judge_reranker(job: Job, encoder: Encoder, kind: str, rows: Sequence[Row]) -> Judgement:
    """If the reranker corrects a first stage, the strength is the weight that it should have."""
    if not rows:
        return replace(UNMEASURED, strength=WEIGHTS[0])
    stages = TwoStages(encoder, index_for(job.data[0]).store, runtime="torch")
    stages.add(rows)
    rows = [row for row in rows if row.media in stages.contents]
    if stages.rerankers[kind].weight is None:
        alone = measure_retrieval(rows, stages.contents, stages)
        return _against_chance(alone, Evaluation(alone, {}, []))

    measured = {}
    for weight in (0.0, *WEIGHTS):
        stages.rerankers[kind].weight = weight
        measured[weight] = measure_retrieval(rows, stages.contents, stages)
    ranked = {
        w: AnswerRanks.of({f"{lang} reranked": each for lang, each in langs.items()})
        for w, langs in measured.items()
    }
    tried = {weight: Comparison(ranked[0], ranked[weight]) for weight in ranked}
    gaining = [
        weight
        for weight, result in tried.items()
        if result.is_better() and not result.harms_a_group()
    ]
    # A gain that could be chance earns only the lightest weight, which does little more than break ties.
    cautious = WEIGHTS[0] if ranked[WEIGHTS[0]].quality > ranked[0].quality else 0.0
    weight = max(gaining, key=lambda weight: ranked[weight].quality, default=cautious)
    summary = "The reranker finds the right answer sooner than the first stage alone."
    if not gaining:
        summary = "The reranker gained nothing that chance could not explain, so it "
        summary += "only breaks near ties." if weight else "is turned off."
    header, *results = Evaluation(measured[weight], {}, []).retrieval_table()
    html = paragraph(summary) + strength_table("weight", ranked, weight) + table(header, results)
    verdict: Verdict = "better" if gaining else "no gain"
    return Judgement(
        weight, verdict, summary, tried[weight].measurements(), [Section("Second stage", html)]
    )


def weighted(
    name: str, part: NewPart, judgement: Judgement, start: Model | None
) -> dict[str, NewPart]:
    """The reranker with its chosen weight. One that is turned off does not take the place of the starting model's."""
    assert isinstance(part.config, NetworkConfig)
    if part.config.weight is None:
        return {name: part}
    is_useless = not judgement.strength and start and name in start.parts
    return (
        {}
        if is_useless
        else {name: replace(part, config=replace(part.config, weight=judgement.strength))}
    )


def _against_chance(measured: Mapping[str, Measured], evaluation: Evaluation) -> Judgement:
    ranked = AnswerRanks.of(measured)
    lines: list[dict[str, object]] = [
        {"group": lang, "count": each.count, "after": round(recall(each.ranks).r1, 2)}
        for lang, each in measured.items()
    ]
    share_right = ranked.is_first_right.mean()
    summary = (
        f"It is right at the first try on {share_right:.0%} of {len(ranked.rows):,} held-out rows"
    )
    if ranked.beats_chance():
        return Judgement(
            1.0,
            "better",
            f"{summary}, which is above chance.",
            lines,
            list(sections_of(evaluation)),
        )
    return Judgement(
        1.0, "no gain", f"{summary}, which could be chance.", lines, list(sections_of(evaluation))
    )
