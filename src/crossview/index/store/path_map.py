"""Values that are filed under paths, and can be found from above or below without trying each."""

from collections import defaultdict
from pathlib import Path
from typing import Generic, TypeVar

Value = TypeVar("Value")


class PathMap(Generic[Value]):
    """Several values may share a path. A look-up costs the depth of the path and what it finds."""

    def __init__(self) -> None:
        self._values: dict[Path, list[Value]] = {}
        # For each folder, the paths at or below it. The inner dict serves as an ordered set.
        self._paths_below: dict[Path, dict[Path, None]] = defaultdict(dict)

    def __bool__(self) -> bool:
        return bool(self._values)

    def add(self, path: Path, value: Value) -> None:
        self._values.setdefault(path, []).append(value)
        for folder in (path, *path.parents):
            self._paths_below[folder][path] = None

    def remove(self, path: Path, value: Value) -> None:
        self._values[path] = [each for each in self._values[path] if each is not value]

    def at(self, path: Path) -> list[Value]:
        return list(self._values.get(path, ()))

    def at_or_above(self, path: Path) -> list[Value]:
        """Return the values of this path and of the folders that hold it, the nearest first."""
        return [value for folder in (path, *path.parents) for value in self.at(folder)]

    def at_or_below(self, path: Path) -> list[Value]:
        return [value for each in self._paths_below.get(path, ()) for value in self.at(each)]
