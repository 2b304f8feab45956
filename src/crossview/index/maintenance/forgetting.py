"""Erasing files from an index, together with everything that was made from them.

It takes many writes, in an order that no kill or power cut can undo:

1. The request is noted, so that any later writer finishes it.
2. The rules that keep the paths out are saved in the settings.
3. What the rules cover is erased from the tables, the index's folder and the cache.

`ingest/forgotten_paths.py` tells what a rule is, and how one is taken back.
"""

import os
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path

from crossview.errors import CrossviewError
from crossview.index.extract.registry import LATE_EXTRACTORS
from crossview.index.ingest.absent_roots import AbsentRoots
from crossview.index.ingest.catalog import Catalog
from crossview.index.ingest.forgotten_paths import (
    all_rules,
    files_at,
    folder_id,
    sampled_id_or_none,
)
from crossview.index.ingest.pairing import PairedEntries
from crossview.index.ingest.skipped import SkippedPaths
from crossview.index.ingest.targets import path_in_root
from crossview.index.shots import erase_cuts
from crossview.index.snapshot.folder import SnapshotFolder
from crossview.index.store.roots import Root, enclosing
from crossview.index.store.schemas import FileEntry
from crossview.index.store.store import Store
from crossview.media.converted import delete, erase_conversions
from crossview.media.files import exact_id, has_content
from crossview.media.walk import Walk
from crossview.models.cache import erase_media_features
from crossview.storage import read_derived, sync, sync_folder, write_json

FORGET_NOTE = "forgetting.json"  # lists the paths, from the start of a forget until its end


def forget(store: Store, paths: Sequence[Path]) -> dict[Path, int | None]:
    """Forget these paths. Call it with the writer's lock.

    Return how many of the index's files were at each path, or None for a path that is unknown.
    """
    write_json(store.folder / FORGET_NOTE, [str(path) for path in paths])
    return _carry_out(store, paths, is_resumed=False)


def finish_forgetting(store: Store) -> None:
    """Finish a forget that was cut short, if there is one. Call it with the writer's lock."""
    note = store.folder / FORGET_NOTE
    if not note.exists():
        return
    paths = _noted_paths(note)
    if paths is not None:
        _carry_out(store, paths, is_resumed=True)
        return
    # The saved rules tell what is left to erase. But nothing tells whether the last rule was saved.
    _carry_out(store, [], is_resumed=True)
    raise CrossviewError(
        f"A forget was cut short, and its note {note} was damaged; "
        "run your last forget again to be sure of it."
    )


def _noted_paths(note: Path) -> list[Path] | None:
    """Return the paths in the note, or None if it is damaged."""
    noted = read_derived(note)
    if not isinstance(noted, list):
        return None
    if not all(isinstance(path, str) and os.path.isabs(path) for path in noted):
        return None
    return [Path(path) for path in noted]


def _carry_out(store: Store, paths: Sequence[Path], is_resumed: bool) -> dict[Path, int | None]:
    """Save the rules, erase what they cover, and only then delete the note."""
    settings = store.settings()
    assert settings is not None
    catalog = Catalog(store, settings)
    plan = _ForgetPlan(catalog)
    distinct_paths = dict.fromkeys(paths)
    counts = {path: plan.add(path) for path in distinct_paths}
    catalog.save()

    is_any_known = any(count is not None for count in counts.values())
    if is_resumed or is_any_known:
        _erase(catalog, plan.entries_to_drop, paths)
    elif any(os.path.exists(path) for path in paths):
        erase_media_features()  # `classify`, `eval` or `train` may have seen these files
    (store.folder / FORGET_NOTE).unlink()
    sync_folder(store.folder)
    return counts


