"""Narrowing a search by kind, folder and date. Shapes: I items."""

import os
import re
import unicodedata
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path

import numpy as np

from crossview.errors import UsageError
from crossview.index.snapshot.snapshot import Snapshot
from crossview.index.store.schemas import KINDS
from crossview.storage import PathLike, absolute, spelled_as_on_disk

DateLike = str | date | int | np.datetime64  # a number is a year

# A year, perhaps with a month and a day: "2024", "2024-07", "2024/7/31" or "2024. 7. 31.".
_YEAR_MONTH_DAY = r"(\d{4})(?:[-/.] ?(\d\d?)(?:[-/.] ?(\d\d?))?)?\.?"


@dataclass(frozen=True)
class Filters:
    """What a file has to be for a search to find it. None, or no spellings, lets all files pass."""

    kind: str | None
    under: tuple[str, ...]  # spellings of one path, each ending in a separator
    after: datetime | None  # this instant passes
    before: datetime | None  # this one does not

    @classmethod
    def parse(
        cls,
        kind: str | None,
        under: PathLike | None,
        after: DateLike | None,
        before: DateLike | None,
    ) -> "Filters":
        """Return the filters that a user gave, or raise `UsageError` for one that is wrong."""
        filters = cls(_parse_kind(kind), _spellings(under), _parse_date(after), _parse_date(before))
        if filters.after and filters.before and filters.after >= filters.before:
            raise UsageError(f"No date is both from {after} on and before {before}.")
        return filters

    def allowed(self, snapshot: Snapshot) -> np.ndarray:
        """Return whether each of the snapshot's items passes: (I,)."""
        if self.under:
            allowed = self._items_under(snapshot)
        else:
            allowed = np.ones(len(snapshot.contents), bool)
        if self.kind:
            allowed &= snapshot.of_kind(self.kind)
        # A file of which only the year is known passes wherever it may have been taken.
        if self.after:
            allowed &= snapshot.descriptions.last_instants >= np.datetime64(self.after)
        if self.before:
            allowed &= snapshot.descriptions.dates < np.datetime64(self.before)
        return allowed

    def holds(self, path: Path) -> bool:
        """Tell whether a path passes `under`. An item that passes may have copies that do not."""
        if not self.under:
            return True
        return _with_separator(path).startswith(self.under)

    def _items_under(self, snapshot: Snapshot) -> np.ndarray:
        """Return whether each item has a path that passes `under`: (I,)."""
        is_under = np.zeros(len(snapshot.contents), bool)
        for spelling in set(self.under):
            is_under |= snapshot.under(Path(spelling))
        path = Path(self.under[0])
        if not is_under.any() and not os.path.exists(path):
            raise UsageError(f"{path} does not exist, and the index has nothing there.")
        return is_under


def _parse_kind(given: str | None) -> str | None:
    if given is None:
        return None
    kind = given.lower().removesuffix("s")
    if kind not in KINDS:
        raise UsageError(f"There is no kind {kind!r}; choose photo, video or audio.")
    return kind


def _spellings(path: PathLike | None) -> tuple[str, ...]:
    """Return a path with its links resolved, and as it was typed.

    A file below a link inside a root is known by the link's name.
    """
    if path is None:
        return ()
    resolved = absolute(path)
    as_typed = os.path.abspath(os.path.expanduser(path))
    spellings = (resolved, spelled_as_on_disk(as_typed), as_typed)
    return tuple(_with_separator(spelling) for spelling in spellings)


def _with_separator(path: PathLike) -> str:
    """End a path in a separator, so that "trip" is no prefix of "trips"."""
    return os.path.join(path, "")


def _parse_date(given: DateLike | None) -> datetime | None:
    """Return the first instant of a year, a month or a day, or the instant of an ISO time.

    The year has to come first, so that nothing is ambiguous.
    """
    if given is None:
        return None
    text = unicodedata.normalize("NFKC", str(given)).strip()
    match = re.fullmatch(_YEAR_MONTH_DAY, text)
    try:
        if match is None:
            return datetime.fromisoformat(text).replace(tzinfo=None)
        year, month, day = match.groups(default="1")
        return datetime(int(year), int(month), int(day))
    except ValueError:
        raise UsageError(
            f"{text!r} is not a date; write it with the year first, as 2024, 2024-07 or 2024-07-31."
        ) from None
