"""Erasing files from an index, together with everything that was made from them.

It takes many writes, in an order that no kill or power cut can undo:

1. The request is noted, so that any later writer finishes it.
2. The rules that keep the paths out are saved in the settings.
3. What the rules cover is erased from the tables, the index's folder and the cache.
"""

import os
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path

from crossview.errors import CrossviewError
from crossview.index.extract.registry import FILE_EXTRACTORS
from crossview.index.ingest.catalog import Catalog
from crossview.index.ingest.forgotten_paths import (
    all_rules,
    files_at,
    folder_id,
    sampled_id_or_none,
)
from crossview.index.ingest.live_photos import motion_of
from crossview.index.snapshot.folder import SnapshotFolder
from crossview.index.store.roots import Root, enclosing
from crossview.index.store.schemas import FileEntry
from crossview.index.store.store import Store
from crossview.media.converted import delete, erase_conversions
from crossview.media.files import exact_id
from crossview.media.walk import Walk
from crossview.models.cache import erase_media_features
from crossview.storage import read_derived, sync, sync_folder, write_json

REQUEST = "forgetting.json"


def forget(store: Store, paths: Sequence[Path]) -> dict[Path, int | None]:
    """Count the files that were forgotten at each path, or give None for a path that is unknown.

    Call it with the writer's lock.
    """
    return _carry_out(store, paths, is_resumed=False)


def finish_forgetting(store: Store) -> None:
    """Finish a forget that was cut short, if there is one. Call it with the writer's lock."""
    request = store.folder / REQUEST
    if not request.exists():
        return
    noted = read_derived(request)
    if isinstance(noted, list) and all(
        isinstance(path, str) and os.path.isabs(path) for path in noted
    ):
        _carry_out(store, [Path(path) for path in noted], is_resumed=True)
        return
    # The saved rules tell what is left to erase. But nothing tells whether the last rule was saved.
    _carry_out(store, [], is_resumed=True)
    raise CrossviewError(
        f"A forget was cut short, and its note {request} was damaged; run your last forget again to be sure of it."
    )


def _carry_out(store: Store, paths: Sequence[Path], is_resumed: bool) -> dict[Path, int | None]:
    request = store.folder / REQUEST
    if not is_resumed:
        write_json(request, [str(path) for path in paths])
    settings = store.settings()
    assert settings is not None
    catalog = Catalog(store, settings)
    plan = _Plan(catalog)
    counts = {path: plan.add(path) for path in dict.fromkeys(paths)}
    catalog.save()

    if is_resumed or any(count is not None for count in counts.values()):
        _erase(catalog, plan.entries, paths)
    elif any(map(os.path.exists, paths)):  # `classify`, `eval` or `train` may have seen it
        erase_media_features()
    request.unlink()
    sync_folder(store.folder)
    return counts


