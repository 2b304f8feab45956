"""Multiple-choice and fill-in-the-blank items, made from any captions."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from crossview.data.rows import Row
from crossview.errors import UsageError

BLANK, BLANK_MARK = "_____", re.compile("_{3,}")
CHOICES = 5

_WORD = re.compile(r"[^\s.,;:!?\"()。，、]+")


class Distractors:
    """Captions of other videos, in the same language."""

    def __init__(self, rows: Sequence[Row]) -> None:
        texts: dict[str, dict[str, None]] = defaultdict(dict)
        self._own: dict[str, set[str]] = defaultdict(set)
        for row in rows:
            texts[row.lang][row.text or ""] = None
            self._own[row.cluster].add(row.text or "")
        self._pools = {lang: list(own) for lang, own in texts.items()}

    def with_choices(self, row: Row, random: np.random.Generator) -> Row:
        """A row that has its choices stays as it is. Its label is the number of the right one, from 0."""
        if row.choices:
            return row
        pool, own = self._pools[row.lang], self._own[row.cluster]
        drawn = random.choice(len(pool), min(len(pool), len(own) + CHOICES - 1), replace=False)
        choices = [pool[number] for number in drawn if pool[number] not in own][: CHOICES - 1]
        if len(choices) < CHOICES - 1:
            raise UsageError(
                f"{row.source}: there are too few other captions in its language to make choices from."
            )
        choices.insert(right := int(random.integers(CHOICES)), row.text or "")
        return replace(row, choices=tuple(choices), label=str(right))


def can_be_blanked(row: Row) -> bool:
    """A sentence without spaces has no words to choose from."""
    return bool(BLANK_MARK.search(row.text or "")) or len(_WORD.findall(row.text or "")) > 1


def with_blank(row: Row, random: np.random.Generator) -> Row:
    """One word becomes the blank and the label. Short English-like words, which are mostly grammar, are spared."""
    text = row.text or ""
    if marks := BLANK_MARK.findall(text):
        if len(marks) > 1 or not row.label:
            raise UsageError(
                f"{row.source}: a sentence needs one blank, and its missing word as the label."
            )
        return row
    words = list(_WORD.finditer(text))
    words = [word for word in words if len(word[0]) > 3 or not word[0].isascii()] or words
    hidden = words[random.integers(len(words))]
    return replace(row, text=text[: hidden.start()] + BLANK + text[hidden.end() :], label=hidden[0])


def questions_from(task: str, rows: Sequence[Row], seed: int = 0) -> list[Row]:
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
