"""Narrowing a search by kind, folder and date."""

import contextlib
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
from crossview.storage import PathLike, absolute

DateLike = str | date | int | np.datetime64  # a number is a year


@dataclass(frozen=True)
class Filters:
    kind: str | None
    under: tuple[str, ...]  # spellings of one path, each ending in a separator
    after: datetime | None
    before: datetime | None

    @classmethod
    def parse(
        cls,
        kind: str | None,
        under: PathLike | None,
        after: DateLike | None,
        before: DateLike | None,
    ) -> "Filters":
        if kind is not None and (kind := kind.lower().removesuffix("s")) not in KINDS:
            raise UsageError(f"There is no kind {kind!r}; choose photo, video or audio.")
        # As typed and with links resolved: a file below a link inside a root is known by the link's name.
        paths = (
            []
            if under is None
            else [str(absolute(under)), os.path.abspath(os.path.expanduser(under))]
        )
        filters = cls(
            kind, tuple(os.path.join(path, "") for path in paths), _day(after), _day(before)
        )
        if filters.after and filters.before and filters.after >= filters.before:
            raise UsageError(f"No date is both from {after} on and before {before}.")
        return filters

    def allowed(self, snapshot: Snapshot) -> np.ndarray:
        """Which of the snapshot's items pass: (I,)."""
        allowed = np.full(len(snapshot.contents), not self.under)
        if self.under:
            for path in set(self.under):
                allowed |= snapshot.under(Path(path))
            if not allowed.any() and not os.path.exists(Path(self.under[0])):
                raise UsageError(
                    f"{Path(self.under[0])} does not exist, and the index has nothing there."
                )
        if self.kind:
            allowed &= snapshot.of_kind(self.kind)
        if self.after:
            allowed &= snapshot.taken_at >= np.datetime64(self.after)
        if self.before:
            allowed &= snapshot.taken_at < np.datetime64(self.before)
        return allowed

    def holds(self, path: Path) -> bool:
        return not self.under or os.path.join(path, "").startswith(self.under)


def _day(given: DateLike | None) -> datetime | None:
    """The first instant of a year, a month or a day. The year comes first, so that nothing is ambiguous."""
    if given is None:
        return None
    text = unicodedata.normalize("NFKC", str(given)).strip()
    with contextlib.suppress(ValueError):
        if found := re.fullmatch(r"(\d{4})(?:[-/.] ?(\d\d?)(?:[-/.] ?(\d\d?))?)?\.?", text):
            year, month, day = (int(part or 1) for part in found.groups())
            return datetime(year, month, day)
        return datetime.fromisoformat(text).replace(tzinfo=None)
    raise UsageError(
        f"{text!r} is not a date; write it with the year first, as 2024, 2024-07 or 2024-07-31."
    )
