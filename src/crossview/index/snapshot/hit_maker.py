"""How an item of a snapshot becomes a hit."""

from pathlib import Path

from crossview.hits import Hit, Moment
from crossview.index.snapshot.filters import Filters
from crossview.index.snapshot.snapshot import Snapshot
from crossview.index.store.roots import has_file, is_within
from crossview.index.store.schemas import FileEntry


class HitMaker:
    """Looks at what is on the disks right now, so make one for each search."""

    def __init__(self, snapshot: Snapshot, filters: Filters | None = None) -> None:
        self._snapshot, self._filters = snapshot, filters
        self._away: dict[str, list[str]] = {}

    def hit(self, item: int, best: Moment, others: tuple[Moment, ...] = ()) -> Hit | None:
        """None if the file was deleted since the last scan."""
        snapshot, located = self._snapshot, self._locate(self._snapshot.entries_of(item))
        path = next(
            (path for path in located if not self._filters or self._filters.holds(path)), None
        )
        if path is None:
            return None
        has_time = snapshot.kind(item) != "photo"
        return Hit(
            path=path,
            kind=snapshot.kind(item),
            score=best.score,
            start=best.start if has_time else None,
            end=best.end if has_time else None,
            time=best.time if has_time else None,
            confident=best.confident,
            marked=best.marked,
            words=best.words,
            found_by=best.found_by,
            online=located[path],
            moments=others,
            copies=tuple(
                other for other in located if other != path and located[other] == located[path]
            ),
            taken_at=snapshot.taken_at[item].item(),
            width=int(snapshot.widths[item]),
            height=int(snapshot.heights[item]),
            duration=float(snapshot.durations[item]) if has_time else None,
            content_id=snapshot.contents[item],
        )

    def whole(self, item: int, time_s: float | None = None) -> Hit | None:
        """Return the hit for a whole file. A video is shown by its frame nearest to `time_s`."""
        gallery = self._snapshot.gallery
        shown_s = 0.0
        if self._snapshot.kind(item) != "audio":
            shown_s = float(gallery.spans[gallery.row_at(item, time_s), 0])
        return self.hit(item, Moment(0.0, float(self._snapshot.durations[item]), shown_s))

    def _locate(self, entries: list[FileEntry]) -> dict[Path, bool]:
        """The paths of one content, those at hand first, and whether each is. Deleted ones are left out."""
        located: dict[Path, bool] = {}
        for entry in sorted(entries, key=FileEntry.seniority):
            path = self._snapshot.path(entry)
            if has_file(self._snapshot.roots[entry.root].path, entry):
                located[path] = True
            elif any(
                is_within(entry.relative, folder) for folder in self._away_folders(entry.root)
            ):
                located.setdefault(path, False)
            elif path.exists():  # edited since the last scan
                located[path] = True
        return dict(sorted(located.items(), key=lambda entry: not entry[1]))

    def _away_folders(self, root_id: str) -> list[str]:
        if root_id not in self._away:
            root = self._snapshot.roots[root_id]
            self._away[root_id] = (
                root.away_mounts() if root.is_online(self._snapshot.entries_in(root)) else [""]
            )
        return self._away[root_id]
