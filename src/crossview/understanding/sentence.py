"""A query as a row of tokens, and the small words that can be found at each position.

A *token* is a word, a number or a punctuation mark. In Korean, Japanese and Chinese, where words
run on, it is a single character. A *position* is a token's number, and a phrase's *end* is the
position after its last token.
"""

import functools
import json
import re
import tomllib
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from importlib import resources
from typing import NamedTuple, Protocol, TypeVar

_RUN_ON = "\u3005\u3007\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3"
_QUOTATION = r'["“„「«][^"“”„「」«»]+["”“」»]'  # it is one token, so nothing in it is read
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0e4e"  # Python's \w lacks vowel signs
_WORD = rf"(?:[^\W\d{_RUN_ON}]|[{_MARKS}])+"
_TOKEN = re.compile(rf"{_QUOTATION}|[0-9]+|[{_RUN_ON}]|{_WORD}|\S")
_RUN_ON_CHARACTER = re.compile(f"[{_RUN_ON}]")
_HANGUL = re.compile("[\uac00-\ud7a3]")
_ACCENTS = re.compile("[\u0300-\u036f]")
FILE_ROLES = ("files", "photos", "videos", "taken")  # words for the files themselves

_KATAKANA = re.compile("[\u30a1-\u30fc]")
_LONGEST_PHRASE_TOKENS = 6
_FUNCTION_ROLES = (
    *("in", "from", "to", "and", "linking", "taken", "article", "determiner"),
    *("before", "after", "since", "until", "between"),
)


class Token(NamedTuple):
    """A piece of the query, and the offsets of its characters there."""

    key: str  # in lower case and without accents
    start: int
    end: int


def _key_of(text: str) -> str:
    text = text.casefold().replace("’", "'")
    if text == "à" or _RUN_ON_CHARACTER.match(text):  # without its accent, "à" would be an article
        return text
    return _ACCENTS.sub("", unicodedata.normalize("NFD", text))


def keys_of(phrase: str) -> tuple[str, ...]:
    """Return a phrase's tokens, in lower case and without accents."""
    return tuple(_key_of(token) for token in _TOKEN.findall(phrase))


@functools.cache
def _roles_by_phrase() -> dict[tuple[str, ...], list[str]]:
    """Return the roles that each phrase can have, such as "in" or "month:7"."""
    folder = resources.files(__package__)
    roles = defaultdict(list)
    for role, by_language in tomllib.loads((folder / "words.toml").read_text("utf-8")).items():
        for listed in by_language.values():
            for phrase in listed.split(", "):
                roles[keys_of(phrase)].append(role)
    for by_role in json.loads((folder / "calendar.json").read_text("utf-8")).values():
        for role, phrases in by_role.items():
            for phrase in phrases:
                roles[keys_of(phrase)].append(role)
    return dict(roles)


class Phrase(NamedTuple):
    """Some tokens that have a role. For the role "month:7", the value is "7"."""

    start: int
    end: int
    value: str


class HasSpan(Protocol):
    """Anything that lies in a sentence from one position up to another."""

    @property
    def start(self) -> int: ...

    @property
    def end(self) -> int: ...


Found = TypeVar("Found", bound=HasSpan)


def positions_of(spans: Iterable[HasSpan]) -> set[int]:
    """Return the positions that these spans take up."""
    return {position for span in spans for position in range(span.start, span.end)}


