"""Measuring a new reranker on held-out rows, and choosing its weight.

There are two questions, each asked of the same rows. Does the reranker beat the first stage that it
stands on? If not, it is turned off. And does the model that is saved beat the one that the user
had, with whatever reranker that had? That is the verdict.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from crossview.configs import NetworkConfig
from crossview.data.rows import Row
from crossview.evaluation.comparison import AnswerRanks, Comparison
from crossview.evaluation.measures import Retrieval, measure_retrieval
from crossview.evaluation.metrics import recall
from crossview.evaluation.report import Section, paragraph, table
from crossview.evaluation.reranking import TwoStages
from crossview.evaluation.results import Evaluation
from crossview.models.encoder import Encoder
from crossview.models.folders import NewPart
from crossview.models.parts import Model
from crossview.training.data import index_for
from crossview.training.judging import UNMEASURED, Judgement, draft_encoder, strength_table
from crossview.training.recipe import Job, Verdict

Weight = float | None  # as `NetworkConfig.weight`

_TURNED_OFF = 0.0
_SHARES_OF_CORRECTION = (0.25, 0.5, 1.0)
_COSINES_PER_DEVIATION = (0.001, 0.002, 0.004, 0.008, 0.016)

_AGAINST_THE_START = {
    "better": "The model finds the right answer sooner than the one that it started from.",
    "no gain": "The model is no better than the one that it started from, beyond chance.",
    "worse": "The model is worse than the one that it started from.",
}


def judge_reranker(
    job: Job, start: Model | None, parts: Mapping[str, NewPart], kind: str, rows: Sequence[Row]
) -> tuple[dict[str, NewPart], Judgement]:
    """Measure the reranker of this kind, "photo" or "video", which is among the new `parts`.

    Return the parts that are to be saved, and the judgement on them.
    """
    name = f"{kind}_reranker"
    config = parts[name].config
    assert isinstance(config, NetworkConfig)
    if not rows:
        return _with_weight(parts, name, _unmeasured_weight(config)), UNMEASURED

    trial = _Trial(job, draft_encoder(job, start, parts), rows)
    if trial.stages.items is None:  # there is no first stage, so it ranks by itself
        weight = config.weight
        judgement = Judgement(1.0, "unmeasured", "", [], [])
    else:
        weight, judgement = _against_first_stage(trial, kind, config)

    has_new_towers = len(parts) > 1
    replaces_another = start is not None and _has_working_reranker(start, kind)
    if has_new_towers or replaces_another or trial.stages.items is None:
        trial.stages.rerankers[kind].weight = weight
        judgement = _against_start(job, start, trial, judgement)

    if replaces_another and not has_new_towers and judgement.verdict != "better":
        summary = f"{judgement.summary} That model's reranker stays."
        return {}, replace(judgement, verdict="no gain", summary=summary)
    return _with_weight(parts, name, weight), judgement


class _Trial:
    """A model's two stages, and the held-out rows whose files it can read."""

    def __init__(self, job: Job, encoder: Encoder, rows: Sequence[Row]) -> None:
        self.stages = TwoStages(encoder, index_for(job.data[0]).store, runtime="torch")
        self.stages.add(rows)
        self.rows = [row for row in rows if row.media in self.stages.contents]

    def measure(self) -> dict[str, Retrieval]:
        return measure_retrieval(self.rows, self.stages.contents, self.stages)


def _ranks_of(by_language: Mapping[str, Retrieval]) -> AnswerRanks:
    return AnswerRanks.of({f"{lang} reranked": result for lang, result in by_language.items()})


