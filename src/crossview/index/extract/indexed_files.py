"""The files of an index, as an extractor sees them."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from crossview.index.store.roots import Root
from crossview.index.store.schemas import FileEntry
from crossview.index.store.store import Store


class IndexedFile(NamedTuple):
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
    # Whole columns are converted at once, as every scan does this for every file.
    row_numbers = dict(zip(rows["content"].to_numpy().tolist(), range(len(rows))))
    stored_kinds = rows["kind"].to_numpy().tolist()
    durations_s = rows["duration_s"].fill_null(0).to_numpy().tolist()
    roots_by_id = {root.id: root for root in roots}

    files = []
    for entry in entries:
        content = entry.content or ""
        if content in row_numbers and entry.state == "present" and entry.root in roots_by_id:
            number = row_numbers[content]
            root = roots_by_id[entry.root]
            files.append(
                IndexedFile(content, stored_kinds[number], durations_s[number], root, entry)
            )
    return files
