"""Retrieval and zero-shot accuracy from vectors, scored as search scores them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from crossview.data.labels import Label
from crossview.data.rows import Row
from crossview.evaluation.classify import EncodeText, label_vectors
from crossview.evaluation.metrics import Recall, ranks, recall
from crossview.index.ranking import Gallery, Item, score_matrix
from crossview.models.text import clean_text

ItemOf = Callable[[str], Item]  # by content


@dataclass(frozen=True)
class Measured:
    """One language's rows, and for each its item's number and the rank of the right answer."""

    lang: str
    count: int
    candidates: int
    rows: list[Row] = field(repr=False, compare=False)
    items: np.ndarray = field(repr=False, compare=False)
    ranks: np.ndarray = field(repr=False, compare=False)


@dataclass(frozen=True)
class Retrieval(Recall, Measured):
    """From text to media, and in `to_text` the other way."""

    to_text: Recall


@dataclass(frozen=True)
class Accuracy(Measured):
    accuracy: float
    top5: float


def measure_retrieval(
    rows: Sequence[Row], contents: Mapping[Path, str], item_of: ItemOf, encode_text: EncodeText
) -> dict[str, Retrieval]:
    """Every language searches all of the media, also the files that have no caption in it."""
    if not rows:
        return {}
    gallery, targets = _gallery_of(rows, contents, item_of)
    results = {}
    for lang in dict.fromkeys(row.lang for row in rows):
        own = [row for row in rows if row.lang == lang]
        items = targets[[row.lang == lang for row in rows]]
        texts, text_of_row = np.unique([clean_text(row.text or "") for row in own], return_inverse=True)
        scores = score_matrix(gallery, encode_text(texts.tolist()))  # (texts, items)
        to_media = ranks(scores[text_of_row], items[:, None] == np.arange(scores.shape[1]))
        describes = np.zeros(scores.shape, bool)
        describes[text_of_row, items] = True
        to_text = ranks(scores.T, describes.T)[describes.any(axis=0)]
        results[lang] = Retrieval(
            lang, len(own), scores.shape[1], own, items, to_media, **vars(recall(to_media)), to_text=recall(to_text)
        )
    return results


def measure_classification(
    rows: Sequence[Row],
    contents: Mapping[Path, str],
    item_of: ItemOf,
    encode_text: EncodeText,
    choices: Sequence[Label],
) -> dict[str, Accuracy]:
    """Once for each language that the labels have names in; without names, as the rows word them."""
    if not rows:
        return {}
    gallery, targets = _gallery_of(rows, contents, item_of)
    named = dict.fromkeys(lang for choice in choices for lang in choice.names)
    results = {}
    for lang in named or dict.fromkeys(row.lang for row in rows):
        is_own = [bool(named) or row.lang == lang for row in rows]
        own, items = [row for row, keep in zip(rows, is_own) if keep], targets[is_own]
        foreign = {row.label for row in rows} - {row.label for row in own}
        offered = {choice.label: choice.prompts(lang) for choice in choices if choice.label not in foreign}
        scores = score_matrix(gallery, label_vectors(encode_text, list(offered.values()))).T  # (items, labels)
        has_label = np.zeros(scores.shape, bool)  # a file with several labels is right with any of them
        columns = {label: column for column, label in enumerate(offered)}
        has_label[items, [columns[row.label or ""] for row in own]] = True
        places = ranks(scores, has_label)[items]
        results[lang] = Accuracy(lang, len(own), len(offered), own, items, places, recall(places).r1, recall(places).r5)
    return results


def _gallery_of(rows: Sequence[Row], contents: Mapping[Path, str], item_of: ItemOf) -> tuple[Gallery, np.ndarray]:
    """An item for each distinct file or span, and each row's item."""
    keys = [(contents[row.media], row.start, row.end) for row in rows]
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    gallery = Gallery.of([item_of(content).during(start, end) for content, start, end in numbers])
    return gallery, np.array([numbers[key] for key in keys])
