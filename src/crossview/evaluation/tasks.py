"""Evaluation on captions (retrieval both ways), on labels, and on the tasks that a model has heads for."""

from collections.abc import Sequence

from crossview.data.manifests import read_rows
from crossview.data.parallel import translated
from crossview.data.rows import Row
from crossview.data.tasks import (
    BENCHMARK_RETRIEVAL,
    HEAD_TASKS,
    PROBES,
    VIDEO_TASKS,
    check_labels,
    rows_for,
    task_named,
)
from crossview.errors import CrossviewError, Failure, UsageError, require_extra
from crossview.evaluation.classify import label_choices
from crossview.evaluation.heads import Head
from crossview.evaluation.items import Items
from crossview.evaluation.measures import (
    Accuracy,
    Retrieval,
    measure_classification,
    measure_retrieval,
)
from crossview.evaluation.probes import measure_probe
from crossview.evaluation.report import Section, write_report
from crossview.evaluation.reranking import TwoStages
from crossview.evaluation.results import Evaluation, sections_of
from crossview.index.index import Index
from crossview.index.store.store import Store
from crossview.media.files import media_kind
from crossview.models.encoder import Encoder
from crossview.storage import PathLike, absolute, listed

Paths = PathLike | Sequence[PathLike]


def evaluate(
    data: Paths,
    model: PathLike | Encoder | None = None,
    task: str | None = None,
    reference: bool = False,
    labels: PathLike | None = None,
    index: PathLike | None = None,
    report: PathLike | None = None,
    *,
    rerank: bool | int = True,
    translations: Paths = (),
    train: Paths = (),
) -> Evaluation:
    """Measure a model on manifests or folders; with no task, on all that the data allows.

    reference computes everything in float32 with torch, and takes nothing from the index.
    labels is a table of the labels' names, with a column for each language.
    report is a folder to write evaluation.html to.
    rerank turns the second stage off, or says how many candidates it reads.
    translations has a file for each of data, whose English texts are used in place of its own.
    train is what nearest-neighbour and linear-probe learn from, unless data has a split column.
    """
    if report is not None:
        require_extra("train", "A report")
    if reference:
        require_extra("torch", "--reference")
    task, library = task and task_named(task), Index(index, model)
    if rerank < 0:
        raise UsageError("The number of candidates cannot be below zero.")
    files = _files(listed(data), listed(translations), Index(index))
    rows = [row for file in files for row in [row for row in file if row.split == "test"] or file]
    if len(tasks := {row.task or "" for row in rows} - {""}) > 1:
        raise UsageError(
            f"The files are of different tasks ({', '.join(sorted(tasks))}); measure one at a time."
        )
    if train and task not in PROBES:
        raise UsageError(f"--train is for the tasks {' and '.join(PROBES)}.")
    task = task or rows[0].task
    encoder = Encoder(
        library.encoder.model,
        "reference" if reference else library.encoder.runtime_choice,
        True,
        fast=library.encoder.fast and not reference,
    )
    store = None if reference else library.store

    retrieval: dict[str, Retrieval] = {}
    accuracy: dict[str, Accuracy] = {}
    failed: list[Failure] = []
    sections: list[Section] = []
    if task and task in (*HEAD_TASKS, *VIDEO_TASKS):
        accuracy, failed = _by_head(rows_for(task, rows), Head(encoder, task, store))
    elif task and task in PROBES:
        known = [
            row
            for file in (_files(listed(train), [], Index(index)) if train else files)
            for row in file
        ]
        known = [row for row in known if (row.split != "test" if train else row.split == "train")]
        rows = [row for row in rows if train or row.split != "train"]
        accuracy, failed = measure_probe(task, known, rows, encoder, store)
        if report is not None and accuracy:
            sections = _descriptor_sections(encoder, known, rows, failed)
    else:
        captions = [row for row in rows if row.text and task != "classification"]
        labelled = [row for row in rows if row.label and task in (None, "classification")]
        if not captions and not labelled:
            needs = {"classification": "label", None: "text or label"}.get(task, "text")
            raise UsageError(
                f"{listed(data)[0]} has nothing to measure; it needs a column named {needs}."
            )
        if labelled:
            accuracy, failed = _classification(labelled, labels, encoder, store)
        if captions:
            is_benchmark = task in BENCHMARK_RETRIEVAL
            stages = TwoStages(
                encoder, store, None if rerank is True else int(rerank), both_ways=is_benchmark
            )
            retrieval = _retrieval(captions, stages, is_benchmark)
            failed = list(dict.fromkeys(failed + stages.failed))
            if report is not None and rerank:
                sections = _reranker_sections(encoder, captions)
    if not retrieval and not accuracy:
        raise CrossviewError(f"None of the media can be read; {failed[0].path}: {failed[0].cause}.")
    result = Evaluation(retrieval, accuracy, failed)
    if report is not None:
        absolute(report).mkdir(parents=True, exist_ok=True)
        summary = f"{encoder.model.name} on {', '.join(map(str, listed(data)))}. The bars show 95% intervals."
        write_report(
            absolute(report) / "evaluation.html",
            "Evaluation",
            summary,
            [*sections_of(result), *sections],
        )
    return result


