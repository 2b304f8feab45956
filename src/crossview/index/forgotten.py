"""Forgotten files stay forgotten when they move. A copy of one is a new file."""

from collections import defaultdict
from pathlib import Path

from crossview.index.catalog import Catalog
from crossview.index.records import Place
from crossview.media.files import content_id_or_none
from crossview.media.walk import Walk


class Forgotten:
    def __init__(self, catalog: Catalog) -> None:
        self._paths: dict[str | None, list[Path]] = defaultdict(list)  # where each content was forgotten
        for root in catalog.settings.roots:
            for relative, contents in root.forgotten.items():
                for content in contents:
                    self._paths[content].append(Path(root.path, relative))
        for root in catalog.settings.roots if self._paths else []:
            for place in catalog.present(root):  # an identical file stayed in the index
                self._paths.pop(place.content, None)
        self._by_size: dict[Path, dict[int, list[Path]]] = {}

    def has_moved(self, place: Place) -> bool:
        """Whether it has a forgotten content that is no longer in one of the places where it was forgotten."""
        return any(not self._holds(path, place) for path in self._paths.get(place.content, ()))

    def _holds(self, path: Path, place: Place) -> bool:
        if path not in self._by_size:
            self._by_size[path] = defaultdict(list)
            for found in Walk(path, with_audio=True):
                self._by_size[path][found.size].append(path / found.relative)
        return place.content in map(content_id_or_none, self._by_size[path][place.size])
