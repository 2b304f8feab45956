"""The writer's view of roots and places, and the decisions on which root a path belongs to."""

import uuid
from collections.abc import Collection, Sequence
from pathlib import Path

from crossview.index.records import Place
from crossview.index.roots import Root, folder_identity, has_file, is_within, joined
from crossview.index.store import Settings, Store
from crossview.media.walk import Walk
from crossview.progress import say


class Catalog:
    """Make one while holding the writer's lock. It keeps memory and the store in step."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self.store, self.settings = store, settings
        self.places: dict[str, dict[str, Place]] = {root.id: {} for root in settings.roots}
        for place in store.places():
            self.places.get(place.root, {})[place.relative] = place
        self.moved_folders: list[Path] = []  # roots that were found in a new place
        self.kept_out: list[Path] = []  # forgotten paths below a folder that was newly added
        self._online: dict[str, bool] = {}

    def present(self, root: Root) -> list[Place]:
        return [place for place in self.places[root.id].values() if place.state == "present"]

    def below(self, root: Root, relative: str) -> list[Place]:
        places = self.places[root.id]
        if not relative:
            return list(places.values())
        if relative in places or Path(root.path, relative).is_file():
            return [places[relative]] if relative in places else []
        return [place for place in places.values() if is_within(place.relative, relative)]

    def at_hand(self, targets: Sequence[tuple[Root, str]], contents: Collection[str]) -> list[tuple[Root, Place]]:
        """The present files with these contents, below these folders of the roots that are online."""
        online = [(root, below) for root, below in targets if root.id in self.places and self.is_online(root)]
        return [
            (root, p)
            for root, below in online
            for p in self.below(root, below)
            if p.content in contents and p.state == "present"
        ]

    def is_online(self, root: Root, look_again: bool = False) -> bool:
        if look_again or root.id not in self._online:
            self._online[root.id] = root.is_online(self.present(root))
        return self._online[root.id]

    def put(self, places: Collection[Place]) -> None:
        """A new place is appended, which unlike an update does not read the whole table."""
        self.store.put_places([place for place in places if place.relative in self.places[place.root]])
        self.store.append("places", [p.to_row() for p in places if p.relative not in self.places[p.root]])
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

    def admit(self, path: Path, exclude: Sequence[str] | None, speech: bool | None) -> tuple[Root, str]:
        """The root that holds path, made if need be, and path relative to it. Call `save` afterwards."""
        root = self._holding(path) or self._offline_at(path) or self._moved_to(path) or self._new_root(path)
        below = root.relative(path) or ""
        if speech is not None:
            self.choose_speech(root, below, speech)
        self._inherit_forgotten_roots(root, path)
        if not path.is_dir():
            return root, below
        if exclude is not None:
            root.exclude[below] = list(filter(None, exclude))
        for other in list(self.settings.roots) if self.is_online(root) else []:
            self._moved_to(path / Path(other.path).name)  # it may have been put into this folder
            inside = root.relative(Path(other.path))
            if other is not root and inside is not None and root.reaches(inside) and self.is_online(other):
                self._absorb(root, other, inside)
        return root, below

    def choose_speech(self, root: Root, below: str, is_on: bool) -> tuple[Root, str]:
        root.speech = {path: on for path, on in root.speech.items() if not is_within(path, below)} | {below: is_on}
        return root, below

    def copies_away(self, root: Root) -> list[Root]:
        """Absent roots with the same files: what a drive that came back under another path may leave behind."""
        absent = ((other, self.present(other)) for other in self._absent_roots() if other is not root)
        return [other for other, places in absent if places and other.is_same_folder(Path(root.path), places)]

    def _inherit_forgotten_roots(self, root: Root, named: Path) -> None:
        for earlier in [Path(each) for each in self.settings.forgotten]:
            if earlier.is_relative_to(named):
                self.settings.forgotten.remove(str(earlier))
            if named in earlier.parents:
                say(f"{earlier} was forgotten, and stays out until you name it.")
                root.forgotten[root.relative(earlier) or ""] = []

    def _holding(self, path: Path) -> Root | None:
        for root in sorted(self.settings.roots, key=lambda root: -len(root.path)):
            below = root.relative(path)
            if below is None or not self.is_online(root):
                continue
            if below in root.forgotten and path.exists():
                self._take_back(root, below)
            if root.only is not None and not below:
                root.only = None
            if root.only is not None and "/" not in below and below not in root.only and path.is_file():
                root.only.append(below)
            if root.reaches(below):
                return root
        return None

    def _take_back(self, root: Root, below: str) -> None:
        say(f"{Path(root.path, below)} was forgotten; since it is named, it is indexed again.")
        returning = set(root.forgotten.pop(below))
        for each in self.settings.roots:
            each.forgotten = {
                path: [c for c in contents if c not in returning] for path, contents in each.forgotten.items()
            }

    def _offline_at(self, path: Path) -> Root | None:
        """An unplugged root, if there is nothing in its place to index."""
        for root in self.settings.roots:
            if root.relative(path) is not None and not self.is_online(root) and not any(Walk(path, with_audio=True)):
                return root
        return None

    def _moved_to(self, path: Path) -> Root | None:
        """A root that was renamed, or mounted elsewhere."""
        for root in self._absent_roots() if path.is_dir() else []:
            # An inode is used again after a deletion, so the identity alone proves nothing.
            if folder_identity(path) == root.identity and any(has_file(path, place) for place in self.present(root)):
                root.path, self._online[root.id] = str(path), True
                self.moved_folders.append(path)
                return root
        return None

    def _new_root(self, path: Path) -> Root:
        folder, only = (path, None) if path.is_dir() else (path.parent, [path.name])
        root = Root(uuid.uuid4().hex[:12], str(folder), folder_identity(folder), only)
        # What was kept out of an absent root stays out of its successor or its copy. That root itself stays:
        # its drive may come back, and the copy may go.
        for earlier in self._absent_roots() if only is None else []:
            places = self.present(earlier)
            if earlier.path == root.path or (places and earlier.is_same_folder(path, places)):
                root.exclude |= earlier.exclude
                root.forgotten |= earlier.forgotten
                root.speech |= earlier.speech
        self.settings.roots.append(root)
        self.places[root.id] = {}
        return root

    def _absent_roots(self) -> list[Root]:
        return [root for root in self.settings.roots if root.only is None and not self.is_online(root)]

    def _absorb(self, root: Root, inner: Root, inside: str) -> None:
        """Roots do not overlap: one that lies inside another hands over its files and its rules."""
        root.exclude = {joined(inside, folder): globs for folder, globs in inner.exclude.items()} | root.exclude
        root.forgotten |= {joined(inside, relative): contents for relative, contents in inner.forgotten.items()}
        if not root.hears(inside):
            root.speech |= {joined(inside, folder): is_on for folder, is_on in inner.speech.items()}
        root.mounts += [joined(inside, relative) for relative in ("", *inner.mounts) if relative or inside]
        self.save()
        self.put(
            [p._replace(root=root.id, relative=joined(inside, p.relative)) for p in self.places[inner.id].values()]
        )
        self.remove_root(inner)
