"""Measure retrieval and zero-shot accuracy from vectors, scored as a search scores them.

A *row* of a manifest asks a *query*, such as its caption, and names a right *answer*. An *item* is
a distinct photo, video or span of a video. A *content* is the id of a file's bytes, so that copies
of a file are one item. Shapes: N rows, Q distinct queries, C candidate answers, D width.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from crossview.data.labels import Label
from crossview.data.parallel import SentencePair
from crossview.data.rows import Row
from crossview.evaluation.classify import EncodeText, label_vectors
from crossview.evaluation.metrics import Recall, filtered_ranks, ranks, recall, recall_at
from crossview.index.search.ranking import score_matrix
from crossview.index.snapshot.gallery import Gallery, Item
from crossview.models.text import clean_text

ItemOf = Callable[[str], Item]  # gives the frames of a content
Question = Row | SentencePair


@dataclass(frozen=True)
class Scores:
    """How well each text matches each item. Every array is (texts, items)."""

    to_media: np.ndarray  # by which a text ranks the items
    to_text: np.ndarray  # by which an item ranks the texts
    # These two are given only if a reranker took part.
    first_stage: np.ndarray | None = None
    reranker_alone: np.ndarray | None = None


Scorer = Callable[[list[str], Sequence[Row]], Scores]  # takes the texts, and a row for each item


@dataclass(frozen=True)
class SharedQueries:
    """What is known of each row, where several rows may ask the same query.

    Rows with one query have one rank, that of the first right answer. A filtered rank tells them
    apart: it is the rank of the row's own answer among the wrong ones.
    """

    queries: np.ndarray  # (N,) the same number for the same query
    filtered_ranks: np.ndarray  # (N,)
    filtered_candidates: np.ndarray  # (N,) how many answers are wrong, plus the row's own

    @classmethod
    def of(
        cls, scores: np.ndarray, is_right: np.ndarray, queries: np.ndarray, answers: np.ndarray
    ) -> "SharedQueries":
        """Rank each row's own answer.

        `scores` and `is_right` are (Q, C). `queries` and `answers` are (N,), and say where in
        those tables each row lies.
        """
        row_ranks = filtered_ranks(scores[queries], is_right[queries], answers)
        wrong_answer_counts = (~is_right).sum(axis=1)  # (Q,)
        return cls(queries, row_ranks, wrong_answer_counts[queries] + 1)


@dataclass(frozen=True)
class Measured:
    """One language's rows, and where a model ranked their right answers."""

    lang: str
    count: int  # of rows
    candidates: int  # how many answers there were to choose among
    # What is left out of the repr is also left out of `eval --json`.
    rows: Sequence[Question] = field(repr=False, compare=False)
    items: np.ndarray = field(repr=False, compare=False)  # (N,) the number of each row's item
    ranks: np.ndarray = field(repr=False, compare=False)  # (N,) of the first right answer
    shared: SharedQueries | None = field(default=None, repr=False, compare=False, kw_only=True)

    @property
    def by_row(self) -> SharedQueries:
        """Each row's own result, also where no query is shared."""
        if self.shared is not None:
            return self.shared
        return SharedQueries(
            queries=np.arange(self.count),
            filtered_ranks=self.ranks,
            filtered_candidates=np.full(self.count, self.candidates),
        )


@dataclass(frozen=True)
class Retrieval(Recall, Measured):
    """One language's recall from text to media.

    Attributes:
        to_text: The recall the other way, from media to text.
        first_stage: If a reranker took part, the recall without it.
        reranker_alone: If one took part, the recall when it alone orders the candidates it reads.
    """

    to_text: Recall
    first_stage: Recall | None = None
    reranker_alone: Recall | None = None


@dataclass(frozen=True)
class Accuracy(Measured):
    """One language's top-1 and top-5 accuracy, in percent.

    Attributes:
        baseline: A simpler method's accuracy. In multiple choice it is the first stage's. For
            blanks it is the same network's, with the video zeroed. For a clip descriptor it is
            that of the mean of the frames' vectors.
    """

    accuracy: float
    top5: float
    baseline: float | None = None

    @classmethod
    def of(cls, measured: Measured, baseline_ranks: np.ndarray | None = None) -> "Accuracy":
        """Work out the accuracies from the ranks, and from a baseline's ranks (N,) if any."""
        baseline = None
        if baseline_ranks is not None:
            baseline = recall_at(1, baseline_ranks)
        return cls(
            **vars(measured),
            accuracy=recall_at(1, measured.ranks),
            top5=recall_at(5, measured.ranks),
            baseline=baseline,
        )


# Captions