class _ForgetPlan:
    """Makes the rules for the paths to forget, and gathers the entries to drop, all in memory.

    A path's *outer* roots hold it. Its *inner* roots lie at or below it, and are forgotten whole.
    """

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._rules = catalog.forgotten_paths
        self.entries_to_drop: set[FileEntry] = set()

    def add(self, path: Path) -> int | None:
        """Plan to forget a path. Count the index's files there, or return None if it is unknown."""
        catalog = self._catalog
        inner_roots = catalog.roots.at_or_below(path)
        outer_roots = [root for root in catalog.roots.at_or_above(path) if Path(root.path) != path]
        entries: list[FileEntry] = []
        for root in inner_roots:
            entries += catalog.below(root, "")
        for root in outer_roots:
            entries += catalog.below(root, path_in_root(root, path))

        moved_in = []
        if inner_roots or outer_roots or self._rules.at(path):
            moved_in = self._entries_moved_into(path)
        self.entries_to_drop.update(entries, moved_in)

        is_indexed = bool(inner_roots or entries)
        if not is_indexed and not self._is_worth_a_rule(path, outer_roots):
            return None

        ids = self._ids_to_follow(path, entries, moved_in)
        self._rules.single_out(path, ids)
        for root in outer_roots:
            self._keep_out_of(root, path_in_root(root, path), ids)
        if not outer_roots:
            self._rules.add(path, ids)
        for root in inner_roots:
            catalog.retire(root)
        return len(entries)

    def _is_worth_a_rule(self, path: Path, outer_roots: list[Root]) -> bool:
        """Tell whether a path can be forgotten although the index has no file there.

        It can if a later scan could bring it in, or if a root has forgotten it before.
        """
        could_be_scanned = bool(outer_roots or self._rules.above(path))
        if could_be_scanned and os.path.exists(path):
            return True
        return bool(outer_roots and self._rules.at(path))

    def _keep_out_of(self, root: Root, below: str, ids: set[str]) -> None:
        """Give the rule to a root, and to what its drive left behind under an earlier path."""
        absent_copies = []
        if root.only is None:
            absent_copies = self._absent_roots.copies_of(root)

        for holder in [root, *absent_copies]:
            entries = self._catalog.below(holder, below)
            self.entries_to_drop.update(entries)
            self._rules.add(Path(holder.path, below), ids | _stored_ids(entries), holder)
            # Without its still, a RAW file or the video of a Live Photo would be indexed by itself.
            for companion in self._paired.of(holder, below):
                self._rules.add(self._catalog.path_of(companion), self._ids_of([companion]), holder)

    def _ids_to_follow(
        self, path: Path, entries: list[FileEntry], moved_in: list[FileEntry]
    ) -> set[str]:
        """Return the ids by which the path's files, and its folder, are known if they move."""
        ids = self._ids_of([*entries, *moved_in])
        id_of_folder = folder_id(path) if os.path.isdir(path) else None
        if id_of_folder:
            ids.add(id_of_folder)
        if self._rules.above(path) or os.path.isfile(path):
            ids |= self._ids_of_unindexed_files(path, entries)
        return ids

    def _ids_of(self, entries: Collection[FileEntry]) -> set[str]:
        """Return the ids that the entries have, and those that their files have now."""
        # The index has no id for a paired file, and an old one for an edited file.
        files_to_read = []
        for entry in entries:
            file = self._catalog.path_of(entry)
            if entry.state == "paired" or _was_edited(file, entry):
                files_to_read.append(file)
        return _stored_ids(entries) | _read_ids(files_to_read)

    def _ids_of_unindexed_files(self, path: Path, entries: Collection[FileEntry]) -> set[str]:
        """Read the ids of the files at the path that have neither an entry nor a rule below it."""
        known = {self._catalog.path_of(entry) for entry in entries}
        for rule in self._rules.below(path):
            known.update(files_at(rule.path))
        return _read_ids([file for file in files_at(path) if file not in known])

    def _entries_moved_into(self, path: Path) -> list[FileEntry]:
        """Return the entries of the files that were moved to this path since the last scan."""
        moved = []
        for file in Walk(path, with_audio=True):
            stamp = (file.inode, file.size, file.mtime_ns)
            for entry in self._entries_by_stamp.get(stamp, ()):
                if os.path.exists(self._catalog.path_of(entry)):
                    continue
                # Without an inode, any file of this size and time would be taken for it.
                if file.inode or has_content(path / file.relative, entry.content or ""):
                    moved.append(entry)
        return moved

    @cached_property
    def _entries_by_stamp(self) -> dict[tuple[int, int, int], list[FileEntry]]:
        """The entries by what a move within one drive leaves as it was."""
        by_stamp = defaultdict(list)
        for entry in self._catalog.all_entries():
            by_stamp[entry.inode, entry.size, entry.mtime_ns].append(entry)
        return by_stamp

    @cached_property
    def _paired(self) -> PairedEntries:
        return PairedEntries(self._catalog)

    @cached_property
    def _absent_roots(self) -> AbsentRoots:
        return AbsentRoots(self._catalog)


