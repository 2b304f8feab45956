"""The index as a search reads it: arrays that are mapped from one file, with no table scan and no LanceDB."""

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from crossview.errors import NotFoundError
from crossview.index.search.ranking import Gallery
from crossview.index.search.words import Words
from crossview.index.snapshot.approximate import ApproximateIndex
from crossview.index.snapshot.arrays import Arrays, section
from crossview.index.snapshot.inverted_index import matching
from crossview.index.snapshot.vector_file import StoredVectors
from crossview.index.store.roots import Root
from crossview.index.store.schemas import KINDS, FileEntry
from crossview.index.store.store import IndexSettings


class Snapshot:
    """Item i of the gallery has contents[i], taken_at[i], entries_of(i), and so on."""

    def __init__(self, settings: IndexSettings, arrays: Arrays, vectors: StoredVectors) -> None:
        self.settings, self._arrays, self._vectors = settings, arrays, vectors
        current = {
            root.id: root for root in settings.roots
        }  # the bundle of a large index may lag behind a scan
        self._root_ids = [id for id, _ in arrays["roots"]]
        self.roots = {id: current.get(id) or Root(id, path, []) for id, path in arrays["roots"]}
        self.contents, self.items = _Contents(arrays["contents"]), _Numbers(arrays["contents"])
        self.taken_at, self.durations = arrays["taken_at"], arrays["duration_s"]
        self.widths, self.heights = arrays["width"], arrays["height"]
        self.photo_hashes = arrays["photo_hashes"]
        self.mean: np.ndarray = arrays["mean"]
        self._by_root: dict[str, np.ndarray] = {}
        self._last_under: dict[Path, np.ndarray] = {}  # scrolling and rewording ask the same again
        self._entries = section("places", arrays)
        self.codes = ApproximateIndex(**section("codes", arrays)) if arrays["has_codes"] else None
        # For each of the codes; -1 if its file is gone.
        self.coded_rows, self.coded_items = arrays.get("coded_rows"), arrays.get("coded_items")

    @cached_property
    def gallery(self) -> Gallery:
        """Its vectors stay on the disk if there are codes to search in their place."""
        vectors: Any = self._vectors if self.codes else self._vectors[:]
        return Gallery(vectors, self._arrays["spans"], self._arrays["bounds"])

    @cached_property
    def words(self) -> Words:
        return Words(section("words", self._arrays), len(self.contents))

    def item_of(self, content: str) -> int:
        if content not in self.items:
            raise NotFoundError("That file is not in the index.")
        return self.items[content]

    def kind(self, item: int) -> str:
        return KINDS[self._arrays["kind"][item]]

    def of_kind(self, kind: str) -> np.ndarray:
        """(I,)"""
        return self._arrays["kind"] == KINDS.index(kind)

    def entries_of(self, item: int) -> list[FileEntry]:
        return [self.entry(number) for number in range(*self._entries["bounds"][item : item + 2])]

    def entry(self, number: int) -> FileEntry:
        columns = self._entries
        root, relative = (
            self._root_ids[columns["root"][number]],
            os.fsdecode(columns["relative"][number].as_py()),
        )
        size, mtime_ns, ctime_ns, inode = columns["stamps"][number].tolist()
        return FileEntry(
            root, relative, size, mtime_ns, ctime_ns, inode, self.contents[columns["item"][number]]
        )

    def entries_in(self, root: Root) -> Sequence[FileEntry]:
        if root.id not in self._by_root:
            self._by_root[root.id] = np.flatnonzero(
                self._entries["root"] == self._root_ids.index(root.id)
            )
        return _Entries(self, self._by_root[root.id])

    def path(self, entry: FileEntry) -> Path:
        return Path(self.roots[entry.root].path, entry.relative)

    @property
    def copied(self) -> np.ndarray:
        """Which items are in more than one place: (I,)."""
        return np.diff(self._entries["bounds"]) > 1

    def under(self, path: Path) -> np.ndarray:
        """Which items have a place at or below the path: (I,)."""
        if (known := self._last_under.get(path)) is not None:
            return known
        found, entries = np.zeros(len(self.contents), bool), self._entries
        for number, root in enumerate(self.roots.values()):
            if Path(root.path).is_relative_to(path):
                found[entries["item"][entries["root"] == number]] = True
            elif below := root.relative(path):
                pattern = "^" + "".join(f"\\x{byte:02x}" for byte in os.fsencode(below)) + "(/|$)"
                numbers = matching(entries["relative"], pattern)
                found[entries["item"][numbers[entries["root"][numbers] == number]]] = True
        self._last_under = {path: found}
        return found

    @cached_property
    def newest_first(self) -> np.ndarray:
        return np.argsort(self.taken_at, kind="stable")[::-1]

    @cached_property
    def typical_vector(self) -> np.ndarray:
        """What all pictures have in common. The mean of a few is mostly those few, so it counts for less."""
        return self.mean * len(self._vectors) / (len(self._vectors) + 50)


class _Contents(Sequence[str]):
    def __init__(self, ids: np.ndarray) -> None:
        self._ids = ids

    def __len__(self) -> int:
        return len(self._ids)

    def __getitem__(self, item: Any) -> Any:
        return self._ids[item].decode()


class _Numbers(Mapping[str, int]):
    """The item of each content. The ids are sorted."""

    def __init__(self, ids: np.ndarray) -> None:
        self._ids = ids

    def __len__(self) -> int:
        return len(self._ids)

    def __iter__(self) -> Iterator[str]:
        return iter(_Contents(self._ids))

    def __getitem__(self, content: str) -> int:
        id = content.encode(errors="replace")
        item = int(self._ids.searchsorted(np.array(id, self._ids.dtype)))
        if item == len(self._ids) or self._ids[item] != id:
            raise KeyError(content)
        return item


class _Entries(Sequence[FileEntry]):
    def __init__(self, snapshot: Snapshot, numbers: np.ndarray) -> None:
        self._snapshot, self._numbers = snapshot, numbers

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, which: Any) -> Any:
        numbers = self._numbers[which]
        return (
            _Entries(self._snapshot, numbers)
            if isinstance(which, slice)
            else self._snapshot.entry(numbers)
        )
