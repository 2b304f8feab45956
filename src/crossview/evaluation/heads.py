"""Running and measuring a model's task heads."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from crossview.data.rows import Row
from crossview.data.tasks import part_name
from crossview.errors import require_extra
from crossview.evaluation.measures import Accuracy, Measured
from crossview.evaluation.metrics import ranks
from crossview.evaluation.row_inputs import RowInputs
from crossview.index.search.ranking import score_matrix
from crossview.index.snapshot.gallery import Gallery
from crossview.index.store.store import Store
from crossview.models.encoder import Encoder
from crossview.models.networks import Network
from crossview.models.text import clean_text
from crossview.progress import Bar, say


class Head:
    """Runs on torch: a head is asked too seldom to be worth preparing."""

    def __init__(self, encoder: Encoder, task: str, store: Store | None = None) -> None:
        part = encoder.model.network(part_name(task))
        require_extra("torch", f"The {task} head")
        self.task, self.labels, self.inputs = (
            task,
            part.config.labels,
            RowInputs(encoder, part.config, store),
        )
        self._network = Network(
            part, "reference" if encoder.runtime_choice == "reference" else "torch"
        )

    def add(self, rows: Sequence[Row]) -> list[Row]:
        """Returns those that can be read."""
        self.inputs.add(file for row in rows for file in row.files)
        self.inputs.prepare(rows)
        if unknown := [row for row in rows if row.text and not self.inputs.inputs.knows(row.text)]:
            say(
                f"{unknown[0].source}: the model knows none of the words in {unknown[0].text!r}; {len(unknown)} in all."
            )
        return self.inputs.usable(rows)

    def scores(self, rows: Sequence[Row], blind: bool = False) -> np.ndarray:
        """(rows, labels), or (rows, choices). blind puts zeros in place of the video."""
        bar = Bar(rows, "Answering", unit="row", delay=3)
        if self.task == "multiple-choice":
            examples = (
                self.inputs.example(replace(row, text=choice))
                for row in bar
                for choice in row.choices
            )
        else:
            examples = (self.inputs.example(row) for row in bar)
        if blind:
            examples = (
                {name: array * (name == "words") for name, array in each.items()}
                for each in examples
            )
        scores = self._network(examples)
        return _by_row(scores, rows) if self.task == "multiple-choice" else scores

    def measure(self, rows: Sequence[Row]) -> dict[str, Accuracy]:
        """By language. An answer that the head has never seen counts as wrong."""
        results = {}
        for lang in dict.fromkeys(row.lang for row in rows):
            own = [row for row in rows if row.lang == lang]
            scores, baseline = self.scores(own), self._baseline(own)
            answers = [
                clean_text(r.label or "") if self.task == "fill-in-the-blank" else r.label
                for r in own
            ]
            is_right = np.array(answers)[:, None] == np.array(
                self.labels or np.arange(scores.shape[1]), str
            )
            places, files = (
                ranks(scores, is_right),
                np.unique([str(r.media) for r in own], return_inverse=True)[1],
            )
            measured = Measured(lang, len(own), scores.shape[1], own, files, places)
            results[lang] = Accuracy.of(
                measured, None if baseline is None else ranks(baseline, is_right)
            )
        return results

    def _baseline(self, rows: Sequence[Row]) -> np.ndarray | None:
        if self.task == "fill-in-the-blank":
            return self.scores(rows, blind=True)
        if self.task != "multiple-choice" or not (items := self.inputs.items):
            return None
        clips = (Gallery.of([items.of(row)]) for row in rows)
        choices = (
            np.stack([self.inputs.vectors[choice] for choice in row.choices]) for row in rows
        )
        return _by_row(np.concatenate(list(map(score_matrix, clips, choices)))[:, 0], rows)


def _by_row(scores: np.ndarray, rows: Sequence[Row]) -> np.ndarray:
    """A score for each choice of each row → (rows, the most choices)."""
    counts = np.array([len(row.choices) for row in rows])
    table = np.full((len(rows), counts.max()), -np.inf)
    table[np.arange(counts.max()) < counts[:, None]] = scores
    return table
