"""Text in the form that words are matched in, and a query's terms and phrases."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crossview.models.lexicon import UNSPACED
from crossview.storage import printable

MAX_TERMS = 64

_HANGUL = "\uac00-\ud7a3"
_ACCENTS = "[\u0300-\u036f\u0591-\u05c7\u064b-\u065f]"  # with the vowel marks of Hebrew and Arabic
_QUOTED = re.compile('["“„「«]([^"“”„「」«»]+)["”“」»]')


def folded(texts: Sequence[str] | pa.Array) -> pa.Array:
    """Lower case, without accents or punctuation, and with one space around every word."""
    texts = texts.cast(pa.large_string()) if isinstance(texts, pa.Array) else _strings(texts)
    terms = pc.utf8_lower(pc.utf8_normalize(texts, "NFKD"))
    terms = pc.utf8_normalize(pc.replace_substring_regex(terms, _ACCENTS, ""), "NFC")
    terms = pc.replace_substring(pc.replace_substring(terms, "ς", "σ"), "ß", "ss")
    for pattern, replacement in [
        (rf"[{UNSPACED}]+|[{_HANGUL}]+|\pN+", r" \0 "),
        (r"[^\pL\pM\pN]+", " "),
    ]:
        terms = pc.replace_substring_regex(terms, pattern, replacement)
    return pc.binary_join_element_wise(large(""), pc.utf8_trim(terms, " "), large(""), large(" "))


def large(text: str) -> pa.Scalar:
    return _strings([text])[0]


def _strings(texts: Sequence[str]) -> pa.Array:
    """As `pa.array`, which imports pandas where that is installed: a third of a search from a shell."""
    encoded = [text.encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    return pa.LargeStringArray.from_buffers(
        len(encoded), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))
    )


@dataclass(frozen=True)
class Term:
    pattern: str  # a regular expression over folded text
    usual_count: (
        float  # in a thousand lines of any text, going by its length; a small library cannot tell
    )
    share: float = 1.0  # below 1 for the overlapping pieces of one word
    prefix: str = ""  # how every match begins, unless it may stand inside a word


def terms_of(query: str) -> list[Term]:
    terms = []
    for word in folded([printable(query)])[0].as_py().split():
        if re.match(f"[{UNSPACED}{_HANGUL}]", word):  # a word may stand anywhere in a run of these
            pieces = [word[start : start + 2] for start in range(max(1, len(word) - 1))]
            # A Korean word ends in particles, which differ from sentence to sentence.
            shares = (
                [1, *[0.25] * len(word)]
                if word >= _HANGUL[0]
                else [1 if len(word) < 3 else 0.6] * len(word)
            )
            terms += [
                Term(piece, 3 if len(piece) > 1 else 60, share)
                for piece, share in zip(pieces, shares)
            ]
        else:
            ending = r"\pL?\pL?" if len(word) > 5 else "(e?s)?" if len(word) > 2 else ""
            usual_count = {1: 300, 2: 200, 3: 60, 4: 10}.get(len(word), 3)
            terms.append(
                Term(f" {word}{ending} ", usual_count, prefix=f" {word}" if ending else f" {word} ")
            )
    return list(dict.fromkeys(terms))[:MAX_TERMS]


def phrases_of(query: str) -> list[str]:
    """A regular expression over folded text for each quoted phrase."""
    patterns = []
    quoted = _QUOTED.findall(printable(query))
    for phrase in folded(quoted).to_pylist() if quoted else []:
        # Around scripts that do not separate their words, or that add particles, a space may or may not stand.
        pattern = re.sub(f" ?([{UNSPACED}{_HANGUL}]) ?", r" ?\1 ?", phrase).replace(" ? ?", " ?")
        patterns += [pattern] * bool(phrase.strip())
    return patterns


def is_more_than_quotes(query: str) -> bool:
    return any(map(str.isalnum, _QUOTED.sub("", query)))
