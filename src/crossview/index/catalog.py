"""The writer's view of roots and places, and the decisions on which root a path belongs to."""

import uuid
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from crossview.errors import UsageError
from crossview.index.records import Place
from crossview.index.roots import Root, folder_identity, has_file, is_within, joined
from crossview.index.store import Settings, Store


class Catalog:
    """Make one while holding the writer's lock. It keeps memory and the store in step."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self.store, self.settings = store, settings
        self.places: dict[str, dict[str, Place]] = {root.id: {} for root in settings.roots}
        for place in store.places():
            self.places[place.root][place.relative] = place
        self.moved_roots: set[str] = set()
        self._online: dict[str, bool] = {}

    def present(self, root: Root) -> list[Place]:
        return [place for place in self.places[root.id].values() if place.state == "present"]

    def is_online(self, root: Root) -> bool:
        if root.id not in self._online:
            self._online[root.id] = root.is_online(self.present(root))
        return self._online[root.id]

    def put(self, places: Collection[Place]) -> None:
        self.store.put_places(places)
        for place in places:
            self.places[place.root][place.relative] = place

    def drop(self, places: Collection[Place]) -> None:
        self.store.drop_places(places)
        for place in places:
            self.places[place.root].pop(place.relative, None)

    def save(self) -> None:
        self.store.save_settings(self.settings)

    def remove_root(self, root: Root) -> None:
        self.drop(list(self.places[root.id].values()))
        self.settings.roots.remove(root)
        del self.places[root.id]
        self.save()

    def admit(self, path: Path, exclude: Sequence[str] | None) -> tuple[Root, str]:
        """The root that holds path, made if need be, and path relative to it. Call `save` afterwards."""
        root = self._holding(path) or self._offline_at(path) or self._moved_to(path) or self._new_root(path)
        below = root.relative(path) or ""
        if exclude is not None and path.is_dir():
            root.exclude = {k: v for k, v in {**root.exclude, below: list(filter(None, exclude))}.items() if v}
        if path.is_dir() and self.is_online(root):
            for other in list(self.settings.roots):
                inside = root.relative(Path(other.path))
                if other is not root and inside is not None and root.reaches(inside) and self.is_online(other):
                    self._absorb(root, other, inside)
        return root, below

    def forget(self, path: Path) -> int:
        """Drop all that is known at or below path, and keep scans away from it. Counts the files."""
        count, known = 0, False
        for root in list(self.settings.roots):
            below = "" if Path(root.path).is_relative_to(path) else root.relative(path)
            if below is None:
                continue
            places = [place for place in self.places[root.id].values() if is_within(place.relative, below)]
            count += len(places)
            if not below:
                self.remove_root(root)
            elif places or path.exists():
                root.forgotten = [*(old for old in root.forgotten if not is_within(old, below)), below]
                self.save()
                self.drop(places)
            known = known or not below or below in root.forgotten
        if not known:
            raise UsageError(f"{path} is not in the index.")
        in_use = {place.content for places in self.places.values() for place in places.values()}
        self.store.drop_contents(self.store.stored_contents() - in_use)
        self.store.upkeep(force=True)
        return count

    def _holding(self, path: Path) -> Root | None:
        for root in sorted(self.settings.roots, key=lambda root: -len(root.path)):
            below = root.relative(path)
            if below is None or not self.is_online(root):
                continue
            if below in root.forgotten:  # naming it again is how a user takes that back
                root.forgotten.remove(below)
            if root.only is not None and not below:
                root.only = None
            if root.only is not None and "/" not in below and below not in root.only and path.is_file():
                root.only.append(below)
            if root.reaches(below):
                return root
        return None

    def _offline_at(self, path: Path) -> Root | None:
        """An unplugged root, if there is nothing in its place to index."""
        for root in self.settings.roots:
            below = root.relative(path)
            if below is not None and not self.is_online(root) and not any(root.walk(below)):
                return root
        return None

    def _moved_to(self, path: Path) -> Root | None:
        for root in self.settings.roots:
            places = self.present(root)
            if root.only is not None or not places or self.is_online(root) or not path.is_dir():
                continue
            # An inode is used again after a deletion, so the identity alone proves nothing.
            found = (has_file(path, place) for place in places)
            if any(found) if folder_identity(path) == root.identity else all(found):
                root.path, self._online[root.id] = str(path), True
                self.moved_roots.add(root.id)
                return root
        return None

    def _new_root(self, path: Path) -> Root:
        folder, only = (path, None) if path.is_dir() else (path.parent, [path.name])
        root = Root(uuid.uuid4().hex[:12], str(folder), folder_identity(folder), only)
        for earlier in self.settings.roots:
            if earlier.path == root.path and only is None:  # what was kept out of this place stays out
                root.exclude, root.forgotten = dict(earlier.exclude), list(earlier.forgotten)
        self.settings.roots.append(root)
        self.places[root.id] = {}
        return root

    def _absorb(self, root: Root, inner: Root, inside: str) -> None:
        """Roots do not overlap: one that lies inside another hands over its files and its rules."""
        root.exclude = {joined(inside, folder): globs for folder, globs in inner.exclude.items()} | root.exclude
        root.forgotten += [joined(inside, relative) for relative in inner.forgotten]
        root.mounts += [joined(inside, relative) for relative in ("", *inner.mounts) if relative or inside]
        self.save()
        self.put(
            [replace(p, root=root.id, relative=joined(inside, p.relative)) for p in self.places[inner.id].values()]
        )
        self.remove_root(inner)