def _files(
    data: Sequence[PathLike], translations: Sequence[PathLike], index: Index
) -> list[list[Row]]:
    if translations and len(translations) != len(data):
        raise UsageError(
            f"Give a file of translations for each of the {len(data)} of data, in the same order."
        )
    files = [read_rows(path, locate=index.locate) for path in data]
    files = list(map(translated, files, map(absolute, translations))) or files
    if not any(files := [[row for row in file if row.relevant] for file in files]):
        raise UsageError(
            "There is nothing to measure; name data with rows that are not marked as wrong."
        )
    return files


def _retrieval(rows: list[Row], stages: TwoStages, galleries_apart: bool) -> dict[str, Retrieval]:
    stages.add(rows)
    galleries: dict[str, list[Row]] = {}
    for row in rows:
        if row.media in stages.contents:
            galleries.setdefault(row.lang if galleries_apart else "", []).append(row)
    measured = (measure_retrieval(own, stages.contents, stages) for own in galleries.values())
    return {lang: result for each in measured for lang, result in each.items()}


def _classification(
    rows: list[Row], names: PathLike | None, encoder: Encoder, store: Store | None
) -> tuple[dict[str, Accuracy], list[Failure]]:
    """By the model's classifier unless the labels are all new to it, and else zero-shot."""
    if names is None and "classifier" in encoder.model.parts:
        known = encoder.model.network("classifier").config.labels
        if not (unknown := [row for row in rows if row.label not in known]):
            return _by_head(rows, Head(encoder, "classification", store))
        if len(unknown) < len(rows) or "text" not in encoder.model.parts:
            check_labels(rows, known)
    choices, items = label_choices(rows, names), Items(encoder, store)
    items.add(row.media for row in rows)
    rows = [row for row in rows if row.media in items.contents]
    return measure_classification(
        rows, items.contents, items.__getitem__, encoder.encode_text, choices
    ), items.failed


def _reranker_sections(encoder: Encoder, rows: list[Row]) -> list[Section]:
    """Return what the model's rerankers add to a report, each on the rows of its own kind."""
    rows_by_kind = {
        "photo": [row for row in rows if media_kind(row.media) == "photo"],
        "video": [row for row in rows if media_kind(row.media) != "photo"],
    }
    sections: list[Section] = []
    for kind, rows_of_kind in rows_by_kind.items():
        reranker = encoder.model.reranker(kind)
        if reranker is not None:
            sections += reranker.config.retrieval_sections(encoder, rows_of_kind)
    return sections


def _descriptor_sections(
    encoder: Encoder, training: list[Row], tests: list[Row], failed: list[Failure]
) -> list[Section]:
    """Return what the model's clip descriptor, if it has one, adds to the report of a probe."""
    if "clip_descriptor" not in encoder.model.parts:
        return []
    unreadable = {failure.path for failure in failed}
    training = [row for row in training if row.media not in unreadable]
    tests = [row for row in tests if row.media not in unreadable]
    config = encoder.model.network("clip_descriptor").config
    return config.probe_sections(encoder, training, tests)


def _by_head(rows: list[Row], head: Head) -> tuple[dict[str, Accuracy], list[Failure]]:
    return head.measure(head.add(rows)), head.inputs.failed