def _stored_ids(entries: Collection[FileEntry]) -> set[str]:
    """Return the entries' ids, and for a large video its exact id if that is known.

    With the sampled id, a different video with the same samples would stay out too.
    """
    ids = set()
    for entry in entries:
        if entry.content and entry.checksum:
            ids.add(exact_id(entry.content, entry.checksum))
        elif entry.content:
            ids.add(entry.content)
    return ids


def _read_ids(files: list[Path]) -> set[str]:
    """Return the sampled ids of those files that can be read."""
    ids = [sampled_id_or_none(file) for file in files]
    return {id for id in ids if id is not None}


def _was_edited(file: Path, entry: FileEntry) -> bool:
    try:
        status = file.stat()
    except OSError:
        return False
    return (status.st_size, status.st_mtime_ns) != (entry.size, entry.mtime_ns)


def _erase(catalog: Catalog, planned: set[FileEntry], paths: Sequence[Path]) -> None:
    """Erase the planned entries, all others that a rule covers, and what was made from them."""
    store = catalog.store
    SnapshotFolder(store).erase()  # first too, as a large one would go on serving after a kill
    catalog.drop(planned | _covered_entries(catalog))
    SkippedPaths(store.folder, catalog.settings.roots).save()
    for extractor in LATE_EXTRACTORS:
        extractor.drop_stale_rows(store, catalog.indexed_files(extractor.kinds), paths)

    # Whatever no entry refers to goes, so the earlier versions of an edited file go too.
    contents_in_use = {entry.content for entry in catalog.all_entries() if entry.content}
    store.drop_contents(store.stored_contents() - contents_in_use)
    store.upkeep(force=True)
    SnapshotFolder(store).erase()
    _erase_training(store.folder)
    erase_cuts(store.folder, keep=contents_in_use)
    for folder, _, _ in os.walk(store.folder):  # or a power cut could bring deleted files back
        sync_folder(Path(folder))

    # Only now can no server begin another conversion of these files.
    erase_conversions(keep=contents_in_use)
    erase_media_features()


def _covered_entries(catalog: Catalog) -> set[FileEntry]:
    """Return the stored entries that the saved rules cover, whichever forget made those rules."""
    roots_by_id = {root.id: root for root in catalog.settings.roots}
    forgotten_contents = set()
    for rule in all_rules(catalog.settings):
        forgotten_contents.update(rule.contents)

    def is_covered(entry: FileEntry) -> bool:
        if entry.root not in roots_by_id:  # its whole root was forgotten
            return True
        if entry.state == "gone" and entry.content in forgotten_contents:
            return True  # it would keep the thumbnail in the index
        forgotten = roots_by_id[entry.root].forgotten
        return bool(forgotten) and any(path in forgotten for path in enclosing(entry.relative))

    # The store is asked, because the catalog no longer has the entries of a retired root.
    return {entry for entry in catalog.store.entries() if is_covered(entry)}


def _erase_training(index_folder: Path) -> None:
    """Drop the page's training run: its checkpoint, and its report, which holds thumbnails."""
    delete(index_folder / "trained")
    log = index_folder / "training.log"
    if log.exists():  # emptied and not deleted, because a server may be about to read it
        log.write_bytes(b"")
        sync(log)
