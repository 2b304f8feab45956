"""Retrieval and zero-shot accuracy from vectors, scored as search scores them."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from crossview.data.labels import Label
from crossview.data.parallel import SentencePair
from crossview.data.rows import Row
from crossview.evaluation.classify import EncodeText, label_vectors
from crossview.evaluation.metrics import Recall, filtered_ranks, ranks, recall
from crossview.index.search.ranking import score_matrix
from crossview.index.snapshot.gallery import Gallery, Item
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
class SharedQueries:
    """What is known of each row, where several rows may ask the same query. Each array is (rows,).

    Rows with one query have one rank, that of the first right answer. A filtered rank tells them
    apart: it is the place of the row's own answer among the wrong ones.
    """

    queries: np.ndarray  # the same number for the same query
    filtered_ranks: np.ndarray
    filtered_candidates: np.ndarray  # the wrong answers and the row's own

    @classmethod
    def of(
        cls, scores: np.ndarray, is_right: np.ndarray, queries: np.ndarray, answers: np.ndarray
    ) -> "SharedQueries":
        """Take two tables of (queries, answers), and the numbers of each row's query and answer."""
        places = filtered_ranks(scores[queries], is_right[queries], answers)
        wrong_answers = (~is_right).sum(axis=1)  # (queries,)
        return cls(queries, places, wrong_answers[queries] + 1)


@dataclass(frozen=True)
class Measured:
    """One language's rows, and for each its item's number and the rank of the first right answer."""

    lang: str
    count: int
    candidates: int
    rows: Sequence[Question] = field(repr=False, compare=False)
    items: np.ndarray = field(repr=False, compare=False)
    ranks: np.ndarray = field(repr=False, compare=False)
    shared: SharedQueries | None = field(default=None, repr=False, compare=False, kw_only=True)

    @property
    def by_row(self) -> SharedQueries:
        """Each row's own result, also where no query is shared."""
        if self.shared:
            return self.shared
        return SharedQueries(
            np.arange(self.count), self.ranks, np.full(self.count, self.candidates)
        )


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
        found, baseline = (
            recall(measured.ranks),
            None if baseline_ranks is None else recall(baseline_ranks).r1,
        )
        return cls(**vars(measured), accuracy=found.r1, top5=found.r5, baseline=baseline)


def first_stage(contents: Mapping[Path, str], item_of: ItemOf, encode_text: EncodeText) -> Scorer:
    def score(texts: list[str], rows: Sequence[Row]) -> Scores:
        scores = score_matrix(_gallery_of(rows, contents, item_of), encode_text(texts))
        return Scores(scores, scores)

    return score


def measure_retrieval(
    rows: Sequence[Row], contents: Mapping[Path, str], score: Scorer
) -> dict[str, Retrieval]:
    """Every language searches all of the media, also the files that have no caption in it.

    A caption is right for every item that some row gives it to. That holds across languages too,
    because a search is given only the cleaned words. Pass no rows that are marked as wrong.
    """
    gallery, item_of_row = _items_of(rows, contents)
    captions = [clean_text(row.text or "") for row in rows]
    items_by_caption = _answers_by_query(captions, item_of_row)
    results = {}
    for lang in dict.fromkeys(row.lang for row in rows):
        numbers = [number for number, row in enumerate(rows) if row.lang == lang]
        own_rows = [rows[number] for number in numbers]
        items = item_of_row[numbers]
        texts, text_of_row = _distinct([captions[number] for number in numbers])
        scores = score(texts, gallery)
        describes = _right_answers(texts, items_by_caption, len(gallery))  # (texts, items)

        to_media = ranks(scores.to_media, describes)[text_of_row]
        to_text = ranks(scores.to_text.T, describes.T)[np.unique(items)]
        recalls: dict[str, Any] = vars(recall(to_media)) | {"to_text": recall(to_text)}
        for stage in ("first_stage", "reranker_alone"):
            stage_scores = getattr(scores, stage)
            if stage_scores is not None:
                recalls[stage] = recall(ranks(stage_scores, describes)[text_of_row])
        shared = SharedQueries.of(scores.to_media, describes, text_of_row, items)
        results[lang] = Retrieval(
            lang, len(own_rows), len(gallery), own_rows, items, to_media, shared=shared, **recalls
        )
    return results


