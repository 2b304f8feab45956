"""Values that are filed under paths, and can be found from above or below without trying each."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Generic, TypeVar

Value = TypeVar("Value")


class PathMap(Generic[Value]):
    """A map from paths to values, in which several values may share a path.

    A look-up takes time for the depth of the path and for what it finds, whatever the map's size.
    """

    def __init__(self) -> None:
        self._values: dict[Path, list[Value]] = {}
        # For each folder, the paths at or below it. The inner dict serves as an ordered set.
        self._paths_below: dict[Path, dict[Path, None]] = defaultdict(dict)

    def __bool__(self) -> bool:
        return bool(self._values)

    def add(self, path: Path, value: Value) -> None:
        """File a value under a path, after any that are there."""
        self._values.setdefault(path, []).append(value)
        for folder in (path, *path.parents):
            self._paths_below[folder][path] = None

    def remove(self, path: Path, value: Value) -> None:
        """Take this very object out from under a path. Values that only equal it stay."""
        self._values[path] = [filed for filed in self._values[path] if filed is not value]

    def at(self, path: Path) -> list[Value]:
        """Return the values of this path alone."""
        return list(self._values.get(path, ()))

    def at_or_above(self, path: Path) -> list[Value]:
        """Return the values of this path and of the folders that hold it, the nearest first."""
        return self._at_each([path, *path.parents])

    def at_or_below(self, path: Path) -> list[Value]:
        """Return the values of this path and of all paths inside it."""
        return self._at_each(self._paths_below.get(path, ()))

    def _at_each(self, paths: Iterable[Path]) -> list[Value]:
        values: list[Value] = []
        for path in paths:
            values += self._values.get(path, ())
        return values
