"""Learning a lexicon from sentences and their English translations. This is not in the paper.

A *gloss* is a word's rough English meaning. No network is needed to find it: the words of the
sentences are aligned with those of their translations by counting, and each word is given the
English that it was most often aligned with.

In a script without spaces, a "word" here is a pair of neighbouring characters.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crossview.data.parallel import SentencePair
from crossview.evaluation.report import Section, paragraph, table
from crossview.models.lexicon import PIVOT, Lexicon, is_syllabic, stems_of, units_of
from crossview.models.text import clean_text
from crossview.progress import Bar

# A language's glosses are used only if this share of their words, over its held-out sentences,
# occurs in the translations of those sentences.
MIN_PRECISION = 0.45
MAX_PAIRS = 100_000  # of one language
_MAX_WORDS = 40  # of a sentence; the work grows with the square of this
_ROOT_LETTERS = 5
_ROOT_SYLLABLES = 2
_MIN_LINK = 0.15  # for two words to be aligned: the product of both directions' probabilities
_MIN_AGREEMENT = 0.35  # the share of a word's occurrences that have to agree on its gloss

_EM_ROUNDS = 6
_EMPTY_WORD = ""  # stands in every source sentence, and explains the words with no counterpart
_SMOOTHING_COUNT = 0.5  # keeps a word that was seen once from claiming its whole sentence
_WORD_NUMBER_BITS = 32  # two words' numbers are packed into one integer

# One language's table: the gloss of each word and each stem, or "" if it has no sure one.
Glosses = dict[str, str]
Sentences = Sequence[Sequence[str]]


@dataclass(frozen=True)
class LearnedLexicon:
    """A lexicon to which languages have just been added."""

    lexicon: Lexicon
    taught: list[str]  # the codes of those languages
    section: Section  # for the report


def learn_lexicon(
    old: Lexicon | None, pairs: Sequence[SentencePair], held_out: Sequence[SentencePair]
) -> LearnedLexicon | None:
    """Return the old lexicon with the languages of these pairs, or None if none has English.

    A language's glosses are left out if they do not hold up on its held-out pairs.
    """
    pairs = [pair for pair in pairs if pair.translation_lang == PIVOT and pair.lang != PIVOT]
    languages = sorted({pair.lang for pair in pairs})

    tables = {PIVOT: _english_words(pairs)}
    report_rows = []
    for lang in Bar(languages, "Aligning words", unit="language"):
        texts = [(pair.text, pair.translation) for pair in pairs if pair.lang == lang]
        glosses = learn_glosses(texts)

        test_pairs = [pair for pair in held_out if pair.lang == lang]
        precision = _precision(Lexicon({lang: glosses}), test_pairs)
        is_precise = precision is not None and precision >= MIN_PRECISION
        is_used = is_precise or not test_pairs
        # Without its glosses, a language's words still tell that a text is in that language.
        tables[lang] = glosses if is_used else dict.fromkeys(glosses, "")
        report_rows.append(_report_row(lang, glosses, precision, is_used))

    if not languages:
        return None
    return LearnedLexicon(_with_tables(old, tables), languages, _report_section(report_rows))


def _words_of(text: str) -> list[str]:
    return units_of(clean_text(text))


def _is_stem(key: str) -> bool:
    return key.endswith("-")


def _english_words(pairs: Sequence[SentencePair]) -> Glosses:
    """Return the table of English, which has no glosses and only tells which words are English."""
    words: Glosses = {}
    for pair in pairs:
        words |= dict.fromkeys(_words_of(pair.translation), "")
    return words


def _precision(lexicon: Lexicon, pairs: Sequence[SentencePair]) -> float | None:
    """Return the share of the glosses' words that the translations hold, or None with no gloss."""
    is_right = []
    for pair in pairs:
        translation = _words_of(pair.translation)
        gloss = lexicon.gloss(clean_text(pair.text))
        is_right += [word in translation for word in gloss.split()]
    if not is_right:
        return None
    return float(np.mean(is_right))


def _with_tables(old: Lexicon | None, new_tables: dict[str, Glosses]) -> Lexicon:
    """Return the old lexicon with these tables. A word with no new gloss keeps its old one."""
    if old is None:
        return Lexicon(new_tables)
    tables = dict(old.languages)
    for lang, new_glosses in new_tables.items():
        glosses = dict(tables.get(lang, {}))
        for word, gloss in new_glosses.items():
            if gloss or word not in glosses:
                glosses[word] = gloss
        tables[lang] = glosses
    return Lexicon(tables, old.corrections)


def _report_row(
    lang: str, glosses: Glosses, precision: float | None, is_used: bool
) -> list[object]:
    glossed_words = [key for key, gloss in glosses.items() if gloss and not _is_stem(key)]
    percent_right = "" if precision is None else 100 * precision
    used = "yes" if is_used else "no"
    return [lang, len(glossed_words), percent_right, used]


def _report_section(rows: Sequence[Sequence[object]]) -> Section:
    html = paragraph(
        "A query in one of these languages is read with a word-for-word English gloss "
        "in front of it."
    )
    html += table(["language", "words glossed", "right on held-out sentences (%)", "used"], rows)
    return Section("Lexicon", html)


