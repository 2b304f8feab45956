"""What a scan does about files that are only in the cloud, none of which it may open.

One that was indexed before it left the disk keeps its entry, and so stays searchable. Any other
waits until the user has downloaded it.
"""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping

from crossview.index.ingest.catalog import Catalog
from crossview.index.store.roots import enclosing
from crossview.index.store.schemas import FileEntry
from crossview.media.walk import Skip


class CloudFiles:
    """Gathers what the walks of one scan have found to be only in the cloud."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._paths_by_root: dict[str, set[str]] = {}  # of files and of folders
        self._unindexed: list[FileEntry] = []

    def __bool__(self) -> bool:
        return bool(self._paths_by_root)

    def add_paths(self, root_id: str, skipped: Mapping[str, Skip]) -> None:
        """Take note of the cloud's files and folders among what a walk has skipped."""
        reasons = (Skip.CLOUD_FILE, Skip.CLOUD_FOLDER)
        paths = [path for path, reason in skipped.items() if reason in reasons]
        if paths:
            self._paths_by_root.setdefault(root_id, set()).update(paths)

    def add_unindexed(self, placeholder: FileEntry) -> None:
        """Take note of a placeholder at a path where the index has no file."""
        self._unindexed.append(placeholder)

    def holds(self, entry: FileEntry) -> bool:
        """Tell whether an entry's file, or a folder above it, is only in the cloud."""
        paths = self._paths_by_root.get(entry.root)
        return paths is not None and not paths.isdisjoint(enclosing(entry.relative))

    def moved_files(self, complete: set[str]) -> Iterator[FileEntry]:
        """Yield the placeholders that are indexed files under new paths, each with its content.

        `complete` holds the contents that need no decoding.
        """
        if not self._unindexed:
            return
        by_stamp = defaultdict(list)
        for entry in self._catalog.all_entries():
            if entry.content in complete:
                by_stamp[_stamp(entry)].append(entry)

        for placeholder in self._unindexed:
            for earlier in by_stamp.get(_stamp(placeholder), ()):
                if earlier.state == "gone" or not os.path.lexists(self._catalog.path_of(earlier)):
                    # It keeps the earlier time of change, so it is checked once it is downloaded.
                    yield earlier._replace(
                        root=placeholder.root, relative=placeholder.relative, state="present"
                    )
                    break


def _stamp(entry: FileEntry) -> tuple[object, ...]:
    """Return what a move leaves as it was. Where there is no inode, the name has to stay too."""
    _, _, name = entry.relative.rpartition("/")
    return entry.inode or name, entry.size, entry.mtime_ns
