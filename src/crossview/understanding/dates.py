"""Finding the dates in a query, and telling by the words around each whether it is the photo's."""

from typing import NamedTuple

from crossview.errors import UsageError
from crossview.understanding.date_phrases import DatePhrase, DateReader
from crossview.understanding.periods import Period, union
from crossview.understanding.sentence import FILE_ROLES, Sentence

# An earlier year with no more words is more often that of a car or a film than that of a photo.
_FIRST_DIGITAL_YEAR = 2000
_OPEN_ENDED = ("before", "after", "since", "until")
_TITLE_WORDS = ("Today", "Yesterday")  # with a capital, as in "USA Today"
_FRENCH_SIGNS = "' à au avec de depuis du la le les ma matin mes mon photos prises soir un une"


class DateMention(NamedTuple):
    """A date with the words that tie it to the description, from one position up to another."""

    start: int
    end: int
    period: Period
    is_clear: bool  # if not, it may be part of the description
    is_negated: bool = False  # as in "not in 2019"


def find_dates(sentence: Sentence, reader: DateReader, place_edges: set[int]) -> list[DateMention]:
    """Return the dates in a sentence. `place_edges` are the positions where places begin or end."""
    return sentence.find_all(_DateFinder(sentence, reader, place_edges).mention_at)


class _DateFinder:
    def __init__(self, sentence: Sentence, reader: DateReader, place_edges: set[int]) -> None:
        self._sentence = sentence
        self._reader = reader
        self._place_edges = place_edges

    def mention_at(self, position: int) -> DateMention | None:
        if self._sentence.is_inside_word(position):
            return None
        phrase = self._reader.date_at(position)
        if phrase is None:
            return None
        mention = self._range_from(phrase) or self._open_ended(phrase) or self._single(phrase)
        negated_span = self._sentence.with_negation(mention.start, mention.end)
        if negated_span:
            return DateMention(*negated_span, mention.period, is_clear=True, is_negated=True)
        is_part_of_a_word = self._sentence.is_inside_word(mention.end)  # "2019년식", "2019_001"
        return None if is_part_of_a_word else mention

    def _lead_in(self, start: int) -> int:
        """Return where a date begins with its article, and with a word such as "early"."""
        sentence = self._sentence
        if sentence.key(start - 1) == "-":  # as in "mid-July"
            start -= 1
        start = sentence.skip_back(start, "article")
        return sentence.skip_back(start, "part_of")

    def _lead_out(self, end: int) -> int:
        """Return where a date ends with the particles and the "'s" that follow it."""
        sentence = self._sentence
        if sentence.typed(end, end + 2).lower() in ("'s", "’s"):
            return end + 2
        for roles in (["part_of_after"], ["in_after", "from_after"], ["from_after"]):
            following = sentence.skip(end, *roles)
            if not sentence.is_inside_word(following) or sentence.starting(following, "in_after"):
                end = following
        return end

    def _range_from(self, first: DatePhrase) -> DateMention | None:
        """Read "2018-2020", "from June to August 2019" or "between 2015 and 2018"."""
        sentence = self._sentence
        position = first.start
        start = self._lead_in(position)
        second_start = sentence.skip(first.end, "range", "and")
        is_joined_by_and = sentence.starting(first.end, "range") is None
        second = self._reader.date_at(sentence.skip(second_start, "article"))
        if second_start == first.end or second is None:
            return None

        first = self._reader.date_at(position, second.year) or first
        second = self._reader.date_at(second.start, first.year) or second
        opening = sentence.skip_back(start, "between", "from", "since", "in")
        closing = sentence.skip(second.end, "until_after", "between_after")
        is_introduced = opening < start or closing > second.end
        is_clear = is_introduced or first.form == "whole" or self._stands_alone(first, second.end)
        end = self._lead_out(closing)
        is_between = sentence.ending(start, "between") or closing > second.end
        if is_joined_by_and and not is_between:  # "2017 and 2026" are those two years
            return DateMention(opening, end, union([first.period, second.period]), is_clear)

        after = first.period.after
        before = second.period.before
        if after is None or before is None:
            return None
        if after < before:
            return DateMention(opening, end, Period(after, before), is_clear)
        if first.form != "whole":
            return None
        typed = sentence.typed(position, second.end)
        raise UsageError(f"“{typed}” ends before it starts; correct it, or search literally.")

    def _open_ended(self, phrase: DatePhrase) -> DateMention | None:
        """Read "before 2018", "seit Juli 2019" or "2020년 이후"."""
        sentence = self._sentence
        period = phrase.period
        if period.after is None or period.before is None:
            return None
        start = self._lead_in(phrase.start)
        limits = {
            "before": Period(before=period.after),
            "after": Period(after=period.before),
            "since": Period(after=period.after),
            "until": Period(before=period.before),
        }
        for relation in _OPEN_ENDED:
            opening = sentence.skip_back(start, relation)
            closing = sentence.skip(phrase.end, f"{relation}_after")
            if sentence.is_inside_word(self._lead_out(closing)):  # "전" also begins other words
                closing = phrase.end
            if opening < start or closing > phrase.end:
                opening = sentence.skip_back(opening, "from")  # as in "photos from before 2018"
                is_clear = not sentence.ending(opening, "made", "not")
                return DateMention(opening, self._lead_out(closing), limits[relation], is_clear)
        return None

    def _single(self, phrase: DatePhrase) -> DateMention:
        sentence = self._sentence
        start = self._lead_in(phrase.start)
        opening = sentence.skip_back(start, "in", "from")
        is_clear = self._is_clear(phrase, opening, start)
        # In "before Christmas 2019" or "between 2000 and 3000", the date is only a part of a limit.
        is_in_a_limit = sentence.ending(opening, "between") or (
            opening == phrase.start and sentence.ending(opening - 1, *_OPEN_ENDED)
        )
        if is_in_a_limit or sentence.is_about_a_thing(opening, phrase.end):
            is_clear = False
        return DateMention(opening, self._lead_out(phrase.end), phrase.period, is_clear)

    def _is_clear(self, phrase: DatePhrase, opening: int, start: int) -> bool:
        """`opening` is where its preposition begins, and `start` where its article does."""
        sentence = self._sentence
        if phrase.form == "whole":
            return self._is_clear_whole_date(phrase)

        # "Photos from 1965", "1965년에" and "in May" say when. A noun after the date would not.
        is_of_files = sentence.ending(opening, *FILE_ROLES) is not None
        is_of_files |= self._are_files_next(self._lead_out(phrase.end))
        has_particle = sentence.starting(phrase.end, "in_after") is not None
        has_preposition = sentence.ending(start, "in") is not None
        has_preposition |= sentence.starting(start, "part_of") is not None
        is_complete = self._is_complete(phrase.end) or opening == 0
        if is_of_files or has_particle or (has_preposition and is_complete):
            return True
        if phrase.form == "yearless":
            return sentence.is_run_on(phrase.end - 1) and sentence.key(phrase.end - 1) in "월月"
        if phrase.form == "decade":
            return False
        if sentence.key(opening) == "of":  # "the class of 2019"
            return False
        return self._stands_alone(phrase, phrase.end)

    def _is_clear_whole_date(self, phrase: DatePhrase) -> bool:
        sentence = self._sentence
        first_word = sentence.key(phrase.start)
        if first_word == "hier":  # "yesterday" in French, but "here" in German
            keys = {token.key for token in sentence.tokens}
            return len(sentence) == 1 or not keys.isdisjoint(_FRENCH_SIGNS.split())
        if phrase.start > 0 and sentence.typed(phrase.start, phrase.end) in _TITLE_WORDS:
            return False
        if sentence.key(phrase.end) == "of":  # "the last week of school"
            return phrase.year is not None
        if first_word == "this" and sentence.key(phrase.end - 1) == "may":  # "this may be"
            return self._is_complete(phrase.end)
        return True

    def _stands_alone(self, phrase: DatePhrase, end: int) -> bool:
        """Tell whether a bare year is a date, as in "dog 2019", and not as in "a 2019 Tesla"."""
        sentence = self._sentence
        is_whole_query = phrase.start == 0 and end == len(sentence)
        is_beside_place = not self._place_edges.isdisjoint({phrase.start, self._lead_out(end)})
        if is_whole_query or is_beside_place:
            return True
        if phrase.year is None or phrase.year < _FIRST_DIGITAL_YEAR:
            return False
        has_year_mark = sentence.is_run_on(end - 1)
        if has_year_mark:
            return True
        return self._is_complete(end) and not sentence.ending(phrase.start, "determiner")

    def _is_complete(self, end: int) -> bool:
        return self._sentence.is_break(end) or end in self._place_edges

    def _are_files_next(self, position: int) -> bool:
        return self._sentence.starting(position, *FILE_ROLES) is not None