def learn_glosses(pairs: Sequence[tuple[str, str]]) -> Glosses:
    """Return one language's table for a `Lexicon`, from pairs of a sentence and its English."""
    pairs = pairs[:MAX_PAIRS]
    sentences = [_words_of(text)[:_MAX_WORDS] for text, _ in pairs]
    translations = [_words_of(english)[:_MAX_WORDS] for _, english in pairs]

    glosses = {}
    for key, votes in _count_votes(sentences, translations).items():
        gloss = _sure_gloss(votes)
        # A word with no gloss still tells which language a text is in. A stem with none is dropped.
        if gloss or not _is_stem(key):
            glosses[key] = gloss
    return glosses


def _count_votes(sentences: Sentences, translations: Sentences) -> dict[str, Counter[str]]:
    """Count, for each word and each of its stems, how often it was aligned with which English."""
    roots = [_roots_of(sentence) for sentence in sentences]
    forward_alignments = _align(roots, translations)
    backward_alignments = _align(translations, roots)

    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for sentence, translation, forward, backward in zip(
        sentences, translations, forward_alignments, backward_alignments
    ):
        is_linked = forward * backward.T > _MIN_LINK  # (sentence's words, translation's words)
        for word, links in zip(sentence, is_linked.tolist()):
            linked_words = [english for english, is_link in zip(translation, links) if is_link]
            gloss = " ".join(dict.fromkeys(linked_words))  # each word once
            for key in (word, *stems_of(word)):
                votes[key][gloss] += 1
    return votes


def _roots_of(sentence: Sequence[str]) -> list[str]:
    """Return each word's beginning, so that the forms of one word pool their evidence."""
    roots = []
    for word in sentence:
        length = _ROOT_SYLLABLES if is_syllabic(word) else _ROOT_LETTERS
        roots.append(word[:length])
    return roots


def _sure_gloss(votes: Counter[str]) -> str:
    """Return a word's most frequent gloss, or "" if too few of its occurrences agree on one."""
    candidates = [gloss for gloss in votes if gloss]
    if not candidates:
        return ""
    best = max(candidates, key=lambda gloss: votes[gloss])
    is_sure = votes[best] >= _MIN_AGREEMENT * votes.total()
    return best if is_sure else ""


class _Cells(NamedTuple):
    """The cells of every sentence pair's alignment table, laid end to end so that NumPy is fast.

    A table has a row for the empty word and for each source word, and a column for each target
    word. A *word pair* is a source word with a target word, in whichever sentences they meet.
    """

    pair_of_cell: np.ndarray  # (cells,), the number of each cell's word pair
    column_of_cell: np.ndarray  # (cells,), its column, counted over all the tables
    source_of_pair: np.ndarray  # (word pairs,), the number of each word pair's source word


def _align(sources: Sentences, targets: Sentences) -> list[np.ndarray]:
    """Return the probability that each target word came from each source word.

    The result has a table (source words, target words) for each pair of sentences. This is IBM
    Model 1 (Brown and others, 1993), fitted by expectation maximisation. Its parameters t(f | e)
    are the probabilities that the source word e is translated as the target word f.
    """
    pair_of_cell, column_of_cell, source_of_pair = _lay_out_cells(sources, targets)
    translation_probabilities = np.ones(len(source_of_pair))  # t(f | e), for each word pair
    for _ in range(_EM_ROUNDS):
        # Expectation: share each target word among the words of its source, in proportion to t.
        posteriors = translation_probabilities[pair_of_cell]  # (cells,)
        column_totals = np.bincount(column_of_cell, posteriors)
        posteriors /= column_totals[column_of_cell]

        # Maximisation: t(f | e) = count(e, f) / (count(e) + 0.5), with those shares as the counts.
        pair_counts = np.bincount(pair_of_cell, posteriors)  # (word pairs,)
        source_counts = np.bincount(source_of_pair, pair_counts)
        translation_probabilities = pair_counts / (source_counts[source_of_pair] + _SMOOTHING_COUNT)
    return _split_into_tables(posteriors, sources, targets)


def _lay_out_cells(sources: Sentences, targets: Sentences) -> _Cells:
    number_by_word = {_EMPTY_WORD: 0}

    def numbers_of(words: Sequence[str]) -> np.ndarray:
        numbers = [number_by_word.setdefault(word, len(number_by_word)) for word in words]
        return np.array(numbers, int)

    packed_pairs = []
    columns = []
    first_column = 0
    for source, target in zip(sources, targets):
        source_numbers = numbers_of([_EMPTY_WORD, *source])
        target_numbers = numbers_of(target)
        packed_table = (source_numbers[:, None] << _WORD_NUMBER_BITS) | target_numbers
        packed_pairs.append(packed_table.ravel())

        table_columns = np.arange(first_column, first_column + len(target))
        columns.append(np.tile(table_columns, len(source_numbers)))
        first_column += len(target)

    word_pairs, pair_of_cell = np.unique(np.concatenate(packed_pairs), return_inverse=True)
    source_of_pair = word_pairs >> _WORD_NUMBER_BITS
    return _Cells(pair_of_cell, np.concatenate(columns), source_of_pair)


def _split_into_tables(
    values: np.ndarray, sources: Sentences, targets: Sentences
) -> list[np.ndarray]:
    """Return a value for each cell as one table a sentence pair, without the empty word's row."""
    tables = []
    start = 0
    for source, target in zip(sources, targets):
        row_count = 1 + len(source)
        end = start + row_count * len(target)
        whole_table = values[start:end].reshape(row_count, len(target))
        tables.append(whole_table[1:])
        start = end
    return tables
