"""Learning a lexicon from sentences and their English translations, with no model at all."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from crossview.data.parallel import SentencePair
from crossview.evaluation.report import Section, paragraph, table
from crossview.models.lexicon import PIVOT, Lexicon, is_syllabic, stems_of, units_of
from crossview.models.text import clean_text
from crossview.progress import Bar

MAX_PAIRS, _MAX_UNITS = (
    100_000,
    40,
)  # for a language, and in a sentence; the work grows with the square of the latter
_ROUNDS = 6
_MIN_LINK = 0.15  # the product of the two directions' probabilities
_MIN_SHARE = 0.35  # of a word's occurrences, that have to agree on its gloss

Sentences = Sequence[Sequence[str]]


MIN_PRECISION = (
    0.45  # of the gloss words of held-out sentences, the share that their translations have to hold
)


@dataclass(frozen=True)
class LearnedLexicon:
    lexicon: Lexicon
    taught: list[str]  # just now
    section: Section


def learn_lexicon(
    old: Lexicon | None, pairs: Sequence[SentencePair], held_out: Sequence[SentencePair]
) -> LearnedLexicon | None:
    """The old one with these languages, glossed if that holds up on held-out pairs. None with no English side."""
    pairs = [pair for pair in pairs if pair.translation_lang == PIVOT != pair.lang]
    tables, lines = (
        {PIVOT: {word: "" for pair in pairs for word in units_of(clean_text(pair.translation))}},
        [],
    )
    for lang in Bar(sorted({pair.lang for pair in pairs}), "Aligning words", unit="language"):
        glosses = learn_glosses(
            [(pair.text, pair.translation) for pair in pairs if pair.lang == lang]
        )
        trial = Lexicon({lang: glosses})
        found = [
            word in units_of(clean_text(pair.translation))
            for pair in held_out
            if pair.lang == lang
            for word in trial.gloss(clean_text(pair.text)).split()
        ]
        precision = float(np.mean(found)) if found else None
        is_used = (precision or 0) >= MIN_PRECISION or not any(
            pair.lang == lang for pair in held_out
        )
        # Without its glosses, a language's words still tell that a text is in it.
        tables[lang] = glosses if is_used else dict.fromkeys(glosses, "")
        count = sum(bool(gloss) and not word.endswith("-") for word, gloss in glosses.items())
        lines.append(
            (lang, count, "" if precision is None else 100 * precision, "yes" if is_used else "no")
        )
    if len(tables) == 1:
        return None
    earlier = old.languages if old else {}
    merged = earlier | {
        lang: earlier.get(lang, {})
        | {word: gloss or earlier.get(lang, {}).get(word, "") for word, gloss in own.items()}
        for lang, own in tables.items()
    }
    html = paragraph(
        "A query in one of these languages is read with a word-for-word English gloss in front of it."
    )
    html += table(["language", "words glossed", "right on held-out sentences (%)", "used"], lines)
    return LearnedLexicon(
        Lexicon(merged, old.corrections if old else {}),
        sorted(tables.keys() - {PIVOT}),
        Section("Lexicon", html),
    )


def learn_glosses(pairs: Sequence[tuple[str, str]]) -> dict[str, str]:
    """From (sentence, English) pairs, one language's table for a `Lexicon`."""
    own, english = (
        [units_of(clean_text(text))[:_MAX_UNITS] for text in side]
        for side in zip(*pairs[:MAX_PAIRS])
    )
    # Cut short, the forms of a word pool their evidence.
    roots = [[word[: 2 if is_syllabic(word) else 5] for word in sentence] for sentence in own]
    readings: dict[str, Counter[str]] = defaultdict(Counter)
    for words, translation, forth, back in zip(
        own, english, _origins(roots, english), _origins(english, roots)
    ):
        for word, links in zip(words, forth * back.T):
            gloss = " ".join(
                dict.fromkeys(translation[place] for place in np.flatnonzero(links > _MIN_LINK))
            )
            for key in (word, *stems_of(word)):
                readings[key][gloss] += 1

    table = {}
    for key, counts in readings.items():
        gloss = max(counts, key=lambda gloss: (bool(gloss), counts[gloss]))
        is_sure = counts[gloss] >= _MIN_SHARE * counts.total()
        if (is_sure and gloss) or not key.endswith("-"):
            table[key] = gloss if is_sure else ""
    return table


def _origins(sources: Sentences, targets: Sentences) -> Iterator[np.ndarray]:
    """For each pair, the chance that each target word came from each source word: (sources, targets).

    This is IBM Model 1 (Brown and others, 1993), fitted by expectation maximisation.
    """
    numbers: dict[str, int] = {"": 0}  # the empty word, which explains those with no counterpart
    cells, columns, first_column = [], [], 0
    for source, target in zip(sources, targets):
        rows, across = (
            [numbers.setdefault(w, len(numbers)) for w in side] for side in (["", *source], target)
        )
        cells.append((np.array(rows)[:, None] << 32 | np.array(across, int)).ravel())
        columns.append(
            np.tile(np.arange(first_column, first_column := first_column + len(target)), len(rows))
        )
    word_pairs, pair_of_cell = np.unique(np.concatenate(cells), return_inverse=True)
    column_of_cell, source_of_pair, chances = (
        np.concatenate(columns),
        word_pairs >> 32,
        np.ones(len(word_pairs)),
    )
    for _ in range(_ROUNDS):
        shares = chances[pair_of_cell]
        shares /= np.bincount(column_of_cell, shares)[column_of_cell]
        counts = np.bincount(pair_of_cell, shares)
        # The added half keeps a word that was seen once from claiming its whole sentence.
        chances = counts / (np.bincount(source_of_pair, counts)[source_of_pair] + 0.5)
    for source, target, own in zip(
        sources, targets, np.split(shares, np.cumsum([len(each) for each in cells]))
    ):
        yield own.reshape(len(source) + 1, len(target))[1:]
