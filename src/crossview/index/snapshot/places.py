"""The places at which a library has files. Shapes: I items."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from crossview.errors import UsageError


@dataclass(frozen=True)
class NamedPlace:
    """What the query parser needs to know of a place; see its `KnownPlace`."""

    label: str
    is_ordinary_word: bool
    is_country: bool


class LibraryPlaces:
    """Looks places up by the names in the files' tags."""

    is_southern = False  # whether most files were taken south of the equator

    def __init__(self, tagged_places: pa.Array) -> None:
        self._parts = [(place or "").casefold().split(", ") for place in tagged_places.to_pylist()]

    def named(self, name: str) -> NamedPlace | None:
        """Return the place of this name, or None if the library has no file there."""
        if not any(name.casefold() in parts for parts in self._parts):
            return None
        return NamedPlace(name, is_ordinary_word=False, is_country=False)

    def items_at(self, name: str) -> np.ndarray:
        """Return whether each item is at a place (I,). Raise UsageError for an unknown name."""
        if self.named(name) is None:
            raise UsageError(f"There is no place {name!r}.")
        return np.array([name.casefold() in parts for parts in self._parts], bool)