class _Plan:
    """Makes the rules for the paths to forget, and gathers the places to drop, all in memory."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._rules = catalog.forgotten_paths
        self._folders = {root.id: root.path for root in catalog.settings.roots}
        self.entries: set[FileEntry] = set()

    def add(self, path: Path) -> int | None:
        """Plan to forget a path. Count the index's files there, or return None if it is unknown."""
        catalog = self._catalog
        inner_roots = catalog.roots.at_or_below(path)
        outer_roots = [root for root in catalog.roots.at_or_above(path) if Path(root.path) != path]
        entries = [entry for root in inner_roots for entry in catalog.below(root, "")]
        entries += [
            entry
            for root in outer_roots
            for entry in catalog.below(root, root.relative(path) or "")
        ]
        moved_in = (
            self._moved_into(path) if inner_roots or outer_roots or self._rules.at(path) else []
        )
        self.entries.update(entries, moved_in)

        forgotten_folders = self._rules.above(path)
        is_within_reach = os.path.exists(path) and (outer_roots or forgotten_folders)
        if not (
            inner_roots or entries or is_within_reach or (outer_roots and self._rules.at(path))
        ):
            return None

        ids = self._ids_of([*entries, *moved_in])
        if os.path.isdir(path):
            ids.add(folder_id(path))
        if forgotten_folders or os.path.isfile(path):
            ids |= self._ids_without_entries(path, entries)
        self._rules.single_out(path, ids)

        for root in outer_roots:
            self._keep_out(root, root.relative(path) or "", ids)
        if not outer_roots:
            self._rules.add(path, ids)
        for root in inner_roots:
            catalog.retire(root)
        return len(entries)

    def _keep_out(self, root: Root, below: str, ids: set[str]) -> None:
        """Give the rule to a root, and to what its drive left behind under an earlier path."""
        for each in [root, *self._catalog.copies_away(root)]:
            own_entries = self._catalog.below(each, below)
            self.entries.update(own_entries)
            self._rules.add(Path(each.path, below), ids | _stored_ids(own_entries), each)
            if motion := motion_of(self._catalog, each, below):
                self._rules.add(self._path(motion), self._ids_of([motion]), each)

    def _ids_of(self, entries: Collection[FileEntry]) -> set[str]:
        ids: set[str | None] = {*_stored_ids(entries)}
        for entry in entries:
            # The index has no id for a Live Photo's video, and an old one for an edited file.
            if entry.state == "paired" or _was_edited(self._path(entry), entry):
                ids.add(sampled_id_or_none(self._path(entry)))
        return {each for each in ids if each}

    def _ids_without_entries(self, path: Path, entries: Collection[FileEntry]) -> set[str]:
        """Read the ids of the files that the index does not hold, so that they too are followed."""
        known = {self._path(entry) for entry in entries}
        known.update(file for rule in self._rules.below(path) for file in files_at(rule.path))
        ids = (sampled_id_or_none(file) for file in files_at(path) if file not in known)
        return {each for each in ids if each}

    def _moved_into(self, path: Path) -> list[FileEntry]:
        """Find the files that the index knows under the paths that they came here from."""
        stamps = (
            (found.inode, found.size, found.mtime_ns) for found in Walk(path, with_audio=True)
        )
        alike = (entry for stamp in stamps for entry in self._by_stamp.get(stamp, ()))
        return [entry for entry in alike if not os.path.exists(self._path(entry))]

    @cached_property
    def _by_stamp(self) -> dict[tuple[int, int, int], list[FileEntry]]:
        by_stamp = defaultdict(list)
        for entries in self._catalog.entries.values():
            for entry in entries.values():
                by_stamp[entry.inode, entry.size, entry.mtime_ns].append(entry)
        return by_stamp

    def _path(self, entry: FileEntry) -> Path:
        return Path(self._folders[entry.root], entry.relative)


def _stored_ids(entries: Collection[FileEntry]) -> set[str]:
    """Prefer a large video's exact id, or a different video with the same samples would stay out."""
    ids = set()
    for entry in entries:
        if entry.content and entry.checksum:
            ids.add(exact_id(entry.content, entry.checksum))
        elif entry.content:
            ids.add(entry.content)
    return ids


def _was_edited(file: Path, entry: FileEntry) -> bool:
    try:
        status = file.stat()
    except OSError:
        return False
    return (status.st_size, status.st_mtime_ns) != (entry.size, entry.mtime_ns)


def _erase(catalog: Catalog, planned: set[FileEntry], paths: Sequence[Path]) -> None:
    store = catalog.store
    SnapshotFolder(store).erase()  # first too, as a large one would go on serving after a kill
    catalog.drop(planned | _covered_entries(catalog))
    for extractor in FILE_EXTRACTORS:
        extractor.drop_stale_rows(store, catalog.indexed_files(extractor.kinds), paths)
    # Whatever no place refers to goes, so the earlier versions of an edited file go too.
    in_use = {
        entry.content
        for entries in catalog.entries.values()
        for entry in entries.values()
        if entry.content
    }
    store.drop_contents(store.stored_contents() - in_use)
    store.upkeep(force=True)
    SnapshotFolder(store).erase()
    _erase_training(store.folder)
    for folder, _, _ in os.walk(store.folder):  # or a power cut could bring deleted files back
        sync_folder(Path(folder))
    # Only now can no server begin another conversion of these files.
    erase_conversions(keep=in_use)
    erase_media_features()


def _covered_entries(catalog: Catalog) -> set[FileEntry]:
    """Find the places that the saved rules cover, whichever forget made those rules."""
    roots = {root.id: root for root in catalog.settings.roots}
    contents = {content for rule in all_rules(catalog.settings) for content in rule.contents}

    def is_covered(entry: FileEntry) -> bool:
        if entry.root not in roots:
            return True
        if entry.state == "gone" and entry.content in contents:  # it would keep the thumbnail
            return True
        rules = roots[entry.root].forgotten
        return bool(rules) and any(each in rules for each in enclosing(entry.relative))

    return set(filter(is_covered, catalog.store.entries()))


def _erase_training(index: Path) -> None:
    """Drop the page's training run: its checkpoint, and its report, which holds thumbnails."""
    delete(index / "trained")
    log = index / "training.log"
    if log.exists():  # emptied and not deleted, because a server may be about to read it
        log.write_bytes(b"")
        sync(log)