def first_stage(
    contents: Mapping[Path, str],
    item_of: ItemOf,
    encode_text: EncodeText,
    distractors: np.ndarray | None = None,
) -> Scorer:
    """Return a scorer that compares the vectors of texts and items, with no reranker.

    `distractors` (n, D) are the vectors of more pictures, which are right for no text. Their scores
    follow those of the rows' items.
    """

    def score(texts: list[str], rows: Sequence[Row]) -> Scores:
        queries = encode_text(texts)
        scores = score_matrix(_gallery_of(rows, contents, item_of), queries)
        if distractors is not None:
            scores = np.concatenate([scores, queries @ distractors.T], axis=1)
        return Scores(to_media=scores, to_text=scores)

    return score


def measure_retrieval(
    rows: Sequence[Row], contents: Mapping[Path, str], score: Scorer
) -> dict[str, Retrieval]:
    """Return the recall of the rows' captions, by language. Pass no rows that are marked as wrong.

    Every language searches all of the media, also the files that have no caption in it.

    A caption is right for every item that some row gives it to. That holds across languages too,
    because a search is given only the cleaned words.
    """
    item_rows, item_of_row = distinct_items(rows, contents)
    captions = [clean_text(row.text or "") for row in rows]
    items_by_caption = group_answers(captions, item_of_row)

    results = {}
    for lang in dict.fromkeys(row.lang for row in rows):
        row_numbers = [number for number, row in enumerate(rows) if row.lang == lang]
        texts, text_of_row = _distinct_texts([captions[number] for number in row_numbers])
        scores = score(texts, item_rows)
        results[lang] = _retrieval_in_one_language(
            rows=[rows[number] for number in row_numbers],
            scores=scores,
            is_right=_right_answers(texts, items_by_caption, scores.to_media.shape[1]),
            text_of_row=text_of_row,
            item_of_row=item_of_row[row_numbers],
        )
    return results


def _retrieval_in_one_language(
    rows: Sequence[Row],
    scores: Scores,
    is_right: np.ndarray,  # (texts, items)
    text_of_row: np.ndarray,  # (N,)
    item_of_row: np.ndarray,  # (N,)
) -> Retrieval:
    def recall_of_stage(stage_scores: np.ndarray | None) -> Recall | None:
        if stage_scores is None:
            return None
        return recall(ranks(stage_scores, is_right)[text_of_row])

    # From text to media each row is one trial. The other way, each item with a caption is one.
    to_media_ranks = ranks(scores.to_media, is_right)[text_of_row]
    captioned_items = np.unique(item_of_row)
    to_text_ranks = ranks(scores.to_text.T, is_right.T)[captioned_items]
    return Retrieval(
        lang=rows[0].lang,
        count=len(rows),
        candidates=is_right.shape[1],
        rows=rows,
        items=item_of_row,
        ranks=to_media_ranks,
        shared=SharedQueries.of(scores.to_media, is_right, text_of_row, item_of_row),
        **vars(recall(to_media_ranks)),
        to_text=recall(to_text_ranks),
        first_stage=recall_of_stage(scores.first_stage),
        reranker_alone=recall_of_stage(scores.reranker_alone),
    )


# Translations


def measure_translations(
    pairs: Sequence[SentencePair], encode_text: EncodeText, translations: Mapping[str, np.ndarray]
) -> dict[str, Measured]:
    """Return, by language, where each sentence ranks a translation of its own among those given.

    The translations come with their vectors. Those that are equal after cleaning count as one.
    """
    vectors_by_translation = {clean_text(text): vector for text, vector in translations.items()}
    results = {}
    for lang in dict.fromkeys(pair.lang for pair in pairs):
        pairs_in_lang = [pair for pair in pairs if pair.lang == lang]
        results[lang] = _translations_of_one_language(
            pairs_in_lang, encode_text, vectors_by_translation
        )
    return results


def _translations_of_one_language(
    pairs: Sequence[SentencePair],
    encode_text: EncodeText,
    vectors_by_translation: Mapping[str, np.ndarray],
) -> Measured:
    answer_vectors = np.stack(list(vectors_by_translation.values()))  # (C, D)
    answer_numbers = {text: number for number, text in enumerate(vectors_by_translation)}
    answer_of_pair = np.array([answer_numbers[clean_text(pair.translation)] for pair in pairs])

    sentences = [clean_text(pair.text) for pair in pairs]
    queries, query_of_pair = _distinct_texts(sentences)
    answers_by_sentence = group_answers(sentences, answer_of_pair)
    is_right = _right_answers(queries, answers_by_sentence, len(answer_vectors))  # (Q, C)

    # The encoder gets a sentence as it was written, since it may hold its features by that.
    as_written = {sentence: pair.text for sentence, pair in zip(sentences, pairs)}
    query_vectors = encode_text([as_written[query] for query in queries])  # (Q, D)
    scores = query_vectors @ answer_vectors.T  # (Q, C)
    return Measured(
        lang=pairs[0].lang,
        count=len(pairs),
        candidates=len(answer_vectors),
        rows=pairs,
        items=answer_of_pair,
        ranks=ranks(scores, is_right)[query_of_pair],
        shared=SharedQueries.of(scores, is_right, query_of_pair, answer_of_pair),
    )