def _against_first_stage(
    trial: _Trial, kind: str, config: NetworkConfig
) -> tuple[Weight, Judgement]:
    """Try the reranker at each weight against the first stage alone, and choose one."""
    results = {}
    for weight in (_TURNED_OFF, *_weights_to_try(config)):
        trial.stages.rerankers[kind].weight = weight
        results[weight] = trial.measure()
    ranks = {weight: _ranks_of(by_language) for weight, by_language in results.items()}

    chosen = _best_weight(ranks)
    verdict: Verdict
    if chosen == _TURNED_OFF:
        verdict = "no gain"
        summary = "The reranker does not beat the first stage beyond chance, so it is turned off."
    else:
        verdict = "better"
        summary = "The reranker finds the right answer sooner than the first stage alone."

    header, *recalls = Evaluation(results[chosen], {}, []).retrieval_table()
    html = paragraph(summary) + strength_table("weight", ranks, chosen) + table(header, recalls)
    measurements = Comparison(ranks[_TURNED_OFF], ranks[chosen]).measurements()
    return chosen, Judgement(1.0, verdict, summary, measurements, [Section("Second stage", html)])


def _weights_to_try(config: NetworkConfig) -> Sequence[Weight]:
    if config.gives_corrections:
        return _SHARES_OF_CORRECTION
    if config.weight is None:  # as published, its order replaces the first stage's
        return [None]
    return _COSINES_PER_DEVIATION


def _unmeasured_weight(config: NetworkConfig) -> Weight:
    """Corrections are trained to count in full. Other scores are trusted only to break ties."""
    if config.gives_corrections:
        return _SHARES_OF_CORRECTION[-1]
    return _weights_to_try(config)[0]


def _best_weight(ranks: Mapping[Weight, AnswerRanks]) -> Weight:
    """Return the best weight that harms no language, if the reranker clearly gains at any."""
    comparisons = {weight: Comparison(ranks[_TURNED_OFF], ranks[weight]) for weight in ranks}
    harmless = [weight for weight in ranks if not comparisons[weight].harms_a_group()]
    if not any(comparisons[weight].is_better() for weight in harmless):
        return _TURNED_OFF
    return max(harmless, key=lambda weight: ranks[weight].quality)


def _against_start(job: Job, start: Model | None, trial: _Trial, so_far: Judgement) -> Judgement:
    """Judge the whole model, as the trial now has it, against the one that it started from."""
    by_language = trial.measure()
    before = _ranks_of_start(job, start, trial.rows)
    if before is None:
        verdict, sentence, measurements = _against_chance(by_language)
    else:
        comparison = Comparison(before, _ranks_of(by_language))
        verdict = comparison.verdict()
        sentence = _AGAINST_THE_START[verdict]
        measurements = comparison.measurements()
    summary = f"{so_far.summary} {sentence}".strip()
    return Judgement(1.0, verdict, summary, measurements, so_far.sections)


def _ranks_of_start(job: Job, start: Model | None, rows: Sequence[Row]) -> AnswerRanks | None:
    """Return how the starting model ranks the rows, or None if it cannot search them all."""
    if start is None:
        return None
    has_towers = "image" in start.parts and "text" in start.parts
    if not has_towers and "video_reranker" not in start.parts:
        return None
    trial = _Trial(job, Encoder(start, remember=True), rows)
    if len(trial.rows) < len(rows):
        return None
    return _ranks_of(trial.measure())


def _against_chance(
    by_language: Mapping[str, Retrieval],
) -> tuple[Verdict, str, list[dict[str, object]]]:
    """Judge a model that was trained from nothing, and so has no other to be compared with."""
    measurements: list[dict[str, object]] = []
    for lang, measured in by_language.items():
        percent_right = round(recall(measured.ranks).r1, 2)
        measurements.append({"group": lang, "count": measured.count, "after": percent_right})

    ranks = _ranks_of(by_language)
    result = (
        f"The model is right at the first try on {ranks.is_first_right.mean():.0%} of "
        f"{len(ranks.rows):,} held-out rows"
    )
    if ranks.beats_chance():
        return "better", f"{result}, which is above chance.", measurements
    return "no gain", f"{result}, which could be chance.", measurements


def _has_working_reranker(model: Model, kind: str) -> bool:
    reranker = model.reranker(kind)
    return reranker is not None and reranker.config.weight != _TURNED_OFF


def _with_weight(parts: Mapping[str, NewPart], name: str, weight: Weight) -> dict[str, NewPart]:
    reranker = parts[name]
    assert isinstance(reranker.config, NetworkConfig)
    return {**parts, name: replace(reranker, config=replace(reranker.config, weight=weight))}
