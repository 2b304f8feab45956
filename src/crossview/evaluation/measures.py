"""Retrieval and zero-shot accuracy from vectors, scored as search scores them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from crossview.data.labels import Label
from crossview.data.parallel import SentencePair
from crossview.data.rows import Row
from crossview.evaluation.classify import EncodeText, label_vectors
from crossview.evaluation.metrics import Recall, ranks, recall
from crossview.index.ranking import Gallery, Item, score_matrix
from crossview.models.text import clean_text

ItemOf = Callable[[str], Item]  # by content
Question = Row | SentencePair


@dataclass(frozen=True)
class Scores:
    """Each is (texts, items)."""

    to_media: np.ndarray
    to_text: np.ndarray
    first_stage: np.ndarray | None = None  # these two only if a reranker took part
    reranker_alone: np.ndarray | None = None


Scorer = Callable[[list[str], Sequence[Row]], Scores]  # gets a row for each item


@dataclass(frozen=True)
class Measured:
    """One language's rows, and for each its item's number and the rank of the right answer."""

    lang: str
    count: int
    candidates: int
    rows: Sequence[Question] = field(repr=False, compare=False)
    items: np.ndarray = field(repr=False, compare=False)
    ranks: np.ndarray = field(repr=False, compare=False)


@dataclass(frozen=True)
class Retrieval(Recall, Measured):
    """From text to media, and in `to_text` the other way.

    With a reranker: what the first stage gives without it, and what it gives in its own order of those it reads.
    """

    to_text: Recall
    first_stage: Recall | None = None
    reranker_alone: Recall | None = None


@dataclass(frozen=True)
class Accuracy(Measured):
    accuracy: float
    top5: float
    # In multiple choice, the first stage's accuracy; for blanks, the same network's with the video zeroed;
    # for a clip descriptor, that of the mean of the frames' vectors.
    baseline: float | None = None

    @classmethod
    def of(cls, measured: Measured, baseline_ranks: np.ndarray | None = None) -> "Accuracy":
        found, baseline = recall(measured.ranks), None if baseline_ranks is None else recall(baseline_ranks).r1
        return cls(**vars(measured), accuracy=found.r1, top5=found.r5, baseline=baseline)


def first_stage(contents: Mapping[Path, str], item_of: ItemOf, encode_text: EncodeText) -> Scorer:
    def score(texts: list[str], rows: Sequence[Row]) -> Scores:
        scores = score_matrix(_gallery_of(rows, contents, item_of), encode_text(texts))
        return Scores(scores, scores)

    return score


def measure_retrieval(rows: Sequence[Row], contents: Mapping[Path, str], score: Scorer) -> dict[str, Retrieval]:
    """Every language searches all of the media, also the files that have no caption in it."""
    (distinct, targets), results = _items_of(rows, contents), {}
    for lang in dict.fromkeys(row.lang for row in rows):
        own = [row for row in rows if row.lang == lang]
        items = targets[[row.lang == lang for row in rows]]
        texts, text_of_row = np.unique([clean_text(row.text or "") for row in own], return_inverse=True)
        scores, is_own = score(texts.tolist(), distinct), items[:, None] == np.arange(len(distinct))
        to_media = ranks(scores.to_media[text_of_row], is_own)
        describes = np.zeros(scores.to_media.shape, bool)
        describes[text_of_row, items] = True
        to_text = recall(ranks(scores.to_text.T, describes.T)[describes.any(axis=0)])
        stages: dict[str, Any] = {
            name: recall(ranks(matrix[text_of_row], is_own))
            for name in ("first_stage", "reranker_alone")
            if (matrix := getattr(scores, name)) is not None
        }
        recalls: dict[str, Any] = vars(recall(to_media)) | stages | {"to_text": to_text}
        results[lang] = Retrieval(lang, len(own), len(distinct), own, items, to_media, **recalls)
    return results


def measure_translations(
    pairs: Sequence[SentencePair], encode_text: EncodeText, translations: Mapping[str, np.ndarray]
) -> dict[str, Measured]:
    """By language, where a sentence finds its own translation among these, which are given with their vectors."""
    names, vectors, results = np.array(list(translations)), np.stack(list(translations.values())), {}
    for lang in dict.fromkeys(pair.lang for pair in pairs):
        own = [pair for pair in pairs if pair.lang == lang]
        is_own = np.array([pair.translation for pair in own])[:, None] == names
        places = ranks(encode_text([pair.text for pair in own]) @ vectors.T, is_own)
        results[lang] = Measured(lang, len(own), len(names), own, is_own.argmax(axis=1), places)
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
    distinct, targets = _items_of(rows, contents)
    gallery = _gallery_of(distinct, contents, item_of)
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
        results[lang] = Accuracy.of(Measured(lang, len(own), len(offered), own, items, places))
    return results


def _items_of(rows: Sequence[Row], contents: Mapping[Path, str]) -> tuple[list[Row], np.ndarray]:
    """A row for each distinct file or span, and each row's number among those."""
    keys = [(contents[row.media], row.start, row.end) for row in rows]
    distinct = dict(zip(keys, rows))
    numbers = {key: number for number, key in enumerate(distinct)}
    return list(distinct.values()), np.array([numbers[key] for key in keys])


def _gallery_of(rows: Sequence[Row], contents: Mapping[Path, str], item_of: ItemOf) -> Gallery:
    return Gallery.of([item_of(contents[row.media]).during(row.start, row.end) for row in rows])
