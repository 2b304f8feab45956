"""Finding the places in a query, and telling by the words around each whether it is the photo's.

Thousands of towns are named like words, people and brands. So a name counts only if the library has
files there, and even then "a turkey" and "a Boston terrier" stay descriptions.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from crossview.understanding.sentence import FILE_ROLES, Sentence

_LONGEST_NAME_CHARACTERS = 11  # as in ニューサウスウェールズ, where each is a token
_LONGEST_NAME_WORDS = 6
_MAX_OTHER_KEYWORDS = 3
_COLOURS = ("orange", "rosa", "lila", "beige", "bordeaux", "magenta")  # "ein Kind in Orange"


class KnownPlace(Protocol):
    """A place at which the library has files."""

    @property
    def label(self) -> str:
        """Its usual name, such as "Busan"."""

    @property
    def is_ordinary_word(self) -> bool:
        """Whether the name by which it was looked up is also a word, as "turkey" is."""

    @property
    def is_country(self) -> bool:
        """Whether it is a whole country."""


PlaceLookup = Callable[[str], KnownPlace | None]


class PlaceName(NamedTuple):
    """The name of a place in a query, from one position up to another."""

    start: int
    end: int
    place: KnownPlace


class PlaceMention(NamedTuple):
    """A place with the words that tie it to the description, from one position up to another."""

    start: int
    end: int
    name: str  # as it was typed
    place: KnownPlace
    is_clear: bool  # if not, it may be part of the description
    is_alternative: bool = False  # it follows another place after "or", and does not narrow it
    is_negated: bool = False  # as in "not in Paris"


def find_place_names(sentence: Sentence, look_up: PlaceLookup) -> list[PlaceName]:
    """Return the names of known places in a sentence. Of two that overlap, the longer counts."""
    return sentence.find_all(lambda position: _longest_name_at(sentence, position, look_up))


def _longest_name_at(sentence: Sentence, start: int, look_up: PlaceLookup) -> PlaceName | None:
    if not sentence.is_word(start) or _splits_a_word(sentence, start):
        return None
    is_run_on = sentence.is_run_on(start)
    shortest = 2 if is_run_on else 1  # a single character is in too many other words
    longest = _LONGEST_NAME_CHARACTERS if is_run_on else _LONGEST_NAME_WORDS
    for end in range(min(start + longest, len(sentence)), start + shortest - 1, -1):
        if not sentence.is_word(end - 1) or _splits_a_word(sentence, _lead_out(sentence, end)):
            continue
        place = look_up(sentence.typed(start, end))
        if place is not None:
            return PlaceName(start, end, place)
    return None


def _splits_a_word(sentence: Sentence, position: int) -> bool:
    return sentence.is_inside_word(position) or sentence.is_inside_katakana(position)


def _lead_out(sentence: Sentence, end: int) -> int:
    """Return where a place ends with the particle that follows it."""
    following = sentence.skip(end, "in_after", "from_after")
    if following == end and sentence.is_inside_word(end):  # "부산여행" and "부산이나 서울"
        return sentence.skip(end, "files", "photos", "and")
    return end if sentence.is_inside_word(following) else following


def judge_places(
    sentence: Sentence,
    names: list[PlaceName],
    date_edges: set[int],
    is_personal_name: Callable[[str], bool],
) -> list[PlaceMention]:
    """Decide of each name whether it says where the photo was taken. Leave out those that cannot.

    `date_edges` are the positions at which clear dates begin or end.
    """
    judge = _PlaceJudge(sentence, date_edges, {name.start for name in names})
    mentions: list[PlaceMention] = []
    for name in names:
        previous = mentions[-1] if mentions else None
        mention = judge.continuing(previous, name) or judge.by_itself(name, is_personal_name)
        if mention:
            mentions.append(mention)
    return _with_lists_as_alternatives(mentions)


def _with_lists_as_alternatives(mentions: list[PlaceMention]) -> list[PlaceMention]:
    """A comma makes an address of "Paris, France", but a list of "Paris, Rome and Berlin"."""
    listed = list(mentions)
    for number in reversed(range(1, len(listed) - 1)):
        following = listed[number + 1]
        if following.is_alternative and following.start == listed[number].end:
            listed[number] = listed[number]._replace(is_alternative=True)
    return listed


class _PlaceJudge:
    def __init__(self, sentence: Sentence, date_edges: set[int], place_starts: set[int]) -> None:
        self._sentence = sentence
        self._date_edges = date_edges
        self._place_starts = place_starts

    def continuing(self, previous: PlaceMention | None, name: PlaceName) -> PlaceMention | None:
        """Read the second place of "in Paris, France" or "in Paris or Rome"."""
        sentence = self._sentence
        if previous is None or not previous.is_clear:
            return None
        after_and = sentence.skip(previous.end, "and")
        position = after_and + (sentence.key(after_and) == ",")
        if name.start not in (position, sentence.skip(position, "in")):
            return None
        has_joined_and = sentence.ending(previous.end, "and") is not None  # as in "부산이나"
        is_alternative = after_and > previous.end or has_joined_and
        typed = sentence.typed(name.start, name.end)
        end = _lead_out(sentence, name.end)
        is_negated = previous.is_negated
        return PlaceMention(previous.end, end, typed, name.place, True, is_alternative, is_negated)

    def by_itself(
        self, name: PlaceName, is_personal_name: Callable[[str], bool]
    ) -> PlaceMention | None:
        sentence = self._sentence
        typed = sentence.typed(name.start, name.end)
        start = sentence.skip_back(name.start, "article")
        opening = sentence.skip_back(start, "in", "from", "to")
        end = _lead_out(sentence, name.end)
        says_where = bool(sentence.ending(start, "in") or sentence.starting(name.end, "in_after"))

        is_noun = start < name.start or sentence.ending(name.start, "determiner") is not None
        if name.place.is_ordinary_word and is_noun and not self._is_proper_noun(name, says_where):
            return None  # "a turkey", "in the bath"
        if sentence.ending(opening, "not") or (is_personal_name(typed) and not says_where):
            return None
        negated_span = sentence.with_negation(opening, end)
        if negated_span and (says_where or not name.place.is_ordinary_word):
            return PlaceMention(*negated_span, typed, name.place, True, is_negated=True)
        is_clear = self._is_clear(name, opening, says_where)
        if sentence.is_about_a_thing(opening, name.end):
            is_clear = False
        return PlaceMention(opening, end, typed, name.place, is_clear)

    def _is_proper_noun(self, name: PlaceName, says_where: bool) -> bool:
        """German writes every noun with a capital, so only a country counts: "in der Türkei"."""
        return says_where and name.place.is_country and self._is_capitalised(name.start)

    def _is_clear(self, name: PlaceName, opening: int, says_where: bool) -> bool:
        sentence = self._sentence
        end = _lead_out(sentence, name.end)
        is_of_files = sentence.ending(opening, *FILE_ROLES) is not None
        is_of_files |= sentence.starting(end, *FILE_ROLES) is not None
        is_of_files |= end > name.end and sentence.ending(end, "files", "photos") is not None
        is_dated = not self._date_edges.isdisjoint({opening, end})
        is_complete = sentence.is_break(name.end) or end in self._date_edges | self._place_starts

        if name.place.is_ordinary_word:
            if sentence.is_run_on(name.start):  # "경기에서" is mostly "in the match"
                return is_dated or (says_where and is_of_files)
            if sentence.key(name.end) == "'" or sentence.key(name.start) in _COLOURS:
                return says_where and is_of_files
            is_marked = self._is_capitalised(name.start) or name.place.is_country
            if says_where and (is_marked or is_of_files):
                return is_complete
            if is_of_files:
                return is_marked
            return is_dated and is_complete and self._is_capitalised(name.start)

        if says_where:  # but not "in a Chicago Bulls jersey", or "in Boston Celtics gear"
            return is_complete or not self._is_capitalised(name.end)
        is_origin = name.place.is_country and sentence.ending(name.start, "from") is not None
        if is_of_files or (is_dated and not is_origin):  # but not "Tour de France 2019"
            return True
        if sentence.starting(end, "scenery"):  # "Busan beach", "日本の桜"
            return True
        if sentence.starting(
            name.end, "from_after"
        ):  # "東京の猫", while "日本の車" may be anywhere
            return not name.place.is_country
        if sentence.ending(opening, "scenery") and is_complete:  # "the streets of Paris"
            return True
        if sentence.ending(name.start, "to"):
            return is_complete
        has_other_lead_in = opening < name.start or sentence.ending(name.start, "determiner")
        if has_other_lead_in or not is_complete:  # "a map of France"
            return False
        begins_a_phrase = name.start == 0 and sentence.starting(name.end, "in", "linking")
        return bool(begins_a_phrase) or self._is_keyword(name)  # "Paris in the rain"

    def _is_keyword(self, name: PlaceName) -> bool:
        """Tell whether a name stands by itself in a short query, as in "dog Busan".

        In a sentence it is more likely a word of some language whose words are not known here.
        """
        sentence = self._sentence
        other_words = len(sentence.text.split()) - len(sentence.typed(name.start, name.end).split())
        first_letter = sentence.typed(name.start, name.end)[0]
        is_foreign_word = first_letter.islower() and not sentence.key(name.start).isascii()
        return other_words <= _MAX_OTHER_KEYWORDS and not is_foreign_word

    def _is_capitalised(self, position: int) -> bool:
        return self._sentence.typed(position, position + 1)[:1].isupper()
