"""Reading one date at a position of a query, such as "July 2019", "3년 전" or "last summer".

Whether it is meant as the photo's date is decided in `dates.py`, by the words around it.
"""

import re
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

from crossview.errors import UsageError
from crossview.understanding import periods
from crossview.understanding.periods import Period
from crossview.understanding.sentence import Sentence

FIRST_YEAR = 1900

_MAX_COUNT = 99  # as in "3 years ago"; a larger number is a year itself
_CHINESE_DIGITS = dict(zip("〇零一二两兩三四五六七八九", [0, 0, 1, 2, 2, 2, 3, 4, 5, 6, 7, 8, 9]))
_CHINESE_TEN = "十"
_FIRST_YEAR_OF_ERA = "元"
_YEAR_FIRST = re.compile(r"(\d{4})([-/.]) ?(\d\d?)(?:\2 ?(\d\d?))?(?![\d/]|[-.]\d)")
_YEAR_LAST = re.compile(r"(?:(\d\d?)([-/.]))?(\d\d?)([-/.])(\d{4})(?!\d)")
_UNITS = ("year", "month", "week", "day")
_ADVICE = "correct it, or search literally"


class DatePhrase(NamedTuple):
    """A date in a query, from one position up to another."""

    start: int
    end: int
    period: Period
    # "whole" can be nothing but a date. A bare "year" or "decade" may describe a thing, and so may
    # a "yearless" one such as "may" or "4th of July".
    form: str = "whole"
    year: int | None = None  # if it names one


class _Number(NamedTuple):
    value: int
    end: int


@dataclass
class _Parts:
    """The parts of a date that have been read so far, in whatever order they came."""

    end: int
    values: dict[str, int] = field(default_factory=dict)  # by "year", "month", "day" and so on
    is_year_bare: bool = False  # the year is a number, and not a word such as "last year"
    is_month_short: bool = False


