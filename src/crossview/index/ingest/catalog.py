"""The writer's view of roots and places, and the decisions on which root a path belongs to."""

import bisect
import os
import uuid
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from crossview.index.extract.indexed_files import IndexedFile, indexed_files
from crossview.index.ingest.forgotten_paths import ForgottenPaths
from crossview.index.ingest.targets import Target
from crossview.index.store.roots import (
    Root,
    folder_identity,
    has_file,
    is_within,
    joined,
    roots_by_path,
)
from crossview.index.store.schemas import FileEntry
from crossview.index.store.settings import IndexSettings
from crossview.index.store.store import Store
from crossview.media.walk import Walk
from crossview.progress import say

_NOTICES = 10  # how many forgotten paths are named for one added folder


class Catalog:
    """Make one while holding the writer's lock. It keeps memory and the store in step."""

    def __init__(self, store: Store, settings: IndexSettings) -> None:
        self.store, self.settings = store, settings
        self.entries: dict[str, dict[str, FileEntry]] = {root.id: {} for root in settings.roots}
        for entry in store.entries():
            self.entries.get(entry.root, {})[entry.relative] = entry
        self.moved_folders: list[Path] = []  # roots that were found in a new place
        self.kept_out: list[Path] = []  # forgotten paths below a folder that was newly added
        self.roots = roots_by_path(settings.roots)
        self._roots_by_id = {root.id: root for root in settings.roots}
        self._online: dict[str, bool] = {}
        self._sorted_paths: dict[str, list[str]] = {}  # of a root's places, until they change
        self._copies_away: dict[str, list[Root]] = {}

    @cached_property
    def forgotten_paths(self) -> ForgottenPaths:
        return ForgottenPaths(self.settings)

    def present(self, root: Root) -> list[FileEntry]:
        return [entry for entry in self.entries[root.id].values() if entry.state == "present"]

    def below(self, root: Root, relative: str) -> list[FileEntry]:
        entries = self.entries[root.id]
        if not relative:
            return list(entries.values())
        if relative in entries or Path(root.path, relative).is_file():
            return [entries[relative]] if relative in entries else []
        if root.id not in self._sorted_paths:
            self._sorted_paths[root.id] = sorted(entries)
        paths = self._sorted_paths[root.id]
        first = bisect.bisect_left(paths, relative + "/")
        last = bisect.bisect_left(paths, relative + "0")  # "0" is the character after "/"
        return [entries[path] for path in paths[first:last]]

    def all_entries(self) -> Iterator[FileEntry]:
        """Yield the entries of all roots, whatever their state."""
        for entries in self.entries.values():
            yield from entries.values()

    def indexed_files(self, kinds: tuple[str, ...]) -> list[IndexedFile]:
        """Return the present files of these kinds, as an extractor sees them."""
        return indexed_files(self.store, self.settings.roots, self.all_entries(), kinds)

    def stored_entry(self, entry: FileEntry) -> FileEntry | None:
        """Return what the index has at this entry's path."""
        return self.entries[entry.root].get(entry.relative)

    def root_of(self, entry: FileEntry) -> Root:
        """Return an entry's root, also if that has been retired meanwhile."""
        return self._roots_by_id[entry.root]

    def path_of(self, entry: FileEntry) -> Path:
        """Return an entry's whole path."""
        return Path(self.root_of(entry).path, entry.relative)

    def is_online(self, root: Root, look_again: bool = False) -> bool:
        if look_again or root.id not in self._online:
            self._online[root.id] = root.is_online(self.present(root))
        return self._online[root.id]

    def put(self, entries: Collection[FileEntry]) -> None:
        """A new place is appended, which unlike an update does not read the whole table."""
        self.store.put_entries(
            [entry for entry in entries if entry.relative in self.entries[entry.root]]
        )
        self.store.append(
            "places", [p.to_row() for p in entries if p.relative not in self.entries[p.root]]
        )
        for entry in entries:
            self.entries[entry.root][entry.relative] = entry
            self._sorted_paths.pop(entry.root, None)

    def drop(self, entries: Collection[FileEntry]) -> None:
        self.store.drop_entries(entries)
        for entry in entries:
            self.entries.get(entry.root, {}).pop(entry.relative, None)
            self._sorted_paths.pop(entry.root, None)

    def save(self) -> None:
        self.store.save_settings(self.settings)

    def remove_root(self, root: Root) -> None:
        self.drop(list(self.entries[root.id].values()))
        self.retire(root)
        self.save()

    def retire(self, root: Root) -> None:
        """Take a root out of the settings in memory. What was forgotten in it stays forgotten."""
        for relative, ids in root.forgotten.items():
            self.forgotten_paths.add(Path(root.path, relative), ids)
        self._unlist([root])

    def admit(self, path: Path, exclude: Sequence[str] | None, speech: bool | None) -> Target:
        """Return the root that holds path, made if need be, and path relative to it.

        Call `save` afterwards.
        """
        if path.is_dir():
            self._follow_roots_into(path)
        self._take_back(path)
        root = self._holding(path) or self._offline_at(path) or self._new_root(path)
        below = root.relative(path) or ""
        if speech is not None:
            self.choose_speech(root, below, speech)
        if not path.is_dir():
            return Target(root, below)
        if exclude is not None:
            root.exclude[below] = list(filter(None, exclude))
        self._tell_kept_out(root, self.forgotten_paths.hand_down(root, path))
        if self.is_online(root):
            self._absorb_roots_below(root, path)
        return Target(root, below)

    def choose_speech(self, root: Root, below: str, is_on: bool) -> Target:
        if not Path(root.path, below).is_file():  # a folder's choice replaces those inside it
            root.speech = {
                path: on for path, on in root.speech.items() if not is_within(path, below)
            }
        root.speech[below] = is_on
        return Target(root, below)

    def copies_away(self, root: Root) -> list[Root]:
        """List the absent roots with the same files, as a drive with a new path leaves behind."""
        if root.only is not None:
            return []
        if root.id not in self._copies_away:
            others = (other for other in self._absent.all() if other is not root)
            self._copies_away[root.id] = [
                other for other in others if self._is_copied_at(other, Path(root.path))
            ]
        return [other for other in self._copies_away[root.id] if other.id in self.entries]

    def _take_back(self, path: Path) -> None:
        if self.forgotten_paths.is_empty() or not path.exists():
            return
        is_indexed = any(map(self.is_online, self.roots.at_or_below(path)))
        for root in self.roots.at_or_above(path):
            entries = self.below(root, root.relative(path) or "")
            is_indexed = is_indexed or (
                self.is_online(root) and any(p.state == "present" for p in entries)
            )
        if self.forgotten_paths.take_back(path, is_indexed):
            say(f"{path} was forgotten; since it is named, it is indexed again.")

    def _tell_kept_out(self, root: Root, paths: list[Path]) -> None:
        """Name the forgotten paths that a newly added folder would otherwise have brought in."""
        met = [
            path
            for path in paths
            if os.path.lexists(path) and root.reaches(root.relative(path.parent) or "")
        ]
        self.kept_out += met
        for path in met[:_NOTICES]:
            say(f"{path} was forgotten, and stays out until you name it.")
        if len(met) > _NOTICES:
            say(f"So do {len(met) - _NOTICES:,} more paths, which crossview status lists.")

    def _holding(self, path: Path) -> Root | None:
        for root in self.roots.at_or_above(path):
            if not self.is_online(root):
                continue
            below = root.relative(path) or ""
            if root.only is not None and not below:
                root.only = None
                self._tell_kept_out(root, [path / relative for relative in root.forgotten])
            if root.only is not None and "/" not in below and path.is_file():
                root.only.add(below)
            if root.reaches(below):
                return root
        return None

    def _offline_at(self, path: Path) -> Root | None:
        """Return an unplugged root, if there is nothing in its place to index."""
        for root in self.roots.at_or_above(path):
            if not self.is_online(root) and not any(Walk(path, with_audio=True)):
                return root
        return None

    def _follow_roots_into(self, folder: Path) -> None:
        """Notice an absent root that has become this folder, or was put into it."""
        if not self._absent.by_identity:
            return
        if not any(self._is_reached_by(root, folder) for root in self.roots.at_or_above(folder)):
            self._follow_root_to(folder)
        names = {entry.name for entry in folder.glob("*")}
        for name in sorted(names & self._absent.names):
            if (folder / name).is_dir():
                self._follow_root_to(folder / name)

    def _is_reached_by(self, root: Root, path: Path) -> bool:
        return self.is_online(root) and root.reaches(root.relative(path) or "")

    def _follow_root_to(self, folder: Path) -> None:
        for root in self._absent.by_identity.get(tuple(folder_identity(folder)), ()):
            # An inode is used again after a deletion, so the identity alone proves nothing.
            if not self.is_online(root) and any(
                has_file(folder, entry) for entry in self.present(root)
            ):
                self.roots.remove(Path(root.path), root)
                self.roots.add(folder, root)
                root.path = str(folder)
                self._online[root.id] = True
                self.moved_folders.append(folder)
                if root.forgotten:  # its rules have other paths now
                    self.forgotten_paths = ForgottenPaths(self.settings)
                return

    def _new_root(self, path: Path) -> Root:
        if path.is_dir():
            root = Root(uuid.uuid4().hex[:12], str(path), folder_identity(path))
            self._inherit_from_absent_roots(root)
        else:
            root = Root(
                uuid.uuid4().hex[:12], str(path.parent), folder_identity(path.parent), {path.name}
            )
        self.settings.roots.append(root)
        self.roots.add(Path(root.path), root)
        self._roots_by_id[root.id] = root
        self.entries[root.id] = {}
        return root

    def _inherit_from_absent_roots(self, root: Root) -> None:
        """Keep out of an absent root's successor or copy what was kept out of it.

        That root itself stays: its drive may come back, and the copy may go.
        """
        folder = Path(root.path)
        for earlier in self._absent.with_choices:
            if self.is_online(earlier) or not (
                earlier.path == root.path or self._is_copied_at(earlier, folder)
            ):
                continue
            root.exclude |= earlier.exclude
            root.speech |= earlier.speech
            for relative, ids in earlier.forgotten.items():
                self.forgotten_paths.add(folder / relative, ids, root)

    def _is_copied_at(self, root: Root, folder: Path) -> bool:
        entries = self.present(root) if root.id in self.entries else []
        return bool(entries) and root.is_same_folder(folder, entries)

    @cached_property
    def _absent(self) -> "_AbsentRoots":
        return _AbsentRoots(
            [root for root in self.settings.roots if root.only is None and not self.is_online(root)]
        )

    def _absorb_roots_below(self, root: Root, folder: Path) -> None:
        """Roots do not overlap: those that lie inside another hand over their files and choices."""
        inner_roots = [
            other
            for other in self.roots.at_or_below(folder)
            if other is not root
            and self._is_reached_by(root, Path(other.path))
            and self.is_online(other)
        ]
        if not inner_roots:
            return
        old_entries = []
        new_entries = []
        for inner in inner_roots:
            inside = root.relative(Path(inner.path)) or ""
            _hand_over_choices(inner, root, inside)
            for entry in self.entries[inner.id].values():
                old_entries.append(entry)
                new_entries.append(
                    entry._replace(root=root.id, relative=joined(inside, entry.relative))
                )
        # In this order, a kill leaves every file in at least one root.
        self.save()
        self.put(new_entries)
        self.drop(old_entries)
        self._unlist(inner_roots)
        self.save()

    def _unlist(self, roots: list[Root]) -> None:
        for root in roots:
            self.roots.remove(Path(root.path), root)
            del self.entries[root.id]
        self.settings.roots[:] = [root for root in self.settings.roots if root.id in self.entries]


class _AbsentRoots:
    """The folders that were offline when a command began, filed for quick look-up."""

    def __init__(self, roots: list[Root]) -> None:
        self.names = {Path(root.path).name for root in roots}
        self.with_choices = [
            root for root in roots if root.exclude or root.forgotten or root.speech
        ]
        self.by_identity: dict[tuple[int, ...], list[Root]] = defaultdict(list)
        for root in roots:
            self.by_identity[tuple(root.identity)].append(root)

    def all(self) -> list[Root]:
        return [root for roots in self.by_identity.values() for root in roots]


def _hand_over_choices(inner: Root, outer: Root, inside: str) -> None:
    """inside is the inner root's path in the outer one, whose own choices go first."""
    for folder, globs in inner.exclude.items():
        outer.exclude.setdefault(joined(inside, folder), globs)
    if not outer.hears(inside):
        outer.speech |= {joined(inside, folder): is_on for folder, is_on in inner.speech.items()}
    outer.mounts += [
        joined(inside, relative) for relative in ("", *inner.mounts) if relative or inside
    ]
