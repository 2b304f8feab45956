"""A word list that puts a rough English reading in front of a text, for a tower that knows English best."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

PIVOT = "en"

UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"  # Thai to Khmer, kana, Han
_RUNS = re.compile(rf"([{UNSPACED}]+)|([^\s'\-{UNSPACED}]+)")
_MIN_KNOWN = 0.5  # the share of a text's letters that a language has to know, to be taken for its language


def units_of(text: str) -> list[str]:
    """A cleaned text's words; in a script without spaces, each pair of neighbouring characters."""
    units = []
    for unspaced, word in _RUNS.findall(text):
        units += [word] if word else [unspaced[start : start + 2] for start in range(max(1, len(unspaced) - 1))]
    return units


def is_syllabic(word: str) -> bool:
    return word[0] >= "\u3040"


def stems_of(word: str) -> Iterator[str]:
    """Ever shorter beginnings, each marked with a hyphen. They stand for the forms that were never seen."""
    shortest = max(2 if is_syllabic(word) else 4, len(word) - 3)
    return (word[:length] + "-" for length in range(len(word), shortest - 1, -1))


def _familiarity(unit: str, words: dict[str, str]) -> float:
    return 1 if unit in words else 0.5 * any(stem in words for stem in stems_of(unit))


@dataclass(frozen=True)
class Lexicon:
    """For each language, the gloss of each word and stem. Empty for a word that is known but has no sure gloss."""

    languages: dict[str, dict[str, str]]
    # (W, W + 1): an affine change to the text tower's pooled state, for a text in one of the taught languages.
    correction: np.ndarray | None = None

    def tensors(self) -> dict[str, np.ndarray]:
        table = {"json": np.frombuffer(json.dumps(self.languages, ensure_ascii=False).encode(), np.uint8)}
        return table if self.correction is None else table | {"correction": self.correction}

    def language(self, text: str) -> str | None:
        """Of a cleaned text, if that is a taught one. Other languages borrow English words, so English is favoured."""
        units, english = units_of(text), self.languages.get(PIVOT, {})

        def letters(lang: str, among: list[str]) -> float:
            return sum(len(unit) * _familiarity(unit, self.languages[lang]) for unit in among)

        lang = max((lang for lang in self.languages if lang != PIVOT), key=lambda lang: letters(lang, units))
        is_foreign = 2 * letters(lang, [u for u in units if u not in english]) > sum(
            len(u) for u in units if u in english
        )
        return lang if is_foreign and letters(lang, units) >= _MIN_KNOWN * sum(map(len, units)) else None

    def corrected(self, states: np.ndarray, texts: Sequence[str]) -> np.ndarray:
        """The pooled states (B, W) of these cleaned texts."""
        if self.correction is None:
            return states
        changes = np.einsum("bw,vw->bv", states, self.correction[:, :-1]) + self.correction[:, -1]
        return states + changes * np.array([self.language(text) is not None for text in texts])[:, None]

    def glossed(self, text: str) -> str:
        return f"{self.gloss(text)} {text}".lstrip()

    def gloss(self, text: str) -> str:
        """Of a cleaned text. Empty for one in English, or in a language that was not taught."""
        if (lang := self.language(text)) is None:
            return ""
        words, glosses = self.languages[lang], [""]
        for unit in units_of(text):
            gloss = words.get(unit) or next(filter(None, map(words.get, stems_of(unit))), "")
            if gloss and gloss != glosses[-1]:
                glosses.append(gloss)
        return " ".join(glosses[1:])
