"""Which of the paths that the index holds under one content id have the same bytes right now."""

import contextlib
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from crossview.errors import UnreadableError
from crossview.hits import Hit
from crossview.index.snapshot.filters import Filters
from crossview.index.snapshot.hit_maker import HitMaker
from crossview.index.snapshot.snapshot import Snapshot
from crossview.index.store.schemas import FileEntry
from crossview.index.store.store import Store
from crossview.media.files import is_sampled, whole_checksum


@dataclass(frozen=True)
class _File:
    path: Path
    entry: FileEntry
    is_untouched: bool  # an edit can put the modification time back, but not the time of change


class IdenticalFiles:
    """People delete files on this word, so the index is believed only where it has seen every byte."""

    def __init__(self, snapshot: Snapshot, store: Store, filters: Filters) -> None:
        self._snapshot = snapshot
        self._store = store
        self._filters = filters
        self._maker = HitMaker(snapshot)
        self._sets: dict[int, list[Hit]] = {}

    def main_set(self, item: int) -> Hit | None:
        """Return the set that stands for the item, or None if none of its files is at hand."""
        return next(iter(self.sets(item)), None)

    def sets(self, item: int) -> list[Hit]:
        """Return a hit for each set of identical files among the item's. Nearly always there is one."""
        if item not in self._sets:
            self._sets[item] = self._find_sets(item)
        return self._sets[item]

    def _find_sets(self, item: int) -> list[Hit]:
        files = self._files_at_hand(item)
        hit = self._maker.whole(item)
        if not files or not hit:
            return []
        sets = self._split_by_bytes(files)
        sets.sort(key=lambda same: not any(file.is_untouched for file in same))
        return [
            replace(hit, path=first.path, copies=tuple(file.path for file in rest))
            for first, *rest in sets
        ]

    def _files_at_hand(self, item: int) -> list[_File]:
        """Leave out the files that are away or were plainly edited, and links to one of the others."""
        by_target: dict[Path, _File] = {}
        for entry in sorted(self._snapshot.entries_of(item), key=FileEntry.seniority):
            path = self._snapshot.path(entry)
            with contextlib.suppress(OSError):
                status = path.stat()
                if (status.st_size, status.st_mtime_ns) != (entry.size, entry.mtime_ns):
                    continue
                target = path.resolve()
                if self._filters.holds(path) and (target not in by_target or not path.is_symlink()):
                    by_target[target] = _File(path, entry, status.st_ctime_ns == entry.ctime_ns)
        return list(by_target.values())

    def _split_by_bytes(self, files: list[_File]) -> list[list[_File]]:
        id_covers_all = not any(is_sampled(file.path, file.entry.size) for file in files)
        if len(files) == 1 or (id_covers_all and all(file.is_untouched for file in files)):
            return [files]
        by_checksum = defaultdict(list)
        for file in files:
            with contextlib.suppress(UnreadableError):
                by_checksum[self._checksum(file)].append(file)
        return list(by_checksum.values())

    def _checksum(self, file: _File) -> str:
        if file.is_untouched and is_sampled(file.path, file.entry.size):
            stored = self._stored_checksums.get(_stamped_name(file.entry))
            if stored:
                return stored
        return whole_checksum(file.path)

    @cached_property
    def _stored_checksums(self) -> dict[tuple[object, ...], str]:
        """The snapshot has no checksums, and the store may be newer than it, so stamps must agree."""
        return {
            _stamped_name(entry): entry.checksum
            for entry in self._store.entries()
            if entry.checksum
        }


def _stamped_name(entry: FileEntry) -> tuple[object, ...]:
    return entry.root, entry.relative, entry.size, entry.mtime_ns, entry.ctime_ns
