"""Forgotten files stay forgotten when they move. A copy of one is a new file."""

from collections import defaultdict
from pathlib import Path

from crossview.index.ingest.catalog import Catalog
from crossview.index.ingest.forgotten_paths import all_rules
from crossview.index.store.schemas import FileEntry
from crossview.media.files import family_of, has_content
from crossview.media.walk import Walk


class Forgotten:
    """Recognises forgotten files for one scan."""

    def __init__(self, catalog: Catalog) -> None:
        self._folders = {root.id: root.path for root in catalog.settings.roots}
        # Each forgotten content with the path where it was forgotten. A large video can bear either
        # of two ids, which share their family.
        self._by_family: dict[str, list[tuple[str, Path]]] = defaultdict(list)
        for rule in all_rules(catalog.settings):
            for content in rule.contents:
                self._by_family[family_of(content)].append((content, rule.path))
        self._indexed: set[str | None] = set()
        if self._by_family:
            self._indexed = {
                entry.content for root in catalog.settings.roots for entry in catalog.present(root)
            }
        self._files_by_size: dict[Path, dict[int, list[Path]]] = {}

    def has_moved(self, entry: FileEntry) -> bool:
        """Tell whether the file's content has left a path where it was forgotten."""
        if entry.content is None or entry.content in self._indexed:  # an identical file stayed
            return False
        for content, path in self._by_family.get(family_of(entry.content), ()):
            file = Path(self._folders[entry.root], entry.relative)
            is_same = content == entry.content or has_content(file, content)
            if is_same and not self._holds(path, content, entry.size):
                return True
        return False

    def _holds(self, path: Path, content: str, size: int) -> bool:
        if path not in self._files_by_size:
            by_size = defaultdict(list)
            for found in Walk(path, with_audio=True):
                by_size[found.size].append(path / found.relative)
            self._files_by_size[path] = by_size
        return any(has_content(file, content) for file in self._files_by_size[path].get(size, ()))
