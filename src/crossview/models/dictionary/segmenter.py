"""Finding a dictionary's entries in a text: phrases, inflected words, compounds and runs."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from crossview.models.dictionary.table import Headwords
from crossview.models.dictionary.words import is_spelt_in_letters, is_unspaced, script_of

# How far an entry is trusted if the text has another form of it, or has it inside a longer word.
OTHER_FORM_TRUST = 0.8
PART_TRUST = 0.7
SOUND_TRUST = 0.5

_MAX_SOUND_CHARACTERS = 2
_MAX_ENDING_LETTERS = 3
_FORMS_TRIED = 12  # of the entries that share a stem
_MAX_PART_LETTERS = 16
_MAX_WORD_LETTERS = 200  # the rest of a longer run is beyond what a text tower reads
_REMEMBERED_WORDS = 100_000

# A word is split into the parts that cost least. So few and long ones win, and a language's own.
_PART_COST = 1.0
_OTHER_LANGUAGE_COST = 0.1
_LONE_CHARACTER_COST = 0.3


class _Spelling(NamedTuple):
    """How much one character of a script says."""

    min_stem: int  # the fewest characters that tell a word
    min_part: int  # likewise, inside a longer word
    max_other_ending: int  # by how many an entry may go on beyond the stem
    skip_cost: float  # of leaving a character out of all parts


_SYLLABLES = _Spelling(min_stem=2, min_part=1, max_other_ending=1, skip_cost=1.5)
_FEW_VOWELS = _Spelling(min_stem=3, min_part=3, max_other_ending=2, skip_cost=0.45)
_ALPHABET = _Spelling(min_stem=4, min_part=4, max_other_ending=3, skip_cost=0.45)
_SCRIPTS_WITH_FEW_VOWELS = ("ARABIC", "HEBREW", "DEVANAGARI", "BENGALI", "TELUGU")


class Match(NamedTuple):
    """An entry that was found in a text."""

    entry: int
    trust: float = 1.0


class _Split(NamedTuple):
    cost: float
    entries: tuple[int, ...]


class Segmenter:
    """Turns a text's words into the entries that stand for them. A language is its number."""

    def __init__(self, headwords: Headwords) -> None:
        self._headwords = headwords
        self._matches_of_word = functools.lru_cache(_REMEMBERED_WORDS)(self._look_up)

    def matches(self, words: Sequence[str], language: int) -> list[Match]:
        """Return the entries in order. Two words that the language joins to a phrase give one."""
        matches: list[Match] = []
        position = 0
        while position < len(words):
            phrase_entry = self._phrase_entry(words[position : position + 2], language)
            if phrase_entry is None:
                matches += self._matches_of_word(words[position], language)
                position += 1
            else:
                matches.append(Match(phrase_entry))
                position += 2
        return matches

    def _phrase_entry(self, words: Sequence[str], language: int) -> int | None:
        if len(words) < 2:
            return None
        entry = self._headwords.find(" ".join(words), language)
        if entry is None or not self._is_own(entry, language):
            return None
        return entry

    def _look_up(self, word: str, language: int) -> tuple[Match, ...]:
        if not is_spelt_in_letters(word):
            return ()
        entry = self._headwords.find(word, language)
        if entry is not None:
            return (Match(entry),)
        if is_unspaced(word):
            parts = self._parts(word, language, _SYLLABLES)
            return tuple(Match(part, self._trust_in_run(part)) for part in parts)

        spelling = _spelling_of(word)
        entry = self._other_form(word, language, spelling)
        if entry is not None:
            return (Match(entry, OTHER_FORM_TRUST),)
        return tuple(Match(part, PART_TRUST) for part in self._parts(word, language, spelling))

    def _trust_in_run(self, entry: int) -> float:
        """A Han character has a meaning, but a few kana or Thai letters may be just a sound."""
        phrase = self._headwords.phrases[entry]
        if script_of(phrase) != "CJK" and len(phrase) <= _MAX_SOUND_CHARACTERS:
            return SOUND_TRUST
        return 1.0

    def _other_form(self, word: str, language: int, spelling: _Spelling) -> int | None:
        """Return the entry that differs from a word only by its ending, and by the least."""
        phrases = self._headwords.phrases
        shortest_stem = max(spelling.min_stem, len(word) - _MAX_ENDING_LETTERS)
        for stem_length in range(len(word), shortest_stem - 1, -1):
            forms = []
            for entry in self._headwords.beginning_with(word[:stem_length], _FORMS_TRIED):
                ending = phrases[entry][stem_length:]
                if len(ending) <= spelling.max_other_ending and " " not in ending:
                    is_foreign = not self._is_own(entry, language)
                    forms.append((is_foreign, len(ending), entry))
            if forms:
                _, _, entry = min(forms)
                return entry
        return None

    def _parts(self, word: str, language: int, spelling: _Spelling) -> tuple[int, ...]:
        """Return the entries that cover a word at the least cost, by dynamic programming."""
        word = word[:_MAX_WORD_LETTERS]
        # For each number of the word's first characters, the best split of those.
        splits = {0: _Split(0.0, ())}

        def offer(end: int, split: _Split) -> None:
            splits[end] = min(split, splits.get(end, split))

        for start in range(len(word)):
            cost, entries = splits[start]
            offer(start + 1, _Split(cost + spelling.skip_cost, entries))
            last_end = min(len(word), start + _MAX_PART_LETTERS)
            for end in range(start + spelling.min_part, last_end + 1):
                part = word[start:end]
                if not self._headwords.beginning_with(part, limit=1):
                    break
                entry = self._headwords.find(part, language)
                if entry is not None and self._may_be_part(entry, language):
                    offer(end, _Split(cost + self._cost(entry, language), (*entries, entry)))
        return splits[len(word)].entries

    def _may_be_part(self, entry: int, language: int) -> bool:
        """Nearly any four Latin letters are a word in some language, so only its own count."""
        return self._is_own(entry, language) or not self._headwords.phrases[entry].isascii()

    def _cost(self, entry: int, language: int) -> float:
        cost = _PART_COST
        if not self._is_own(entry, language):
            cost += _OTHER_LANGUAGE_COST
        if len(self._headwords.phrases[entry]) == 1:
            cost += _LONE_CHARACTER_COST
        return cost

    def _is_own(self, entry: int, language: int) -> bool:
        return self._headwords.languages[entry] == language


def _spelling_of(word: str) -> _Spelling:
    script = script_of(word)
    if script == "HANGUL":
        return _SYLLABLES
    if script in _SCRIPTS_WITH_FEW_VOWELS:
        return _FEW_VOWELS
    return _ALPHABET