class Sentence:
    """The tokens of one query. A position outside it holds nothing, and raises no error."""

    def __init__(self, text: str) -> None:
        self.text = unicodedata.normalize("NFKC", text)
        matches = _TOKEN.finditer(self.text)
        self.tokens = [Token(_key_of(match[0]), *match.span()) for match in matches]
        self._starting_at: dict[tuple[int, str], Phrase] = {}
        self._ending_at: dict[tuple[int, str], Phrase] = {}
        for role, phrase in self._all_phrases():  # the longest come last, and so prevail
            self._starting_at[phrase.start, role] = phrase
            self._ending_at[phrase.end, role] = phrase

    def __len__(self) -> int:
        return len(self.tokens)

    def _all_phrases(self) -> Iterator[tuple[str, Phrase]]:
        keys = tuple(token.key for token in self.tokens)
        for length in range(1, _LONGEST_PHRASE_TOKENS + 1):
            for start in range(len(keys) - length + 1):
                for role in _roles_by_phrase().get(keys[start : start + length], ()):
                    name, _, value = role.partition(":")
                    yield name, Phrase(start, start + length, value)

    def find_all(self, read_at: Callable[[int], Found | None]) -> list[Found]:
        """Return what a reader finds from left to right. It goes on after each find's end."""
        finds = []
        position = 0
        while position < len(self):
            find = read_at(position)
            if find is None:
                position += 1
            else:
                finds.append(find)
                position = find.end
        return finds

    def without(self, removed: Collection[int]) -> str:
        """Return the sentence as it was typed, less the tokens at these positions."""
        pieces = []
        for position in range(len(self)):
            if position not in removed:
                is_joined = self.touches_previous(position) and position - 1 not in removed
                pieces.append("" if is_joined else " ")
                pieces.append(self.typed(position, position + 1))
        return "".join(pieces).strip(" ,、")

    def starting(self, position: int, *roles: str) -> Phrase | None:
        """Return the longest phrase that begins at a position and has one of these roles."""
        phrases = [self._starting_at.get((position, role)) for role in roles]
        return max(filter(None, phrases), key=lambda phrase: phrase.end, default=None)

    def ending(self, position: int, *roles: str) -> Phrase | None:
        """Return the longest phrase that ends just before a position and has one of these roles."""
        phrases = [self._ending_at.get((position, role)) for role in roles]
        return min(filter(None, phrases), key=lambda phrase: phrase.start, default=None)

    def skip(self, position: int, *roles: str) -> int:
        """Return the end of such a phrase, or the position itself if none begins there."""
        phrase = self.starting(position, *roles)
        return phrase.end if phrase else position

    def skip_back(self, position: int, *roles: str) -> int:
        """Return the start of such a phrase, or the position itself if none ends there."""
        phrase = self.ending(position, *roles)
        return phrase.start if phrase else position

    def key(self, position: int) -> str:
        """Return the token at a position in lower case and without accents, or ""."""
        return self.tokens[position].key if 0 <= position < len(self) else ""

    def typed(self, start: int, end: int) -> str:
        """Return the tokens from one position up to another, as they were typed."""
        if not 0 <= start < end <= len(self):
            return ""
        return self.text[self.tokens[start].start : self.tokens[end - 1].end]

    def is_word(self, position: int) -> bool:
        """Tell whether a token is a word or a number, and not punctuation or a quotation."""
        return self.key(position)[:1].isalnum()

    def is_run_on(self, position: int) -> bool:
        """Tell whether a token is a Korean, Japanese or Chinese character."""
        return _RUN_ON_CHARACTER.match(self.key(position)) is not None

    def touches_previous(self, position: int) -> bool:
        """Tell whether there is a token at a position with no space before it."""
        if not 0 < position < len(self):
            return False
        return self.tokens[position].start == self.tokens[position - 1].end

    def is_inside_word(self, position: int) -> bool:
        """Tell whether a position lies within a Korean word, or one such as "DSC2019" or "A-2019".

        Japanese and Chinese write no spaces, so any position may lie between their words.
        """
        if not self.touches_previous(position):
            return False
        left = self.key(position - 1)
        right = self.key(position)
        if _HANGUL.match(left) and _HANGUL.match(right):
            return True
        if self.is_run_on(position - 1) or self.is_run_on(position):
            return False
        return all(key[:1].isalnum() or key[:1] in "_-/#" for key in (left, right))

    def is_inside_katakana(self, position: int) -> bool:
        """Tell whether a position lies within a run of katakana, which is one word."""
        neighbours = [self.key(position - 1), self.key(position)]
        return self.touches_previous(position) and all(map(_KATAKANA.match, neighbours))

    def is_break(self, position: int) -> bool:
        """Tell whether a part of the sentence ends here, so that no noun follows."""
        return not self.is_word(position) or self.starting(position, *_FUNCTION_ROLES) is not None

    def is_about_a_thing(self, start: int, end: int) -> bool:
        """Tell whether a date or a place is not the photo's: "made in Italy", "a Paris shirt"."""
        if self.ending(start, "made", "not"):
            return True
        following = self.starting(end, "made_after")
        return following is not None and not self.is_inside_word(following.end)

    def with_negation(self, start: int, end: int) -> tuple[int, int] | None:
        """Return a span together with its "not", as in "not taken in Paris", if it has one."""
        before = self.ending(self.skip_back(start, "taken"), "negation")
        after = self.starting(end, "negation_after")
        if before is None and after is None:
            return None
        if after:
            end = self.skip(after.end, "from_after")
        return before.start if before else start, end

    def asks_only_for_videos(self, positions: Collection[int]) -> bool:
        """Tell whether these words name videos, and not photos too."""
        names_videos = any(self.starting(position, "videos") for position in positions)
        names_photos = any(self.starting(position, "photos") for position in positions)
        return names_videos and not names_photos
