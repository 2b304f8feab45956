"""The files of an index, as an extractor sees them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from crossview.index.store.roots import Root
from crossview.index.store.schemas import FileEntry
from crossview.index.store.store import Store


@dataclass(frozen=True)
class IndexedFile:
    """A file that the index holds. Identical copies are several of these with one `content`."""

    content: str
    kind: str
    duration_s: float  # zero for a photo
    root: Root
    entry: FileEntry

    @property
    def path(self) -> Path:
        return Path(self.root.path, self.entry.relative)


def indexed_files(
    store: Store, roots: Iterable[Root], entries: Iterable[FileEntry], kinds: Sequence[str]
) -> list[IndexedFile]:
    """Return the present files of these kinds among the entries, whether online or not."""
    quoted_kinds = ", ".join(f"'{kind}'" for kind in kinds)
    rows = store.read("contents", ["content", "kind", "duration_s"], f"kind IN ({quoted_kinds})")
    facts_by_content = {row["content"]: row for row in rows.to_pylist()}
    roots_by_id = {root.id: root for root in roots}

    files = []
    for entry in entries:
        facts = facts_by_content.get(entry.content)
        if facts and entry.state == "present" and entry.root in roots_by_id:
            duration_s = facts["duration_s"] or 0.0
            root = roots_by_id[entry.root]
            files.append(IndexedFile(facts["content"], facts["kind"], duration_s, root, entry))
    return files
