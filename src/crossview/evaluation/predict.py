"""Asking a model one question of a task."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crossview.data.rows import Row
from crossview.data.tasks import HEAD_TASKS, TASKS, VIDEO_TASKS, task_named
from crossview.errors import UnreadableError, UsageError
from crossview.evaluation.heads import Head
from crossview.evaluation.reranking import TwoStages
from crossview.index.index import Index
from crossview.models.encoder import Encoder
from crossview.models.text import clean_text
from crossview.storage import PathLike, absolute, listed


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
    files = [absolute(path) for path in listed(media)]
    choices = () if text is None or isinstance(text, str) else tuple(text)
    if (task == "multiple-choice") != bool(choices):
        raise UsageError("multiple-choice takes a list of texts, and the other tasks one text.")
    text = text if isinstance(text, str) else " ".join(choices)
    if task != "classification" and not clean_text(text):
        raise UsageError(f"{task} needs a text.")
    if task not in (*HEAD_TASKS, *VIDEO_TASKS, "classification"):
        rows, stages = (
            [Row(str(file), file, text) for file in files],
            TwoStages(library.encoder, library.store),
        )
        stages.add(rows)
        if stages.failed or not rows:
            raise (
                UnreadableError(*stages.failed[0])
                if rows
                else UsageError("Name the files to rank.")
            )
        return _best_first(list(map(str, files)), stages([text], rows).to_media[0])

    if len(files) != 1 + (task == "marvl"):
        raise UsageError(
            f"{task} takes {'two files' if task == 'marvl' else 'one file'}, not {len(files)}."
        )
    head = Head(library.encoder, task, library.store)
    row = Row(str(files[0]), files[0], text, other_media=files[-1], choices=choices)
    if not head.add([row]):
        raise UnreadableError(*head.inputs.failed[0])
    logits = head.scores([row])[0]
    return _best_first(choices or head.labels, np.exp(logits - np.logaddexp.reduce(logits)))


def _best_first(labels: Sequence[str], scores: np.ndarray) -> list[Answer]:
    return [
        Answer(labels[number], float(scores[number]))
        for number in np.argsort(-scores, kind="stable")
    ]
