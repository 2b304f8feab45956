"""The record of what the scans have skipped, from which `status` counts.

It lists paths and not counts, so that a scan of one folder, or a `forget`, can replace just its
part. It has a file of its own, because every search reads the settings. If the file is lost or
damaged, the next scan makes it again.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from crossview.index.store.roots import Root, enclosing
from crossview.media.unread_formats import suffix_of
from crossview.media.walk import Skip, Walk
from crossview.storage import read_derived, write_json

_RECORD_FILE = "skipped.json"


class SkipCounts(NamedTuple):
    """Counts what was skipped, by the reason."""

    passed_over: dict[str, int]  # files by their extension, the most frequent first
    in_cloud: int
    folders_in_cloud: int
    preview_folders: int


def _count_skipped(skipped_by_walks: Iterable[Mapping[str, str]]) -> SkipCounts:
    """Add up what several walks have skipped. Each gives a reason for each of its paths."""
    reasons = Counter[str]()
    suffixes = Counter[str]()
    for skipped in skipped_by_walks:
        reasons.update(skipped.values())
        suffixes.update(suffix_of(path) for path in skipped if skipped[path] == Skip.FORMAT)
    most_frequent_first = sorted(suffixes, key=lambda suffix: (-suffixes[suffix], suffix))
    return SkipCounts(
        passed_over={suffix: suffixes[suffix] for suffix in most_frequent_first},
        in_cloud=reasons[Skip.CLOUD_FILE],
        folders_in_cloud=reasons[Skip.CLOUD_FOLDER],
        preview_folders=reasons[Skip.PREVIEWS],
    )


@dataclass
class _Walked:
    """What the walks of one scan have seen of one root."""

    paths: set[str] = field(default_factory=set)  # at which they began
    hidden_folders: set[str] = field(default_factory=set)  # that they could not look into
    skipped: dict[str, str] = field(default_factory=dict)

    def covers(self, path: str) -> bool:
        """Tell whether the walks would have met this path."""
        at_or_above = enclosing(path)
        if self.paths.isdisjoint(at_or_above):
            return False
        return self.hidden_folders.isdisjoint(at_or_above)


class SkippedPaths:
    """Holds why each path was skipped, by the root's id and then by the path in that root."""

    def __init__(self, index_folder: Path, roots: Sequence[Root]) -> None:
        self._file = index_folder / _RECORD_FILE
        self._roots = roots
        stored = read_derived(self._file)
        self._stored: dict[str, dict[str, str]] = stored if _is_well_formed(stored) else {}
        self._walked: dict[str, _Walked] = {}

    def counts(self) -> SkipCounts:
        """Count what is skipped in the whole index."""
        return _count_skipped(self._in_root(root) for root in self._roots)

    def counts_of_walks(self) -> SkipCounts:
        """Count what the walks have skipped that `add_walk` was told of."""
        return _count_skipped(walked.skipped for walked in self._walked.values())

    def add_walk(self, root: Root, walk: Walk, hidden_folders: Sequence[str]) -> None:
        """Let a finished walk replace the record of its path, but for `hidden_folders`."""
        walked = self._walked.setdefault(root.id, _Walked())
        walked.paths.add(walk.below)
        walked.hidden_folders.update(hidden_folders)
        walked.skipped.update(walk.skipped)

    def save(self) -> None:
        """Write the record without what has been forgotten, unless the file holds just that."""
        by_root = {root.id: self._in_root(root) for root in self._roots}
        record = {root_id: skipped for root_id, skipped in by_root.items() if skipped}
        if not record:
            self._file.unlink(missing_ok=True)
        elif record != self._stored:
            write_json(self._file, record)

    def _in_root(self, root: Root) -> dict[str, str]:
        stored = self._stored.get(root.id, {})
        if root.id not in self._walked and not root.forgotten:
            return stored
        walked = self._walked.get(root.id, _Walked())
        skipped = dict(walked.skipped)
        for path in stored.keys() - skipped.keys():
            is_forgotten = not root.forgotten.keys().isdisjoint(enclosing(path))
            if not is_forgotten and not walked.covers(path):
                skipped[path] = stored[path]
        return skipped


def _is_well_formed(stored: object) -> bool:
    if not isinstance(stored, dict):
        return False
    for skipped in stored.values():
        if not isinstance(skipped, dict):
            return False
        if not all(isinstance(reason, str) for reason in skipped.values()):
            return False
    return True
