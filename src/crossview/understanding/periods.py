"""Stretches of the calendar, and the arithmetic that makes them from what a query says."""

import calendar
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta

_MONTHS_PER_SEASON = 3
_SATURDAY = 5
_DAYS_PER_UNIT = {"day": 1, "week": 7, "weekend": 7}


@dataclass(frozen=True)
class Period:
    """When a file has to be taken. Every field that is set has to hold."""

    after: datetime | None = None  # this instant passes
    before: datetime | None = None  # this one does not
    months: tuple[int, ...] = ()  # in any year, from 1 for January
    day: int | None = None  # of those months
    any_of: tuple["Period", ...] = ()  # as in "2017 and 2026"

    def __str__(self) -> str:
        """Describe it briefly: "2019", "2019-07", "before 2018" or "every July"."""
        if self.any_of:
            return " or ".join(map(str, self.any_of))
        month_names = ", ".join(calendar.month_name[month] for month in self.months)
        if self.after is None and self.before is None:
            return f"every {month_names} {self.day or ''}".strip()
        limits = self._limits()
        return f"{limits} ({month_names})" if self.months else limits

    def _limits(self) -> str:
        date_format = self._shortest_format()
        first = self.after.strftime(date_format) if self.after else None
        if self.before is None:
            return f"since {first}"
        if first is None:
            return f"before {self.before.strftime(date_format)}"
        last = (self.before - timedelta(days=1)).strftime(date_format)
        return first if first == last else f"{first} to {last}"

    def _shortest_format(self) -> str:
        limits = [limit for limit in (self.after, self.before) if limit]
        if any(limit.day != 1 for limit in limits):
            return "%Y-%m-%d"
        if any(limit.month != 1 for limit in limits):
            return "%Y-%m"
        return "%Y"


def union(alternatives: Sequence[Period]) -> Period:
    """Return the time that lies in any of these periods."""
    parts = [part for period in alternatives for part in period.any_of or [period]]
    if len(parts) == 1:
        return parts[0]
    afters = [part.after for part in parts if part.after]
    befores = [part.before for part in parts if part.before]
    return Period(
        after=min(afters) if len(afters) == len(parts) else None,
        before=max(befores) if len(befores) == len(parts) else None,
        any_of=tuple(parts),
    )


def combined(periods: Sequence[Period]) -> Period | None:
    """Return the time that several dates in one query mean together.

    Dates of one sort are alternatives: "2018 and 2020", "in May or in June". Dates of different
    sorts narrow each other: "in July, after 2015 and before 2018".
    """
    if not periods:
        return None
    closed = [period for period in periods if period.after and period.before]
    recurring = [period for period in periods if not period.after and not period.before]
    limits = [period for period in periods if period not in closed + recurring]
    if closed:
        limits.append(union(closed))
    afters = [period.after for period in limits if period.after]
    befores = [period.before for period in limits if period.before]
    after = max(afters, default=None)
    before = min(befores, default=None)
    if after and before and after >= before:  # "before 2010 or after 2020"
        return union(periods)

    pattern = union(closed or recurring or [Period()])
    if closed and recurring:
        pattern = replace(pattern, months=sum((period.months for period in recurring), ()))
    return replace(pattern, after=after, before=before)


def years(first: int, count: int = 1) -> Period:
    """Return whole years."""
    return months(first, 1, 12 * count)


def months(year: int, first: int, count: int = 1) -> Period:
    """Return whole months. `first` may lie outside 1 to 12, and then counts into other years."""
    return Period(_month_start(year, first), _month_start(year, first + count))


def days(first: date, count: int = 1) -> Period:
    """Return whole days."""
    start = datetime(first.year, first.month, first.day)
    return Period(start, start + timedelta(days=count))


def _month_start(year: int, month: int) -> datetime:
    whole_years, month_index = divmod(month - 1, 12)
    return datetime(year + whole_years, month_index + 1, 1)


def season_of_year(year: int, first_month: int) -> Period:
    """Return a year's season. A year has two ends of a winter, and people mean either."""
    if first_month != 12:
        return months(year, first_month, _MONTHS_PER_SEASON)
    return Period(datetime(year, 1, 1), datetime(year + 1, 3, 1), months=(12, 1, 2))


def latest_months(first_month: int, count: int, today: date, must_be_over: bool) -> Period:
    """Return the last time that these months came round. They may still be going on."""
    year = today.year
    while True:
        period = months(year, first_month, count)
        limit = period.before if must_be_over else period.after
        assert limit is not None
        if limit.date() <= today:
            return period
        year -= 1


def latest_season(first_month: int, today: date, must_be_over: bool) -> Period:
    """Do what `latest_months` does, for a season."""
    return latest_months(first_month, _MONTHS_PER_SEASON, today, must_be_over)


def latest_weekday(weekday: int, today: date, must_be_over: bool) -> Period:
    """Do what `latest_months` does, for a weekday. Monday is 0."""
    days_ago = (today.weekday() - weekday) % 7
    if days_ago == 0 and must_be_over:
        days_ago = 7
    return days(today - timedelta(days=days_ago))


def units_ago(unit: str, count: int, today: date) -> Period:
    """Return the year, month, week, weekend or day that lies so many back. Zero is this one."""
    if unit == "year":
        return years(today.year - count)
    if unit == "month":
        return months(today.year, today.month - count)
    day_then = today - timedelta(days=count * _DAYS_PER_UNIT[unit])
    monday = day_then - timedelta(days=day_then.weekday())
    if unit == "week":
        return days(monday, 7)
    if unit == "weekend":
        return days(monday + timedelta(days=_SATURDAY), 2)
    return days(day_then)


def recent_units(unit: str, count: int, today: date) -> Period:
    """Return the time from so many years, months, weeks or days ago until now."""
    if unit in _DAYS_PER_UNIT:
        return Period(days(today - timedelta(days=count * _DAYS_PER_UNIT[unit])).after)
    month_count = 12 * count if unit == "year" else count
    month_start = _month_start(today.year, today.month - month_count)
    _, month_length = calendar.monthrange(month_start.year, month_start.month)
    return Period(month_start.replace(day=min(today.day, month_length)))
