"""The form in which the names of places are compared.

The gazetteer stores its names in this form, so build it again after a change here.
"""

import re
import unicodedata

# Kana, Chinese characters and Hangul. Names in these are written with or without spaces.
RUN_ON = "\u3041-\u30fa\u30fc-\u30ff\u3005\u3400-\u9fff\uac00-\ud7a3"

_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f]")
# The letters that Unicode does not take apart, and those that stand for an apostrophe.
_PLAIN_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ı": "i", "ħ": "h", "æ": "ae", "œ": "oe", "þ": "th"}
    | dict.fromkeys("ʻʼʽʾʿ", " ")
    | {"ヶ": "ケ"}
)
# \W would also match the vowel signs of India and Southeast Asia.
_BETWEEN_WORDS = re.compile(r"(?:[^\w\u0900-\u109f\u1780-\u17ff]|_)+")
_SPACE_IN_RUN = f"(?<=[{RUN_ON}]) (?=[{RUN_ON}])"  # slow to compile, so that waits for its use
_ABBREVIATIONS = {"st": "saint", "sankt": "saint", "ste": "sainte", "mt": "mount", "ft": "fort"}


def name_key(name: str) -> str:
    """Return a name without capitals, accents and punctuation, and with "St." written out."""
    if name.isascii():
        plain = name.lower()
    else:
        decomposed = unicodedata.normalize("NFKD", name).casefold()
        plain = unicodedata.normalize("NFC", _ACCENTS.sub("", decomposed))
        plain = plain.translate(_PLAIN_LETTERS)
    words = _BETWEEN_WORDS.sub(" ", plain).split()
    key = " ".join([_ABBREVIATIONS.get(word, word) for word in words])
    return key if key.isascii() else re.sub(_SPACE_IN_RUN, "", key)
