"""Making multiple-choice and fill-in-the-blank questions from any captions."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from crossview.data.rows import Row
from crossview.errors import UsageError

BLANK = "_____"
BLANK_MARK = re.compile("_{3,}")  # what is taken for a blank in a user's sentence
CHOICES = 5

_WRONG_CHOICES = CHOICES - 1
_SHORT_WORD_LETTERS = 3
_WORD = re.compile(r"[^\s.,;:!?\"()。，、]+")


class Distractors:
    """A source of wrong choices for a caption: the captions of other videos, in its language."""

    def __init__(self, rows: Sequence[Row]) -> None:
        captions_by_language = defaultdict(list)
        self._captions_by_cluster: dict[str, set[str]] = defaultdict(set)
        for row in rows:
            caption = row.text or ""
            captions_by_language[row.lang].append(caption)
            self._captions_by_cluster[row.cluster].add(caption)

        self._distinct_captions: dict[str, list[str]] = {}
        for lang, captions in captions_by_language.items():
            self._distinct_captions[lang] = list(dict.fromkeys(captions))

    def with_choices(self, row: Row, random: np.random.Generator) -> Row:
        """Return the row with choices, and the number of the right one, from 0, as its label.

        A row that has its choices already stays as it is.
        """
        if row.choices:
            return row
        choices = self._draw_wrong_choices(row, random)
        right_position = int(random.integers(CHOICES))
        choices.insert(right_position, row.text or "")
        return replace(row, choices=tuple(choices), label=str(right_position))

    def _draw_wrong_choices(self, row: Row, random: np.random.Generator) -> list[str]:
        captions = self._distinct_captions[row.lang]
        right_captions = self._captions_by_cluster[row.cluster]
        # Draw so many that enough are left even if all the right captions are among them.
        count = min(len(captions), len(right_captions) + _WRONG_CHOICES)
        numbers = random.choice(len(captions), count, replace=False)
        drawn = [captions[number] for number in numbers]
        wrong = [caption for caption in drawn if caption not in right_captions]
        if len(wrong) < _WRONG_CHOICES:
            raise UsageError(
                f"{row.source}: there are too few other captions in its language "
                "to make choices from."
            )
        return wrong[:_WRONG_CHOICES]


def can_be_blanked(row: Row) -> bool:
    """Tell whether the text has a blank, or several words to hide one of. Words need spaces."""
    text = row.text or ""
    if BLANK_MARK.search(text):
        return True
    return len(_WORD.findall(text)) > 1


def with_blank(row: Row, random: np.random.Generator) -> Row:
    """Return the row with a blank in place of one word, and that word as its label.

    A row that has its blank already stays as it is.
    """
    text = row.text or ""
    blanks = BLANK_MARK.findall(text)
    if blanks:
        if len(blanks) > 1 or not row.label:
            raise UsageError(
                f"{row.source}: a sentence needs one blank, and its missing word as the label."
            )
        return row

    words = list(_WORD.finditer(text))
    content_words = [word for word in words if not _is_likely_grammar(word.group())]
    candidates = content_words or words
    hidden = candidates[random.integers(len(candidates))]
    blanked_text = text[: hidden.start()] + BLANK + text[hidden.end() :]
    return replace(row, text=blanked_text, label=hidden.group())


def _is_likely_grammar(word: str) -> bool:
    """Tell whether a word is short and English-like, as "a", "the" and "on" are."""
    return len(word) <= _SHORT_WORD_LETTERS and word.isascii()


def questions_from(task: str, rows: Sequence[Row], seed: int = 0) -> list[Row]:
    """Return the rows as questions of the task, which is multiple-choice or fill-in-the-blank.

    Rows in which no word can be hidden are left out of the latter.
    """
    random = np.random.default_rng(seed)
    if task == "multiple-choice":
        distractors = Distractors(rows)
        return [distractors.with_choices(row, random) for row in rows]
    blanked = [with_blank(row, random) for row in rows if can_be_blanked(row)]
    if not blanked:
        raise UsageError(
            f"{rows[0].source}: no caption has two words with a space between, to hide one of."
        )
    return blanked