def measure_translations(
    pairs: Sequence[SentencePair], encode_text: EncodeText, translations: Mapping[str, np.ndarray]
) -> dict[str, Measured]:
    """By language, find where a sentence ranks a translation of its own among those given.

    The translations come with their vectors. Those that are equal after cleaning count as one.
    """
    vector_of = {clean_text(text): vector for text, vector in translations.items()}
    vectors = np.stack(list(vector_of.values()))  # (translations, D)
    number_of = {text: number for number, text in enumerate(vector_of)}
    results = {}
    for lang in dict.fromkeys(pair.lang for pair in pairs):
        own_pairs = [pair for pair in pairs if pair.lang == lang]
        answers = np.array([number_of[clean_text(pair.translation)] for pair in own_pairs])
        sentences = [clean_text(pair.text) for pair in own_pairs]
        texts, text_of_pair = _distinct(sentences)
        translates = _right_answers(texts, _answers_by_query(sentences, answers), len(vectors))

        # The encoder gets a sentence as it was written, since it may hold its features by that.
        as_written = dict(zip(sentences, (pair.text for pair in own_pairs)))
        scores = (
            encode_text([as_written[text] for text in texts]) @ vectors.T
        )  # (texts, translations)
        places = ranks(scores, translates)[text_of_pair]
        shared = SharedQueries.of(scores, translates, text_of_pair, answers)
        results[lang] = Measured(
            lang, len(own_pairs), len(vectors), own_pairs, answers, places, shared=shared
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
    distinct, targets = _items_of(rows, contents)
    gallery = _gallery_of(distinct, contents, item_of)
    named = dict.fromkeys(lang for choice in choices for lang in choice.names)
    results = {}
    for lang in named or dict.fromkeys(row.lang for row in rows):
        is_own = [bool(named) or row.lang == lang for row in rows]
        own, items = [row for row, keep in zip(rows, is_own) if keep], targets[is_own]
        foreign = {row.label for row in rows} - {row.label for row in own}
        offered = {
            choice.label: choice.prompts(lang) for choice in choices if choice.label not in foreign
        }
        scores = score_matrix(
            gallery, label_vectors(encode_text, list(offered.values()))
        ).T  # (items, labels)
        has_label = np.zeros(
            scores.shape, bool
        )  # a file with several labels is right with any of them
        columns = {label: column for column, label in enumerate(offered)}
        has_label[items, [columns[row.label or ""] for row in own]] = True
        places = ranks(scores, has_label)[items]
        results[lang] = Accuracy.of(Measured(lang, len(own), len(offered), own, items, places))
    return results


def _distinct(texts: Sequence[str]) -> tuple[list[str], np.ndarray]:
    """Return the distinct texts, and the number of each given text among them."""
    distinct = sorted(set(texts))
    number_of = {text: number for number, text in enumerate(distinct)}
    return distinct, np.array([number_of[text] for text in texts])


def _answers_by_query(queries: Sequence[str], answers: np.ndarray) -> dict[str, list[int]]:
    found = defaultdict(list)
    for query, answer in zip(queries, answers.tolist()):
        found[query].append(answer)
    return found


def _right_answers(
    queries: Sequence[str], answers_by_query: Mapping[str, list[int]], answer_count: int
) -> np.ndarray:
    """Tabulate whether each answer is right for each query: (queries, answers)."""
    is_right = np.zeros((len(queries), answer_count), bool)
    for number, query in enumerate(queries):
        is_right[number, answers_by_query[query]] = True
    return is_right


def _items_of(rows: Sequence[Row], contents: Mapping[Path, str]) -> tuple[list[Row], np.ndarray]:
    """A row for each distinct file or span, and each row's number among those."""
    keys = [(contents[row.media], row.start, row.end) for row in rows]
    distinct = dict(zip(keys, rows))
    numbers = {key: number for number, key in enumerate(distinct)}
    return list(distinct.values()), np.array([numbers[key] for key in keys])


def _gallery_of(rows: Sequence[Row], contents: Mapping[Path, str], item_of: ItemOf) -> Gallery:
    return Gallery.of([item_of(contents[row.media]).during(row.start, row.end) for row in rows])
