"""Zero-shot classification: each label is a query, and a file gets the label that ranks it highest."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crossview.data.labels import Label, read_labels
from crossview.data.rows import Row
from crossview.errors import Failure, UsageError
from crossview.evaluation.items import Items
from crossview.index.index import Index
from crossview.index.ingest.live_photos import without_motion
from crossview.index.search.ranking import score_matrix
from crossview.index.snapshot.gallery import Gallery
from crossview.media.walk import Walk
from crossview.models.encoder import Encoder, unit
from crossview.models.text import clean_text
from crossview.storage import PathLike, absolute, listed


@dataclass(frozen=True)
class Prediction:
    path: Path
    label: str
    score: float  # the label's share among those given, from 0 to 1


@dataclass(frozen=True)
class Classification:
    predictions: list[Prediction]
    failed: list[Failure]


EncodeText = Callable[[list[str]], np.ndarray]


def label_choices(rows: Sequence[Row], names: PathLike | None) -> list[Label]:
    used = dict.fromkeys(row.label for row in rows if row.label)
    if names is None or not used:
        return [Label(label) for label in used]
    choices = read_labels(names)
    listed = {choice.label for choice in choices}
    if unknown := [row for row in rows if row.label not in listed]:
        raise UsageError(f"{unknown[0].source}: the label {unknown[0].label!r} is not in {names}.")
    return choices


def label_vectors(encode_text: EncodeText, prompts: Sequence[Sequence[str]]) -> np.ndarray:
    """The mean of each label's prompts → (labels, D)."""
    vectors = encode_text([prompt for ensemble in prompts for prompt in ensemble])
    starts = np.cumsum([0, *map(len, prompts[:-1])])
    return unit(np.add.reduceat(vectors, starts))


def classify(
    paths: PathLike | Iterable[PathLike],
    labels: PathLike | Sequence[str],
    model: PathLike | Encoder | None = None,
    index: PathLike | None = None,
) -> Classification:
    """Label files, and the files in folders. The index lends its model and vectors, and is not changed."""
    choices = read_labels(labels)
    if empty := [choice.label for choice in choices if not clean_text(choice.label)]:
        raise UsageError(f"The label {empty[0]!r} has no words in it.")
    files, failed = [], []
    for path in map(absolute, listed(paths)):
        walk = Walk(path)
        found = [path / file.relative for file in sorted(walk)]
        if not found:
            raise UsageError(f"There is no photo or video at {path}.")
        files += found
        failed += [Failure(path / relative, cause) for relative, cause in walk.blocked.items()]

    library = Index(index, model)
    encoder = Encoder(
        library.encoder.model,
        library.encoder.runtime_choice,
        remember=True,
        fast=library.encoder.fast,
    )
    items = Items(encoder, library.store)
    items.add(without_motion(files))
    # As in an index, the video of a Live Photo stands in for a still that cannot be read.
    unreadable = {failure.path for failure in items.failed}
    if unreadable:
        items.add(without_motion(file for file in files if file not in unreadable))
    predictions = []
    if items.contents:
        gallery = Gallery.of([items[content] for content in items.contents.values()])
        scores = score_matrix(
            gallery,
            label_vectors(encoder.encode_text, [choice.all_prompts() for choice in choices]),
        ).T
        shares = 1 / np.exp(
            np.exp(encoder.model.logit_scale) * (scores - scores.max(1, keepdims=True))
        ).sum(1)
        for path, best, share in zip(items.contents, scores.argmax(1), shares):
            predictions.append(Prediction(path, choices[best].label, float(share)))
    return Classification(predictions, failed + items.failed)