# Labels


def measure_classification(
    rows: Sequence[Row],
    contents: Mapping[Path, str],
    item_of: ItemOf,
    encode_text: EncodeText,
    choices: Sequence[Label],
) -> dict[str, Accuracy]:
    """Return the zero-shot accuracy of the rows' labels, by language.

    If the labels have names in some languages, all rows are measured once in each of those.
    Otherwise the rows of each language are measured apart, with the labels as they word them.
    """
    if not rows:
        return {}
    item_rows, item_of_row = distinct_items(rows, contents)
    gallery = _gallery_of(item_rows, contents, item_of)

    results = {}
    for lang, row_numbers in _labelled_rows_by_language(rows, choices).items():
        rows_in_lang = [rows[number] for number in row_numbers]
        items = item_of_row[row_numbers]
        # A label that only the rows of other languages use is a word of those, and is not offered.
        foreign_labels = {row.label for row in rows} - {row.label for row in rows_in_lang}
        offered = [choice for choice in choices if choice.label not in foreign_labels]

        prompts = [choice.prompts(lang) for choice in offered]
        scores = score_matrix(gallery, label_vectors(encode_text, prompts)).T  # (items, labels)
        label_ranks = _ranks_of_labels(scores, rows_in_lang, items, offered)
        measured = Measured(lang, len(rows_in_lang), len(offered), rows_in_lang, items, label_ranks)
        results[lang] = Accuracy.of(measured)
    return results


def _labelled_rows_by_language(
    rows: Sequence[Row], choices: Sequence[Label]
) -> dict[str, list[int]]:
    """Return the numbers of the rows that are measured in each language."""
    named_langs: list[str] = []
    for choice in choices:
        named_langs += choice.names
    if named_langs:
        return {lang: list(range(len(rows))) for lang in named_langs}

    row_numbers = defaultdict(list)
    for number, row in enumerate(rows):
        row_numbers[row.lang].append(number)
    return row_numbers


def _ranks_of_labels(
    scores: np.ndarray,  # (items, labels)
    rows: Sequence[Row],
    item_of_row: np.ndarray,  # (N,)
    offered: Sequence[Label],
) -> np.ndarray:
    """Return the rank (N,) of each row's label. An item with several is right with any of them."""
    column_by_label = {choice.label: column for column, choice in enumerate(offered)}
    column_of_row = [column_by_label[row.label or ""] for row in rows]
    has_label = np.zeros(scores.shape, bool)
    has_label[item_of_row, column_of_row] = True
    return ranks(scores, has_label)[item_of_row]


# From rows to numbered queries and answers


def _distinct_texts(texts: Sequence[str]) -> tuple[list[str], np.ndarray]:
    """Return the distinct texts in sorted order, and the number of each given text among them."""
    distinct = sorted(set(texts))
    number_by_text = {text: number for number, text in enumerate(distinct)}
    return distinct, np.array([number_by_text[text] for text in texts])


def distinct_items(
    rows: Sequence[Row], contents: Mapping[Path, str]
) -> tuple[list[Row], np.ndarray]:
    """Return one row for each distinct file or span, and the number of each row's item (N,)."""
    keys = [(contents[row.media], row.start, row.end) for row in rows]
    row_by_key = dict(zip(keys, rows))
    number_by_key = {key: number for number, key in enumerate(row_by_key)}
    return list(row_by_key.values()), np.array([number_by_key[key] for key in keys])


def group_answers(queries: Sequence[str], answers: np.ndarray) -> dict[str, list[int]]:
    """Return the numbers of each query's right answers, given each row's query and answer."""
    answers_by_query = defaultdict(list)
    for query, answer in zip(queries, answers.tolist()):
        answers_by_query[query].append(answer)
    return answers_by_query


def _right_answers(
    queries: Sequence[str], answers_by_query: Mapping[str, list[int]], answer_count: int
) -> np.ndarray:
    """Return whether each answer is right for each query: (Q, C)."""
    is_right = np.zeros((len(queries), answer_count), bool)
    for number, query in enumerate(queries):
        is_right[number, answers_by_query[query]] = True
    return is_right


def _gallery_of(rows: Sequence[Row], contents: Mapping[Path, str], item_of: ItemOf) -> Gallery:
    """Return a gallery that has an item for each row: its photo, or the frames of its span."""
    items = []
    for row in rows:
        whole_file = item_of(contents[row.media])
        items.append(whole_file.during(row.start, row.end))
    return Gallery.of(items)
