"""Run and measure a model's heads: the networks that were trained to answer one task.

Shapes: N rows, A possible answers. The answers are a head's labels, or a row's choices.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from crossview.data.rows import Row
from crossview.data.tasks import part_name
from crossview.errors import require_extra
from crossview.evaluation.items import Items
from crossview.evaluation.measures import Accuracy, Measured
from crossview.evaluation.metrics import ranks
from crossview.evaluation.row_inputs import RowInputs
from crossview.index.search.ranking import score_matrix
from crossview.index.snapshot.gallery import Gallery
from crossview.index.store.store import Store
from crossview.models.encoder import Encoder
from crossview.models.networks import Example, Network
from crossview.models.runtime.choice import torch_choice
from crossview.models.text import clean_text
from crossview.progress import Bar, say

AnswerScorer = Callable[[Sequence[Row]], np.ndarray]  # gives (N, A)


class Head:
    """A model's head for one task. Give it rows with `add`, and then score or measure them.

    It runs on torch, because a head is asked too seldom to be worth preparing for OpenVINO.
    """

    def __init__(self, encoder: Encoder, task: str, store: Store | None = None) -> None:
        part = encoder.model.network(part_name(task))
        require_extra("torch", f"The {task} head")
        self.task = task
        self.labels = part.config.labels
        self.inputs = RowInputs(encoder, part.config, store)
        self._network = Network(part, torch_choice(encoder.runtime_choice))

    def add(self, rows: Sequence[Row]) -> list[Row]:
        """Read the rows' files and texts, and return the rows whose files could be read."""
        self.inputs.add(file for row in rows for file in row.files)
        self.inputs.prepare(rows)
        self._warn_of_unknown_words(rows)
        return self.inputs.usable(rows)

    def _warn_of_unknown_words(self, rows: Sequence[Row]) -> None:
        knows_a_word_of = self.inputs.inputs.knows
        unknown = [row for row in rows if row.text and not knows_a_word_of(row.text)]
        if unknown:
            first = unknown[0]
            say(
                f"{first.source}: the model knows none of the words in {first.text!r}; "
                f"{len(unknown)} in all."
            )

    def scores(self, rows: Sequence[Row], blind: bool = False) -> np.ndarray:
        """Return the logit of each row's possible answers: (N, A).

        `blind` puts zeros in place of the video, to show what the words alone give away.
        """
        examples = self._examples(rows)
        if blind:
            examples = (_with_words_only(example) for example in examples)
        scores = self._network(examples)
        if self.task == "multiple-choice":
            return _table_of_choices(scores, rows)
        return scores

    def _examples(self, rows: Sequence[Row]) -> Iterator[Example]:
        """Yield the network's inputs for each row or, in multiple choice, for each choice."""
        for row in Bar(rows, "Answering", unit="row", delay=3):
            if self.task == "multiple-choice":
                for choice in row.choices:
                    yield self.inputs.example(replace(row, text=choice))
            else:
                yield self.inputs.example(row)

    def measure(self, rows: Sequence[Row]) -> dict[str, Accuracy]:
        """Return the accuracy by language. An answer that the head never saw counts as wrong."""
        measured = self._measure_by(self.scores, rows)
        baseline = self._baseline()
        if baseline is None:
            return {lang: Accuracy.of(result) for lang, result in measured.items()}
        _, baseline_scores = baseline
        by_baseline = self._measure_by(baseline_scores, rows)
        return {lang: Accuracy.of(measured[lang], by_baseline[lang].ranks) for lang in measured}

    def measure_baselines(self, rows: Sequence[Row]) -> dict[str, Mapping[str, Measured]]:
        """Measure by language each simpler way to answer, under a name for it."""
        scorers: dict[str, AnswerScorer] = {"a guess of the commonest answer": self._frequencies}
        baseline = self._baseline()
        if baseline is not None:
            name, scorer = baseline
            scorers[name] = scorer
        return {name: self._measure_by(scorer, rows) for name, scorer in scorers.items()}

    def _measure_by(self, scorer: AnswerScorer, rows: Sequence[Row]) -> dict[str, Measured]:
        results = {}
        for lang in dict.fromkeys(row.lang for row in rows):
            in_lang = [row for row in rows if row.lang == lang]
            scores = scorer(in_lang)
            answer_count = scores.shape[1]
            answer_ranks = ranks(scores, self._right_answers(in_lang, answer_count))
            _, files = np.unique([str(row.media) for row in in_lang], return_inverse=True)
            results[lang] = Measured(lang, len(in_lang), answer_count, in_lang, files, answer_ranks)
        return results

    def _right_answers(self, rows: Sequence[Row], answer_count: int) -> np.ndarray:
        """Return whether each possible answer is the row's label: (N, A)."""
        row_labels = [row.label or "" for row in rows]
        if self.task == "fill-in-the-blank":
            row_labels = [clean_text(label) for label in row_labels]
        # A head for multiple choice has no labels. A row's label is the number of its right choice.
        answers = self.labels or [str(number) for number in range(answer_count)]
        return np.array(row_labels)[:, None] == np.array(answers)

    def _baseline(self) -> tuple[str, AnswerScorer] | None:
        """Return the name of the simpler method that the task is compared with, and its scorer."""
        if self.task == "fill-in-the-blank":
            return "the same network without the video", partial(self.scores, blind=True)
        if self.task == "multiple-choice" and self.inputs.items is not None:
            return "the first stage", partial(self._first_stage_scores, items=self.inputs.items)
        return None

    def _frequencies(self, rows: Sequence[Row]) -> np.ndarray:
        """Score each answer (N, A) by how often it is right in these rows, whatever is asked."""
        answer_count = len(self.labels) or max(len(row.choices) for row in rows)
        counts = self._right_answers(rows, answer_count).sum(axis=0)
        tie_breaks = np.linspace(0.5, 0, answer_count)  # since a tie would count as a miss
        return np.tile(counts + tie_breaks, (len(rows), 1))

    def _first_stage_scores(self, rows: Sequence[Row], items: Items) -> np.ndarray:
        """Return what a search with each choice would score the row's clip: (N, A)."""
        scores_by_row = []
        for row in rows:
            clip = Gallery.of([items.of(row)])
            choice_vectors = np.stack([self.inputs.vectors[choice] for choice in row.choices])
            scores_by_row.append(score_matrix(clip, choice_vectors)[:, 0])
        return _table_of_choices(np.concatenate(scores_by_row), rows)


def _with_words_only(example: Example) -> Example:
    """Return the example with zeros for every input but its words."""
    blinded = dict(example)
    for name, array in example.items():
        if name != "words":
            blinded[name] = np.zeros_like(array)
    return blinded


def _table_of_choices(scores: np.ndarray, rows: Sequence[Row]) -> np.ndarray:
    """Fold the scores of all rows' choices, one after the other, into a table (N, A).

    A row that has fewer choices than others is filled up with minus infinity.
    """
    choice_counts = np.array([len(row.choices) for row in rows])
    is_choice = np.arange(choice_counts.max()) < choice_counts[:, None]  # (N, A)
    table = np.full(is_choice.shape, -np.inf)
    table[is_choice] = scores
    return table
