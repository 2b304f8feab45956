"""Roots whose folder is not at its path, and the folders that they may have become.

A folder that was renamed keeps its identity in the file system, and its root follows it. A folder
that was copied, or whose drive came back with another identity, only has the same files. It gets a
root of its own, and the absent one stays: its drive may come back, and the copy may go.
"""

from collections import defaultdict
from pathlib import Path

from crossview.index.ingest.catalog import Catalog
from crossview.index.store.roots import Root, folder_identity, has_file, has_inode, has_most_files


class AbsentRoots:
    """The roots that were offline when this was made, filed for quick look-up.

    Roots of single files do not count. Making one looks at every root's folder, so put it off until
    it is needed.
    """

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        whole_folders = [root for root in catalog.settings.roots if root.only is None]
        absent = [root for root in whole_folders if not catalog.is_online(root)]

        self.folder_names = {Path(root.path).name for root in absent}
        self._with_choices = [root for root in absent if _has_choices(root)]
        self._by_identity: dict[tuple[int, ...], list[Root]] = defaultdict(list)
        for root in absent:
            self._by_identity[tuple(root.identity)].append(root)
        self._copies_by_root_id: dict[str, list[Root]] = {}

    def is_empty(self) -> bool:
        """Tell whether every root was online."""
        return not self._by_identity

    def moved_to(self, folder: Path) -> Root | None:
        """Return the absent root that was renamed or moved to this folder, if there is one."""
        identity = tuple(folder_identity(folder))
        for root in self._by_identity.get(identity, ()):
            if self._catalog.is_online(root):  # it has been found meanwhile
                continue
            entries = self._catalog.present(root)
            if not has_inode(folder) and not has_most_files(folder, entries):
                continue  # every folder of its drive has this identity
            # An inode is used again after a deletion, so the identity alone proves nothing.
            if any(has_file(folder, entry) for entry in entries):
                return root
        return None

    def predecessors_of(self, new_root: Root) -> list[Root]:
        """Return the absent roots whose choices a new root inherits: it has their path or files."""
        predecessors = []
        for root in self._with_choices:
            if self._catalog.is_online(root):  # it has been found meanwhile
                continue
            if root.path == new_root.path or self._has_same_files(root, Path(new_root.path)):
                predecessors.append(root)
        return predecessors

    def copies_of(self, root: Root) -> list[Root]:
        """Return the absent roots with this one's files, as a drive with a new path leaves them."""
        if root.id not in self._copies_by_root_id:
            self._copies_by_root_id[root.id] = self._find_copies_of(root)
        return [copy for copy in self._copies_by_root_id[root.id] if self._catalog.is_listed(copy)]

    def _find_copies_of(self, root: Root) -> list[Root]:
        copies = []
        for same_identity in self._by_identity.values():
            for other in same_identity:
                if other is not root and self._has_same_files(other, Path(root.path)):
                    copies.append(other)
        return copies

    def _has_same_files(self, root: Root, folder: Path) -> bool:
        if not self._catalog.is_listed(root):
            return False
        entries = self._catalog.present(root)
        return bool(entries) and root.is_same_folder(folder, entries)


def _has_choices(root: Root) -> bool:
    """Tell whether the user has excluded or forgotten anything in it, or has chosen speech."""
    return bool(root.exclude or root.forgotten or root.speech)
