"""What a change gained on held-out rows, and the strength that it is saved at."""

from collections.abc import Mapping
from dataclasses import dataclass

from crossview.evaluation.comparison import AnswerRanks
from crossview.evaluation.report import Section, table
from crossview.models.folders import NewPart
from crossview.models.parts import Model
from crossview.training.recipe import Outcome, Verdict


@dataclass(frozen=True)
class Judgement:
    strength: float
    verdict: Verdict
    summary: str
    measurements: list[dict[str, object]]
    sections: list[Section]

    def outcome(self, parts: dict[str, NewPart], start: Model | None) -> Outcome:
        return Outcome(parts, start, self.verdict, self.summary, self.measurements, self.sections)

    def followed_by(self, second: "Judgement") -> "Judgement":
        """Of the first stage and then the second, as one."""
        if second.verdict == "unmeasured":
            return self
        verdict = second.verdict if second.verdict == "better" else self.verdict
        joined = self.measurements + second.measurements, self.sections + second.sections
        return Judgement(self.strength, verdict, f"{self.summary} {second.summary}", *joined)


UNMEASURED = Judgement(1.0, "unmeasured", "Nothing was held out, so nothing was measured.", [], [])


def strength_table(name: str, tried: Mapping[float, AnswerRanks], chosen: float) -> str:
    rows = [
        (f"{each:g}", f"{ranked.quality:.3f}", "chosen" * (each == chosen))
        for each, ranked in tried.items()
    ]
    return table([name, "mean reciprocal rank", ""], rows)
