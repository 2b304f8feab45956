"""How an item of a snapshot becomes a hit."""

from collections.abc import Callable
from pathlib import Path

from crossview.hits import Hit, Moment
from crossview.index.snapshot.filters import Filters
from crossview.index.snapshot.snapshot import Snapshot
from crossview.index.store.roots import has_file, is_within
from crossview.index.store.schemas import FileEntry
from crossview.media.placeholders import is_in_cloud


class HitMaker:
    """Gives items their paths and facts.

    It remembers which drives are connected, so make a new one for each search.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        filters: Filters | None = None,
        is_left_out: Callable[[int], bool] = lambda item: False,
    ) -> None:
        self._snapshot = snapshot
        self._filters = filters
        self._is_left_out = is_left_out
        self._offline_folders_by_root: dict[str, list[str]] = {}

    def hit(self, item: int, best: Moment, others: tuple[Moment, ...] = ()) -> Hit | None:
        """Return the hit for an item's moments, or None if it is left out or was deleted."""
        if self._is_left_out(item):
            return None
        snapshot = self._snapshot
        online_by_path = self._locate(snapshot.entries_of(item))
        path = self._path_to_show(online_by_path)
        if path is None:
            return None
        is_online = online_by_path[path]
        other_paths = [other for other in online_by_path if other != path]
        copies = [other for other in other_paths if online_by_path[other] == is_online]

        kind = snapshot.kind(item)
        tag_fields = snapshot.descriptions.hit_fields(item)
        tag_fields["place"] = tag_fields["place"] or snapshot.places.address(item)

        def unless_photo(seconds: float) -> float | None:
            return None if kind == "photo" else seconds

        return Hit(
            path=path,
            kind=kind,
            score=best.score,
            start=unless_photo(best.start),
            end=unless_photo(best.end),
            time=unless_photo(best.time),
            confident=best.confident,
            marked=best.marked,
            words=best.words,
            found_by=best.found_by,
            online=is_online,
            moments=others,
            copies=tuple(copies),
            width=int(snapshot.widths[item]),
            height=int(snapshot.heights[item]),
            duration=unless_photo(float(snapshot.durations[item])),
            content_id=snapshot.contents[item],
            **tag_fields,
        )

    def whole(self, item: int, time_s: float | None = None) -> Hit | None:
        """Return the hit for a whole file. A video is shown by its frame nearest to `time_s`."""
        gallery = self._snapshot.gallery
        shown_s = 0.0
        if self._snapshot.kind(item) != "audio":
            row = gallery.row_at(item, time_s)
            shown_s = float(gallery.spans[row, 0])
        duration_s = float(self._snapshot.durations[item])
        return self.hit(item, Moment(start=0.0, end=duration_s, time=shown_s))

    def _locate(self, entries: list[FileEntry]) -> dict[Path, bool]:
        """Return whether each path of one content is online, the likely original first.

        The paths whose files were deleted are left out.
        """
        online_by_path: dict[Path, bool] = {}
        for entry in sorted(entries, key=FileEntry.seniority):
            path = self._snapshot.path(entry)
            root = self._snapshot.roots[entry.root]
            if is_in_cloud(path):  # as an offline file, it is opened by no step of a search
                online_by_path.setdefault(path, False)
            elif has_file(root.path, entry):
                online_by_path[path] = True
            elif self._is_offline(entry):
                online_by_path.setdefault(path, False)
            elif path.exists():  # edited since the last scan
                online_by_path[path] = True
        return online_by_path

    def _path_to_show(self, online_by_path: dict[Path, bool]) -> Path | None:
        """Return the first path that passes the filters, preferring those that are online."""
        online_first = sorted(online_by_path, key=lambda path: not online_by_path[path])
        for path in online_first:
            if self._filters is None or self._filters.holds(path):
                return path
        return None

    def _is_offline(self, entry: FileEntry) -> bool:
        """Tell whether an entry lies on a drive that is not connected."""
        if entry.root not in self._offline_folders_by_root:
            self._offline_folders_by_root[entry.root] = self._find_offline_folders(entry.root)
        offline_folders = self._offline_folders_by_root[entry.root]
        return any(is_within(entry.relative, folder) for folder in offline_folders)

    def _find_offline_folders(self, root_id: str) -> list[str]:
        root = self._snapshot.roots[root_id]
        if not root.is_online(self._snapshot.entries_in(root)):
            return [""]  # the whole root
        return root.away_mounts()
