"""The tasks by name, and what each needs of a row."""

import re
from collections.abc import Sequence
from dataclasses import replace

from crossview.data.questions import questions_from
from crossview.data.rows import Row
from crossview.errors import UsageError

BENCHMARK_RETRIEVAL = ("xflickrco", "wit", "multi30k")  # each language has a gallery of its own
HEAD_TASKS = ("xvnli", "xgqa", "marvl")
VIDEO_TASKS = ("multiple-choice", "fill-in-the-blank")
PROBES = ("nearest-neighbour", "linear-probe")
TASKS = ("retrieval", "classification", *HEAD_TASKS, *VIDEO_TASKS, *PROBES, *BENCHMARK_RETRIEVAL)

FIXED_LABELS = {"xvnli": ("contradiction", "entailment", "neutral"), "marvl": ("false", "true")}

_ALIASES = {
    "nlvr2": "marvl",
    "gqa": "xgqa",
    "nearestneighbor": "nearestneighbour",
    "mc": "multiplechoice",
    "fib": "fillintheblank",
}


def task_named(written: str, choices: Sequence[str] = TASKS) -> str:
    """xFlickr&CO is xflickrco."""
    bare = re.sub("[^a-z0-9]", "", written.lower())
    for task in choices:
        if _ALIASES.get(bare, bare) == task.replace("-", ""):
            return task
    raise UsageError(
        f"There is no task {written!r}{'; choose among ' if choices else ' here'}{', '.join(choices)}."
    )


def part_name(task: str) -> str:
    """That of the task's head in a model."""
    return "classifier" if task == "classification" else task.replace("-", "_")


def rows_for(task: str, rows: Sequence[Row]) -> list[Row]:
    """The rows, checked for a task with a head, and with their labels in lower case."""
    if task in VIDEO_TASKS:
        if bare := [row for row in rows if not row.text]:
            raise UsageError(f"{bare[0].source}: {task} needs the row's text.")
        rows = questions_from(task, rows)
    for row in rows:
        needs = {"text": row.text, "label": row.label} | (
            {"other_media": row.other_media} if task == "marvl" else {}
        )
        if lacking := [column for column, value in needs.items() if not value]:
            raise UsageError(f"{row.source}: {task} needs the row's {lacking[0]}.")
    rows = [replace(row, label=(row.label or "").lower()) for row in rows]
    if task in FIXED_LABELS:
        check_labels(rows, FIXED_LABELS[task])
    return rows


def check_labels(rows: Sequence[Row], labels: Sequence[str]) -> None:
    known = set(labels)
    if unknown := [row for row in rows if row.label not in known]:
        some = ", ".join(labels[:10]) + (", …" if len(labels) > 10 else "")
        raise UsageError(f"{unknown[0].source}: the label {unknown[0].label!r} is none of {some}.")
