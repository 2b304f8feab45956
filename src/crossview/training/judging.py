"""The result of measuring a trained model on held-out rows.

`tower_judging` measures tuned towers, and `network_judging` rerankers and heads.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from crossview.evaluation.comparison import AnswerRanks
from crossview.evaluation.report import Section, table
from crossview.models.folders import NewPart
from crossview.models.parts import Model
from crossview.training.recipe import Outcome, Verdict


@dataclass(frozen=True)
class Judgement:
    """What a change gained on held-out rows, and how much of it should be saved."""

    # For towers, the share of the change that is kept. For a reranker, the weight of its scores.
    strength: float
    verdict: Verdict
    summary: str  # a sentence or two for the user
    measurements: list[dict[str, object]]  # for report.json
    sections: list[Section]  # for report.html

    def outcome(self, parts: dict[str, NewPart], start: Model | None) -> Outcome:
        """Return the outcome of a recipe that made these parts from the model `start`."""
        return Outcome(parts, start, self.verdict, self.summary, self.measurements, self.sections)

    def followed_by(self, second: "Judgement") -> "Judgement":
        """Join this judgement of a first stage with that of its reranker.

        A reranker that gained nothing does no harm, so it can only improve the verdict.
        """
        if second.verdict == "unmeasured":
            return self
        verdict = second.verdict if second.verdict == "better" else self.verdict
        return Judgement(
            strength=self.strength,
            verdict=verdict,
            summary=f"{self.summary} {second.summary}",
            measurements=self.measurements + second.measurements,
            sections=self.sections + second.sections,
        )


UNMEASURED = Judgement(
    strength=1.0,
    verdict="unmeasured",
    summary="Nothing was held out, so nothing was measured.",
    measurements=[],
    sections=[],
)


def strength_table(name: str, tried: Mapping[float, AnswerRanks], chosen: float) -> str:
    """Return an HTML table of how well each strength did. `name` heads the strengths' column."""
    rows = []
    for strength, ranks in tried.items():
        note = "chosen" if strength == chosen else ""
        rows.append((f"{strength:g}", f"{ranks.quality:.3f}", note))
    return table([name, "mean reciprocal rank", ""], rows)
