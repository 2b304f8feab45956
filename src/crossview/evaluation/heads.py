"""Measuring and asking a model's task heads."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crossview.data.rows import Row
from crossview.data.tasks import HEAD_TASKS, TASKS, task_named
from crossview.errors import UnreadableError, UsageError
from crossview.evaluation.measures import Accuracy
from crossview.evaluation.metrics import ranks, recall
from crossview.evaluation.reranking import TwoStages
from crossview.evaluation.row_inputs import RowInputs
from crossview.index.index import Index
from crossview.index.store import Store
from crossview.models.encoder import Encoder, batches
from crossview.models.networks import Network
from crossview.models.text import clean_text
from crossview.progress import Bar
from crossview.storage import PathLike, absolute


class Head:
    """Runs on torch: a head is asked too seldom to be worth preparing."""

    def __init__(self, encoder: Encoder, task: str, store: Store | None = None) -> None:
        part = encoder.model.network("classifier" if task == "classification" else task)
        self.labels, self.inputs = part.config.labels, RowInputs(encoder, part.config, store)
        self._network = Network(part, "reference" if encoder.runtime_choice == "reference" else "torch")

    def add(self, rows: Sequence[Row]) -> list[Row]:
        """Returns those that can be read."""
        self.inputs.add(file for row in rows for file in row.files)
        self.inputs.prepare(rows)
        return self.inputs.usable(rows)

    def scores(self, rows: Sequence[Row]) -> np.ndarray:
        """(rows, labels)"""
        examples = map(self.inputs.example, Bar(rows, "Answering", unit="row", delay=3))
        return np.concatenate([self._network(batch) for batch in batches(examples, 256)])

    def measure(self, rows: Sequence[Row]) -> dict[str, Accuracy]:
        """By language. An answer that the head has never seen counts as wrong."""
        results = {}
        for lang in dict.fromkeys(row.lang for row in rows):
            own = [row for row in rows if row.lang == lang]
            places = ranks(self.scores(own), np.array([row.label for row in own])[:, None] == np.array(self.labels))
            files = np.unique([str(row.media) for row in own], return_inverse=True)[1]
            found = recall(places)
            results[lang] = Accuracy(lang, len(own), len(self.labels), own, files, places, found.r1, found.r5)
        return results


@dataclass(frozen=True)
class Answer:
    label: str
    score: float


def predict(
    task: str,
    media: PathLike | Sequence[PathLike],
    text: str | None = None,
    model: PathLike | Encoder | None = None,
    index: PathLike | None = None,
) -> list[Answer]:
    """A task's answers, best first, each with its probability. marvl takes two pictures.

    For the retrieval tasks, the answers are the files, with the scores that a search would give them.
    """
    task, library = task_named(task, TASKS), Index(index, model)
    files = [absolute(path) for path in ([media] if isinstance(media, str | os.PathLike) else media)]
    if task != "classification" and not clean_text(text or ""):
        raise UsageError(f"{task} needs a text.")
    if task not in (*HEAD_TASKS, "classification"):
        rows, stages = [Row(str(file), file, text) for file in files], TwoStages(library.encoder, library.store)
        stages.add(rows)
        if stages.failed or not rows:
            raise UnreadableError(*stages.failed[0]) if rows else UsageError("Name the files to rank.")
        return _best_first(list(map(str, files)), stages([text or ""], rows).to_media[0])

    if len(files) != 1 + (task == "marvl"):
        raise UsageError(f"{task} takes {'two files' if task == 'marvl' else 'one file'}, not {len(files)}.")
    head, row = Head(library.encoder, task, library.store), Row("", files[0], text, other_media=files[-1])
    if not head.add([row]):
        raise UnreadableError(*head.inputs.failed[0])
    logits = head.scores([row])[0]
    return _best_first(head.labels, np.exp(logits - np.logaddexp.reduce(logits)))


def _best_first(labels: Sequence[str], scores: np.ndarray) -> list[Answer]:
    return [Answer(labels[number], float(scores[number])) for number in np.argsort(-scores, kind="stable")]
