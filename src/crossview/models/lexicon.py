"""A word list that puts a rough English reading in front of a text, for a tower that knows English best."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

PIVOT = "en"

UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"  # Thai to Khmer, kana, Han
)
_RUNS = re.compile(rf"([{UNSPACED}]+)|([^\s'\-{UNSPACED}]+)")
_MIN_KNOWN = (
    0.5  # the share of a text's letters that a language has to know, to be taken for its language
)


def units_of(text: str) -> list[str]:
    """A cleaned text's words; in a script without spaces, each pair of neighbouring characters."""
    units = []
    for unspaced, word in _RUNS.findall(text):
        units += (
            [word]
            if word
            else [unspaced[start : start + 2] for start in range(max(1, len(unspaced) - 1))]
        )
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
    # For some languages, an affine change (W, W + 1) to the text tower's pooled state.
    corrections: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def read(cls, tensors: Mapping[str, np.ndarray]) -> "Lexicon":
        languages, corrections = defaultdict(dict[str, str]), {}  # type: ignore[var-annotated]
        for key, tensor in sorted(tensors.items()):
            kind, _, lang = key.partition("/")
            if kind == "correction":
                corrections[lang] = tensor
            else:
                languages[PIVOT if kind == "english" else lang] |= json.loads(tensor.tobytes())
        return cls(dict(languages), corrections)

    def tensors(self) -> dict[str, np.ndarray]:
        """Each is named for its language, so that two lexicons are joined by joining their tensors."""
        taught = [lang for lang in self.languages if lang != PIVOT]
        tables = {f"words/{lang}": self.languages[lang] for lang in taught}
        tables |= {f"english/{lang}": self.languages[PIVOT] for lang in taught}
        saved = {
            key: np.frombuffer(json.dumps(t, ensure_ascii=False).encode(), np.uint8)
            for key, t in tables.items()
        }
        return saved | {f"correction/{lang}": matrix for lang, matrix in self.corrections.items()}

    def language(self, text: str) -> str | None:
        """Of a cleaned text, if that is a taught one. We know only some of English's words, so it is favoured."""
        units, english = units_of(text), self.languages.get(PIVOT, {})
        others = [unit for unit in units if unit not in english]

        def letters(lang: str, among: list[str]) -> float:
            return sum(len(unit) * _familiarity(unit, self.languages[lang]) for unit in among)

        lang = max(
            (lang for lang in self.languages if lang != PIVOT),
            key=lambda lang: letters(lang, units),
        )
        # One plain word proves nothing: "herd" is German too.
        is_told = (
            sum(unit in self.languages[lang] for unit in others) > 1
            or not "".join(others).isascii()
        )
        is_foreign = is_told and 2 * letters(lang, others) > sum(map(len, units)) - sum(
            map(len, others)
        )
        return (
            lang
            if is_foreign and letters(lang, units) >= _MIN_KNOWN * sum(map(len, units))
            else None
        )

    def corrected(self, states: np.ndarray, texts: Sequence[str]) -> np.ndarray:
        """The pooled states (B, W) of these cleaned texts."""
        matrices = (self.corrections.get(self.language(text) or "") for text in texts)
        return np.stack(
            [
                s if m is None else s + np.einsum("w,vw->v", s, m[:, :-1]) + m[:, -1]
                for s, m in zip(states, matrices)
            ]
        )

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
