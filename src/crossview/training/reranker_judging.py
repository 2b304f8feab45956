"""Measuring a new reranker on held-out rows, and choosing its weight.

A reranker has to beat the first stage that it stands on, or it is turned off. It also has to beat
the reranker that the user had, or that one stays.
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

    Return the parts that are to be saved, and a judgement on what the reranker adds.
    """
    name = f"{kind}_reranker"
    config = parts[name].config
    assert isinstance(config, NetworkConfig)
    if not rows:
        return _with_weight(parts, name, _unmeasured_weight(config)), UNMEASURED

    trial = _Trial(job, draft_encoder(job, start, parts), rows)
    if trial.has_first_stage:
        weight, judgement = _against_first_stage(trial, kind, config)
    else:
        weight = config.weight
        judgement = _against_chance(trial.measure())

    other_parts = {other: part for other, part in parts.items() if other != name}
    earlier = _with_earlier_reranker(job, start, other_parts, kind)
    if earlier is None:
        return _with_weight(parts, name, weight), judgement

    trial.stages.rerankers[kind].weight = weight
    comparison = _compare(_Trial(job, earlier, trial.rows), trial)
    if judgement.verdict == "better" and comparison and comparison.is_better():
        summary = "The reranker finds the right answer sooner than the one that it started from."
        judgement = replace(judgement, summary=summary, measurements=comparison.measurements())
        return _with_weight(parts, name, weight), judgement
    summary = "The reranker does not beat the one that it started from, so that one stays."
    return other_parts, Judgement(1.0, "no gain", summary, [], judgement.sections)


def judge_whole_model(
    job: Job, start: Model | None, parts: Mapping[str, NewPart], rows: Sequence[Row]
) -> Judgement:
    """Judge new towers, with their reranker, against the model that they started from."""
    if not rows:
        return UNMEASURED
    trial = _Trial(job, draft_encoder(job, start, parts), rows)
    comparison = None
    if start is not None and start.has_towers:
        comparison = _compare(_Trial(job, Encoder(start, remember=True), trial.rows), trial)
    if comparison is None:
        return _against_chance(trial.measure())
    verdict = comparison.verdict()
    return Judgement(1.0, verdict, _AGAINST_THE_START[verdict], comparison.measurements(), [])


class _Trial:
    """A model's two stages, and the held-out rows whose files it can read."""

    def __init__(self, job: Job, encoder: Encoder, rows: Sequence[Row]) -> None:
        self.stages = TwoStages(encoder, index_for(job.data[0]).store, runtime="torch")
        self.stages.add(rows)
        self.rows = [row for row in rows if row.media in self.stages.contents]
        self.has_first_stage = self.stages.items is not None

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


def _with_earlier_reranker(
    job: Job, start: Model | None, other_parts: Mapping[str, NewPart], kind: str
) -> Encoder | None:
    """Return the model that would be saved without the new reranker, if it has one that is on."""
    if start is None or not _has_working_reranker(start, kind):
        return None
    encoder = draft_encoder(job, start, other_parts)
    return encoder if _has_working_reranker(encoder.model, kind) else None


def _compare(before: _Trial, after: _Trial) -> Comparison | None:
    """Compare two models, unless one of them cannot read all of the other's rows."""
    if before.rows != after.rows:
        return None
    return Comparison(_ranks_of(before.measure()), _ranks_of(after.measure()))


def _against_chance(by_language: Mapping[str, Retrieval]) -> Judgement:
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
        return Judgement(1.0, "better", f"{result}, which is above chance.", measurements, [])
    return Judgement(1.0, "no gain", f"{result}, which could be chance.", measurements, [])


def _has_working_reranker(model: Model, kind: str) -> bool:
    reranker = model.reranker(kind)
    return reranker is not None and reranker.config.weight != _TURNED_OFF


def _with_weight(parts: Mapping[str, NewPart], name: str, weight: Weight) -> dict[str, NewPart]:
    reranker = parts[name]
    assert isinstance(reranker.config, NetworkConfig)
    return {**parts, name: replace(reranker, config=replace(reranker.config, weight=weight))}
