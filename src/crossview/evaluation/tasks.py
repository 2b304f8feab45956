"""Evaluation on captions (retrieval both ways) and on labels (zero-shot accuracy)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from crossview.data.labels import Label, read_labels
from crossview.data.manifests import read_rows
from crossview.data.rows import Row
from crossview.errors import CrossviewError, UsageError
from crossview.evaluation.classify import label_vectors
from crossview.evaluation.items import Items, gather_items
from crossview.evaluation.metrics import Recall, ranks, recall
from crossview.index.index import Index
from crossview.index.ranking import Gallery, score_matrix
from crossview.index.scan import Failure
from crossview.models.encoder import Encoder
from crossview.models.text import clean_text
from crossview.storage import PathLike

TASKS = ("retrieval", "classification")


@dataclass(frozen=True)
class Retrieval(Recall):
    """One language: from text to media, and in `to_text` the other way."""

    lang: str
    count: int
    to_text: Recall
    ranks: np.ndarray = field(repr=False, compare=False)  # of each caption, in the order of the rows


@dataclass(frozen=True)
class Accuracy:
    lang: str
    count: int
    accuracy: float
    top5: float
    ranks: np.ndarray = field(repr=False, compare=False)


@dataclass(frozen=True)
class Evaluation:
    """Results by language."""

    retrieval: dict[str, Retrieval]
    classification: dict[str, Accuracy]
    failed: list[Failure]  # unreadable files, whose rows were left out


def evaluate(
    data: PathLike,
    model: PathLike | Encoder | None = None,
    task: str | None = None,
    reference: bool = False,
    labels: PathLike | None = None,
    index: PathLike | None = None,
) -> Evaluation:
    """Measure a model on a manifest or a folder; with no task, on all that the data allows.

    reference computes everything in float32 with torch, and takes nothing from the index.
    labels is a table of the labels' names, with a column for each language.
    """
    if task is not None and task not in TASKS:
        raise UsageError(f"There is no task {task!r}; choose {' or '.join(TASKS)}.")
    rows = [row for row in read_rows(data) if row.relevant]
    if any(row.split == "test" for row in rows):
        rows = [row for row in rows if row.split == "test"]
    captions = [row for row in rows if row.text and task != "classification"]
    labelled = [row for row in rows if row.label and task != "retrieval"]
    if not captions and not labelled:
        needs = {"retrieval": "text", "classification": "label", None: "text or label"}[task]
        raise UsageError(f"{data} has nothing to measure; it needs a column named {needs}.")
    choices = label_choices(labelled, labels)

    library = Index(index, model)
    runtime = "reference" if reference else library.encoder.runtime_choice
    encoder = Encoder(library.encoder.model, runtime, remember=True)
    paths = (row.media for row in [*captions, *labelled] if row.media)
    items = gather_items(encoder, paths, None if reference else library.store)
    if not items.contents:
        raise CrossviewError(
            f"None of the media can be read; {items.failed[0].path}: {items.failed[0].cause}."
        )
    captions, labelled = (
        [row for row in part if row.media in items.contents] for part in (captions, labelled)
    )
    return Evaluation(
        measure_retrieval(captions, items, encoder.encode_text) if captions else {},
        measure_classification(labelled, items, choices, encoder) if labelled else {},
        items.failed,
    )


def label_choices(rows: Sequence[Row], table: PathLike | None) -> list[Label]:
    used = dict.fromkeys(row.label for row in rows if row.label)
    if table is None or not used:
        return [Label(label) for label in used]
    choices = read_labels(table)
    listed = {choice.label for choice in choices}
    if unknown := [row for row in rows if row.label not in listed]:
        raise UsageError(f"{unknown[0].source}: the label {unknown[0].label!r} is not in {table}.")
    return choices


def gallery_of(rows: Sequence[Row], items: Items) -> tuple[Gallery, np.ndarray]:
    """An item for each distinct file or span, and each row's item."""
    keys = [(items.contents[row.media], row.start, row.end) for row in rows if row.media]
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    gallery = Gallery.of([items.by_content[content].during(start, end) for content, start, end in numbers])
    return gallery, np.array([numbers[key] for key in keys])


def measure_retrieval(
    rows: Sequence[Row], items: Items, encode_text: Callable[[list[str]], np.ndarray]
) -> dict[str, Retrieval]:
    """Every language searches all of the media, also the files that have no caption in it."""
    gallery, targets = gallery_of(rows, items)
    results = {}
    for lang in dict.fromkeys(row.lang for row in rows):
        own = [number for number, row in enumerate(rows) if row.lang == lang]
        texts, text_of_row = np.unique(
            [clean_text(rows[number].text or "") for number in own], return_inverse=True
        )
        scores = score_matrix(gallery, encode_text(texts.tolist()))  # (texts, items)
        to_media = ranks(scores[text_of_row], targets[own, None] == np.arange(scores.shape[1]))
        describes = np.zeros(scores.shape, bool)
        describes[text_of_row, targets[own]] = True
        to_text = ranks(scores.T, describes.T)[describes.any(axis=0)]
        results[lang] = Retrieval(
            **vars(recall(to_media)), lang=lang, count=len(own), to_text=recall(to_text), ranks=to_media
        )
    return results


def measure_classification(
    rows: Sequence[Row], items: Items, choices: Sequence[Label], encoder: Encoder
) -> dict[str, Accuracy]:
    """Once for each language that the labels have names in; without names, as the rows word them."""
    gallery, targets = gallery_of(rows, items)
    named = dict.fromkeys(lang for choice in choices for lang in choice.names)
    results = {}
    for lang in named or dict.fromkeys(row.lang for row in rows):
        own = [number for number, row in enumerate(rows) if named or row.lang == lang]
        others_only = {row.label for row in rows} - {rows[number].label for number in own}
        offered = [choice for choice in choices if choice.label not in others_only]
        scores = score_matrix(gallery, label_vectors(encoder, [choice.prompts(lang) for choice in offered])).T
        # A file with several labels is right with any of them.
        has_label = np.zeros(scores.shape, bool)
        columns = {choice.label: column for column, choice in enumerate(offered)}
        has_label[targets[own], [columns[rows[number].label or ""] for number in own]] = True
        places = ranks(scores, has_label)[targets[own]]
        results[lang] = Accuracy(lang, len(own), recall(places).r1, recall(places).r5, places)
    return results