class DateReader:
    """Reads the dates of one sentence."""

    def __init__(self, sentence: Sentence, today: date, is_southern: bool) -> None:
        """South of the equator, each season comes six months later."""
        self._sentence = sentence
        self._today = today
        self._is_southern = is_southern

    def date_at(self, start: int, year_of_range: int | None = None) -> DatePhrase | None:
        """Return the date that begins at a position. Raise UsageError for one that cannot be.

        In "June to August 2019", the first date gets its year as `year_of_range`.
        """
        readings = [
            self._in_figures(start),
            self._decade(start),
            self._counted_back(start),
            self._recent(start),
            self._last_or_this_unit(start),
            self._from_parts(start, year_of_range),
        ]
        return max(filter(None, readings), key=lambda phrase: phrase.end, default=None)

    # Numbers

    def _number_at(self, position: int) -> _Number | None:
        key = self._sentence.key(position)
        if key.isascii() and key.isdigit():
            return _Number(int(key), position + 1) if len(key) <= 4 else None
        end = position
        while self._sentence.key(end) in (*_CHINESE_DIGITS, _CHINESE_TEN):
            end += 1
        if end == position:
            return None
        return _Number(_chinese_number(self._sentence.typed(position, end)), end)

    def _count_at(self, position: int) -> _Number | None:
        word = self._sentence.starting(position, "number")
        number = _Number(int(word.value), word.end) if word else self._number_at(position)
        return number if number and number.value <= _MAX_COUNT else None

    def _is_year(self, value: int) -> bool:
        return FIRST_YEAR <= value <= self._today.year

    # Dates in figures

    def _in_figures(self, start: int) -> DatePhrase | None:
        """Read 2019-07-14, 2019/7, 14.07.2019 or 07/2019."""
        sentence = self._sentence
        if not sentence.key(start).isdigit():
            return None
        offset = sentence.tokens[start].start
        year_first = _YEAR_FIRST.match(sentence.text, offset)
        match = year_first or _YEAR_LAST.match(sentence.text, offset)
        if match is None:
            return None
        year = match[1] if year_first else match[5]
        if not self._is_year(int(year)):
            return None
        month, day = (match[3], match[4]) if year_first else _month_and_day(match)
        if day is None and not 1 <= int(month) <= 12:
            return None  # such as the season 2019/20
        end = start + len(re.findall(r"\d+|\S", match[0]))
        day_number = None if day is None else int(day)
        period = self._calendar_period(int(year), int(month), day_number, start, end)
        return DatePhrase(start, end, period, year=int(year))

    def _calendar_period(
        self, year: int, month: int, day: int | None, start: int, end: int
    ) -> Period:
        try:
            first_day = date(year, month, 1 if day is None else day)
        except ValueError:
            typed = self._sentence.typed(start, end)
            raise UsageError(f"There is no date “{typed}”; {_ADVICE}.") from None
        return periods.months(year, month) if day is None else periods.days(first_day)

    def _decade(self, start: int) -> DatePhrase | None:
        """Read "1990s", "90년대" or "années 90"."""
        position = self._sentence.skip(start, "decade_word")
        number = self._number_at(position)
        if number is None or number.value % 10:
            return None
        end = number.end
        if position == start:
            end = self._sentence.skip(end, "decade_mark")
            if end == number.end:
                return None
        is_short = 30 <= number.value <= 90
        year = FIRST_YEAR + number.value if is_short else number.value
        if not self._is_year(year):
            return None
        return DatePhrase(start, end, periods.years(year, 10), "decade", year)

    # Dates that count from today

    def _counted_back(self, start: int) -> DatePhrase | None:
        """Read "two years ago", "vor zwei Jahren", or a single word such as "yesterday"."""
        sentence = self._sentence
        for unit_name in _UNITS:
            word = sentence.starting(start, f"{unit_name}_ago")
            if word:
                period = periods.units_ago(unit_name, int(word.value), self._today)
                return DatePhrase(start, word.end, period)

        position = sentence.skip(start, "ago")
        count = self._count_at(position)
        unit = sentence.starting(count.end, "unit") if count else None
        if count is None or unit is None:
            return None
        end = unit.end if position > start else sentence.skip(unit.end, "ago_after")
        if position == start and end == unit.end:
            return None
        return DatePhrase(start, end, periods.units_ago(unit.value, count.value, self._today))

    def _recent(self, start: int) -> DatePhrase | None:
        """Read "last 3 months", "3 derniers mois" or "past week"."""
        sentence = self._sentence
        after_word = sentence.skip(start, "recent")
        count = self._count_at(after_word)
        if count is None:
            if sentence.key(start) != "past":
                return None
            count = _Number(1, after_word)
        unit_start = count.end if after_word > start else sentence.skip(count.end, "recent")
        unit = sentence.starting(unit_start, "unit")
        has_word = after_word > start or unit_start > count.end
        if unit is None or not has_word or sentence.key(after_word) in ("a", "an"):
            return None  # "runs past a day centre"
        period = periods.recent_units(unit.value, count.value, self._today)
        return DatePhrase(start, unit.end, period)

    def _last_or_this_unit(self, start: int) -> DatePhrase | None:
        """Read "letzten Monat", "l'an dernier" or "this weekend". "The last day" is no date."""
        sentence = self._sentence
        position = sentence.skip(start, "last", "this")
        unit = sentence.starting(position, "unit")
        if unit is None or unit.value == "day":
            return None
        end = unit.end if position > start else sentence.skip(unit.end, "last_after")
        if position == start and end == unit.end:
            return None
        is_last = position == start or sentence.starting(start, "last") is not None
        period = periods.units_ago(unit.value, int(is_last), self._today)
        if period.after and period.after.date() > self._today:  # "this weekend", asked on a Monday
            period = periods.units_ago(unit.value, 1, self._today)
        return DatePhrase(start, end, period)

    # Dates that are made of a year, a season, a month and a day

    def _from_parts(self, start: int, year_of_range: int | None) -> DatePhrase | None:
        sentence = self._sentence
        parts = _Parts(start)
        if sentence.starting(start, "last", "this") and self._year_in_words(start) is None:
            parts.values["last"] = int(sentence.starting(start, "last") is not None)
            parts.end = sentence.skip(start, "last", "this")
        while self._read_next_part(parts, is_first=parts.end == start):
            pass
        if "year" not in parts.values and sentence.starting(parts.end, "last_after"):
            parts.values["last"] = 1
            parts.end = sentence.skip(parts.end, "last_after")
        if year_of_range and "last" not in parts.values and parts.values:
            parts.values.setdefault("year", year_of_range)
        if "year" in parts.values:
            return self._with_year(start, parts)
        return self._without_year(start, parts)

    def _read_next_part(self, parts: _Parts, is_first: bool) -> bool:
        """Add the next part, which may come after a joiner such as "of". Tell if there was one."""
        position = parts.end
        while not self._read_part(parts, position):
            if is_first or parts.values.keys() == {"last"}:
                return False
            following = self._after_joiner(position)
            if following == position or following > parts.end + 2:
                return False
            position = following
        return True

    def _after_joiner(self, position: int) -> int:
        if self._sentence.key(position) in (",", "."):
            return position + 1
        return self._sentence.skip(position, "joiner")

    def _read_part(self, parts: _Parts, position: int) -> bool:
        sentence = self._sentence
        year = self._year_in_words(position) or self._short_year(position)
        if year:
            return self._add(parts, "year", year)
        for name in ("season", "weekday", "month"):
            word = sentence.starting(position, name)
            if word:
                return self._add(parts, name, _Number(int(word.value), word.end))
        short_month = sentence.starting(position, "short_month")
        if short_month and "month" not in parts.values:
            parts.is_month_short = True
            return self._add(parts, "month", _Number(int(short_month.value), short_month.end))
        return self._read_numbered_part(parts, position)

    def _read_numbered_part(self, parts: _Parts, position: int) -> bool:
        sentence = self._sentence
        number = self._number_at(position)
        if number is None:
            return False
        if self._is_year(number.value) and "year" not in parts.values:
            parts.is_year_bare = True
            end = sentence.skip(number.end, "year_mark")
            return self._add(parts, "year", number._replace(end=end))
        if sentence.starting(number.end, "month_mark"):
            end = sentence.skip(number.end, "month_mark")
            return self._add(parts, "month", number._replace(end=end))

        # Any other number is a day only beside a month.
        end = sentence.skip(number.end, "day_mark")
        follows_month = list(parts.values)[-1:] == ["month"] and not sentence.is_run_on(number.end)
        is_marked_day = "month" in parts.values and end > number.end
        next_word = self._after_joiner(end)
        precedes_month = sentence.starting(next_word, "month", "short_month") is not None
        is_day = follows_month or is_marked_day or precedes_month
        if not is_day or number.value > _MAX_COUNT:
            return False
        return self._add(parts, "day", number._replace(end=end))

    def _add(self, parts: _Parts, name: str, number: _Number) -> bool:
        has_rival = {name, *parts.values} >= {"season", "month"}
        if name in parts.values or has_rival:
            return False
        parts.values[name] = number.value
        parts.end = number.end
        return True

    def _year_in_words(self, position: int) -> _Number | None:
        """Read "last year" or "two years ago", as in "July last year"."""
        phrase = self._counted_back(position) or self._last_or_this_unit(position)
        if phrase is None or phrase.period.after is None:
            return None
        year = phrase.period.after.year
        return _Number(year, phrase.end) if phrase.period == periods.years(year) else None

    def _short_year(self, position: int) -> _Number | None:
        """Read the year of a Japanese era, as in 令和2年, or one of two digits, as in 19년 7월."""
        sentence = self._sentence
        era = sentence.starting(position, "era")
        number = self._number_at(era.end if era else position)
        if era and sentence.key(era.end) == _FIRST_YEAR_OF_ERA:
            number = _Number(1, era.end + 1)
        mark = sentence.starting(number.end, "year_mark") if number else None
        if number is None or mark is None or number.value > _MAX_COUNT:
            return None
        if era:
            return _Number(int(era.value) + number.value, mark.end)

        # By itself, "19년" is a length of time.
        month = self._number_at(mark.end)
        has_month = month is not None and sentence.starting(month.end, "month_mark") is not None
        if not has_month and not sentence.starting(mark.end, "season"):
            return None
        year = 2000 + number.value
        return _Number(year if self._is_year(year) else year - 100, mark.end)

    def _with_year(self, start: int, parts: _Parts) -> DatePhrase | None:
        values = parts.values
        year = values["year"]
        if "month" in values:
            day = values.get("day")
            period = self._calendar_period(year, values["month"], day, start, parts.end)
        elif "season" in values:
            period = periods.season_of_year(year, self._first_month_of(values["season"]))
        elif values.keys() == {"year"}:
            form = "year" if parts.is_year_bare else "whole"
            return DatePhrase(start, parts.end, periods.years(year), form, year)
        else:
            return None
        return DatePhrase(start, parts.end, period, year=year)

    def _without_year(self, start: int, parts: _Parts) -> DatePhrase | None:
        values = parts.values
        if parts.is_month_short and "day" not in values:
            return None  # "mar", "set" and "ago" are words too
        if "last" in values and "day" not in values:
            period = self._latest(values)
            return DatePhrase(start, parts.end, period) if period else None
        month = values.get("month")
        day = values.get("day")
        if month is None or not 1 <= month <= 12 or "last" in values:
            return None  # a season alone is something that a picture shows
        leap_year = 2000
        if day is not None and day <= 31:
            self._calendar_period(leap_year, month, day, start, parts.end)
        elif day is not None:
            return None
        return DatePhrase(start, parts.end, Period(months=(month,), day=day), "yearless")

    def _latest(self, values: dict[str, int]) -> Period | None:
        must_be_over = bool(values["last"])
        if "season" in values:
            first_month = self._first_month_of(values["season"])
            return periods.latest_season(first_month, self._today, must_be_over)
        if 1 <= values.get("month", 0) <= 12:
            return periods.latest_months(values["month"], 1, self._today, must_be_over)
        if "weekday" in values:
            return periods.latest_weekday(values["weekday"], self._today, must_be_over)
        return None

    def _first_month_of(self, northern_month: int) -> int:
        return (northern_month + 5) % 12 + 1 if self._is_southern else northern_month


def _month_and_day(year_last: re.Match[str]) -> tuple[str, str | None]:
    """Tell the month from the day in 14.07.2019, 7/14/2019 or 07/2019."""
    first, separator, second, _, year = year_last.groups()
    if first is None:
        return second, None
    is_day_first = separator == "." or int(first) > 12 or int(first) == int(second)
    if is_day_first:
        return second, first
    if int(second) > 12:
        return first, second
    raise UsageError(
        f"“{year_last[0]}” could have the day or the month first; "
        f"write the year first, as {year}-{int(first):02}-{int(second):02}."
    )


def _chinese_number(characters: str) -> int:
    """Read 二零一九 digit by digit, and 二十三 by its tens."""
    tens, ten, ones = characters.replace(" ", "").rpartition(_CHINESE_TEN)
    digits = [_CHINESE_DIGITS.get(character, 0) for character in ones[:5]]
    value = sum(digit * 10**power for power, digit in enumerate(reversed(digits)))
    if not ten:
        return value
    return 10 * _CHINESE_DIGITS.get(tens, 1) + value
