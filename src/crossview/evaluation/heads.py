"""Measuring and asking a model's task heads."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from crossview.data.rows import Row
from crossview.data.tasks import HEAD_TASKS, TASKS, VIDEO_TASKS, part_name, task_named
from crossview.errors import UnreadableError, UsageError
from crossview.evaluation.measures import Accuracy, Measured
from crossview.evaluation.metrics import ranks
from crossview.evaluation.reranking import TwoStages
from crossview.evaluation.row_inputs import RowInputs
from crossview.index.index import Index
from crossview.index.ranking import Gallery, score_matrix
from crossview.index.store import Store
from crossview.models.encoder import Encoder
from crossview.models.networks import Network
from crossview.models.text import clean_text
from crossview.progress import Bar, say
from crossview.storage import PathLike, absolute


class Head:
    """Runs on torch: a head is asked too seldom to be worth preparing."""

    def __init__(self, encoder: Encoder, task: str, store: Store | None = None) -> None:
        part = encoder.model.network(part_name(task))
        self.task, self.labels, self.inputs = task, part.config.labels, RowInputs(encoder, part.config, store)
        self._network = Network(part, "reference" if encoder.runtime_choice == "reference" else "torch")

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
            examples = (self.inputs.example(replace(row, text=choice)) for row in bar for choice in row.choices)
        else:
            examples = (self.inputs.example(row) for row in bar)
        if blind:
            examples = ({name: array * (name == "words") for name, array in each.items()} for each in examples)
        scores = self._network(examples)
        return _by_row(scores, rows) if self.task == "multiple-choice" else scores

    def measure(self, rows: Sequence[Row]) -> dict[str, Accuracy]:
        """By language. An answer that the head has never seen counts as wrong."""
        results = {}
        for lang in dict.fromkeys(row.lang for row in rows):
            own = [row for row in rows if row.lang == lang]
            scores, baseline = self.scores(own), self._baseline(own)
            answers = [clean_text(r.label or "") if self.task == "fill-in-the-blank" else r.label for r in own]
            is_right = np.array(answers)[:, None] == np.array(self.labels or np.arange(scores.shape[1]), str)
            places, files = ranks(scores, is_right), np.unique([str(r.media) for r in own], return_inverse=True)[1]
            measured = Measured(lang, len(own), scores.shape[1], own, files, places)
            results[lang] = Accuracy.of(measured, None if baseline is None else ranks(baseline, is_right))
        return results

    def _baseline(self, rows: Sequence[Row]) -> np.ndarray | None:
        if self.task == "fill-in-the-blank":
            return self.scores(rows, blind=True)
        if self.task != "multiple-choice" or not (items := self.inputs.items):
            return None
        clips = (Gallery.of([items.of(row)]) for row in rows)
        choices = (np.stack([self.inputs.vectors[choice] for choice in row.choices]) for row in rows)
        return _by_row(np.concatenate(list(map(score_matrix, clips, choices)))[:, 0], rows)


def _by_row(scores: np.ndarray, rows: Sequence[Row]) -> np.ndarray:
    """A score for each choice of each row → (rows, the most choices)."""
    counts = np.array([len(row.choices) for row in rows])
    table = np.full((len(rows), counts.max()), -np.inf)
    table[np.arange(counts.max()) < counts[:, None]] = scores
    return table


@dataclass(frozen=True)
class Answer:
    label: str
    score: float


def predict(
    task: str,
    media: PathLike | Sequence[PathLike],
    text: str | Sequence[str] | None = None,
    model: PathLike | Encoder | None = None,
    index: PathLike | None = None,
) -> list[Answer]:
    """A task's answers, best first, each with its probability. marvl takes two pictures.

    multiple-choice takes a list of texts, and fill-in-the-blank a text with _____ in it.
    For the retrieval tasks, the answers are the files, with the scores that a search would give them.
    """
    task, library = task_named(task, TASKS), Index(index, model)
    files = [absolute(path) for path in ([media] if isinstance(media, str | os.PathLike) else media)]
    choices = () if text is None or isinstance(text, str) else tuple(text)
    if (task == "multiple-choice") != bool(choices):
        raise UsageError("multiple-choice takes a list of texts, and the other tasks one text.")
    text = text if isinstance(text, str) else " ".join(choices)
    if task != "classification" and not clean_text(text):
        raise UsageError(f"{task} needs a text.")
    if task not in (*HEAD_TASKS, *VIDEO_TASKS, "classification"):
        rows, stages = [Row(str(file), file, text) for file in files], TwoStages(library.encoder, library.store)
        stages.add(rows)
        if stages.failed or not rows:
            raise UnreadableError(*stages.failed[0]) if rows else UsageError("Name the files to rank.")
        return _best_first(list(map(str, files)), stages([text], rows).to_media[0])

    if len(files) != 1 + (task == "marvl"):
        raise UsageError(f"{task} takes {'two files' if task == 'marvl' else 'one file'}, not {len(files)}.")
    head = Head(library.encoder, task, library.store)
    row = Row(str(files[0]), files[0], text, other_media=files[-1], choices=choices)
    if not head.add([row]):
        raise UnreadableError(*head.inputs.failed[0])
    logits = head.scores([row])[0]
    return _best_first(choices or head.labels, np.exp(logits - np.logaddexp.reduce(logits)))


def _best_first(labels: Sequence[str], scores: np.ndarray) -> list[Answer]:
    return [Answer(labels[number], float(scores[number])) for number in np.argsort(-scores, kind="stable")]
