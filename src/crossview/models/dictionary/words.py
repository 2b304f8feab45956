"""Splitting a cleaned text into words, and telling their scripts."""

import re
import unicodedata

# The scripts that have no spaces: Thai and Lao, Burmese, Khmer, kana, and Han.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
HANGUL = "\uac00-\ud7a3"
LATIN = "LATIN"

_UNSPACED_CHARACTER = re.compile(f"[{UNSPACED}]")
# Korean adds its particles to a word of any script, so Hangul is split from what touches it.
_WORD = re.compile(rf"[{UNSPACED}]+|[{HANGUL}]+|[^\s'\-{UNSPACED}{HANGUL}]+")


def words_of(text: str) -> list[str]:
    """Return a cleaned text's words. In a script without spaces, a whole run counts as one."""
    return _WORD.findall(text)


def without_symbols(text: str) -> str:
    """Return a text with a space for each symbol, such as an emoji that touches a word."""
    is_symbol = [unicodedata.category(character).startswith("S") for character in text]
    return "".join(" " if symbol else character for character, symbol in zip(text, is_symbol))


def is_unspaced(word: str) -> bool:
    """Tell whether a word is a run of a script that has no spaces."""
    return _UNSPACED_CHARACTER.match(word) is not None


def is_spelt_in_letters(word: str) -> bool:
    """Tell whether a word has only letters and their marks, unlike a number or an emoji."""
    return all(unicodedata.category(character)[0] in "LM" for character in word)


def script_of(word: str) -> str:
    """Return the script of a word's first letter as Unicode names it, such as LATIN or HANGUL."""
    name = unicodedata.name(word[0], "UNKNOWN")
    return re.split("[ -]", name)[0]
