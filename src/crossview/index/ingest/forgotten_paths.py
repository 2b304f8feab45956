"""The rules that keep forgotten paths out of an index, until the user names that very path again.

A *rule* is a path with ids. They are the content ids of the files that were there, and for a folder
also an id of the folder itself. The path keeps out whatever is there. The ids *follow* the files:
they keep them out if they move. A rule that has lost its ids still keeps its path out.

    forget photos/private         makes a rule with the ids of the folder and of its files
    forget photos/private/a.jpg   makes a second rule, and moves the id of a.jpg to that one
    index photos                  leaves both out, also if private has been renamed
    index photos/private          takes the first rule back; a.jpg stays out until it is named

A rule below a root is stored in that root, so that it moves with the root. Any other is stored in
the index's settings.
"""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from crossview.errors import UnreadableError
from crossview.index.ingest.targets import has_media, path_in_root
from crossview.index.store.path_map import PathMap
from crossview.index.store.roots import Root, folder_identity, has_inode
from crossview.index.store.settings import IndexSettings
from crossview.media.files import family_of, has_content, is_audio, media_kind, sampled_id
from crossview.media.walk import Walk
from crossview.storage import digest

_FOLDER_ID_PREFIX = "folder-"
# A folder that moved to another drive may hold this share of files that the index never took in.
_MAX_UNKNOWN_SHARE = 0.1


class Rule(NamedTuple):
    """A view of one forgotten path in the settings. Changing its ids changes the settings."""

    path: Path
    stored_in: dict[str, list[str]]  # `Root.forgotten` or `IndexSettings.forgotten`
    key: str  # its path as that dictionary spells it

    @property
    def ids(self) -> list[str]:
        """The ids of its files and of its folder. A rule that was removed has none."""
        return self.stored_in.get(self.key, [])

    @property
    def contents(self) -> list[str]:
        """The ids of its files."""
        return [id for id in self.ids if not id.startswith(_FOLDER_ID_PREFIX)]

    def drop_ids(self, ids: Collection[str]) -> None:
        """Stop following these files or folders."""
        if self.key in self.stored_in:
            self.stored_in[self.key] = [id for id in self.ids if id not in ids]


def all_rules(settings: IndexSettings) -> Iterator[Rule]:
    """Yield the rules that lie in no root, and then those of each root."""
    for path in settings.forgotten:
        yield Rule(Path(path), settings.forgotten, path)
    for root in settings.roots:
        for relative in root.forgotten:
            yield Rule(Path(root.path, relative), root.forgotten, relative)


def folder_id(folder: Path) -> str | None:
    """Return the id by which a forgotten folder is known after it was renamed, if it has one."""
    if not has_inode(folder):
        return None
    return _FOLDER_ID_PREFIX + digest(folder_identity(folder))


def sampled_id_or_none(file: Path) -> str | None:
    """Return the file's sampled id, or None if it cannot be read."""
    try:
        return sampled_id(file)
    except UnreadableError:
        return None


def files_at(path: Path) -> list[Path]:
    """List the media files below a folder, or the one file that the path names."""
    return [path / file.relative for file in Walk(path, with_audio=True)]


class ForgottenPaths:
    """All rules by their whole paths, wherever they are stored.

    Changes stay in memory until the settings are saved.
    """

    def __init__(self, settings: IndexSettings) -> None:
        self._settings = settings
        self._by_path = PathMap[Rule]()
        # Each content with the rule that follows it. A large video's two ids share their family.
        self._by_family: dict[str, list[tuple[str, Rule]]] = defaultdict(list)
        for rule in all_rules(settings):
            self._by_path.add(rule.path, rule)
            self._file_by_family(rule, rule.contents)

    # Looking up rules

    def is_empty(self) -> bool:
        """Tell whether nothing was forgotten."""
        return not self._by_path

    def at(self, path: Path) -> list[Rule]:
        """Return the rules for this very path. Several roots may each have one."""
        return self._by_path.at(path)

    def above(self, path: Path) -> list[Rule]:
        """Return the rules of the forgotten folders that hold this path."""
        return [rule for rule in self._by_path.at_or_above(path) if rule.path != path]

    def below(self, folder: Path) -> list[Rule]:
        """Return the rules of the forgotten paths inside this folder."""
        return [rule for rule in self._by_path.at_or_below(folder) if rule.path != folder]

    # Making rules

    def add(self, path: Path, ids: Iterable[str], root: Root | None = None) -> bool:
        """Keep the path out of this root, or with no root, out of any that is added later.

        Return whether the rule is new. If it is not, it gains these ids.
        """
        if root is None:
            rule = Rule(path, self._settings.forgotten, str(path))
        else:
            rule = Rule(path, root.forgotten, path_in_root(root, path))
        is_new = rule.key not in rule.stored_in
        if is_new:
            self._by_path.add(path, rule)
        new_ids = set(ids).difference(rule.ids)
        rule.stored_in[rule.key] = sorted([*rule.ids, *new_ids])
        self._file_by_family(rule, new_ids)
        return is_new

    def hand_down(self, root: Root, folder: Path) -> list[Path]:
        """Give the root every rule below one of its folders. Return the paths new to it."""
        new_paths = []
        for rule in self.below(folder):
            if self.add(rule.path, rule.ids, root):
                new_paths.append(rule.path)
            if rule.stored_in is self._settings.forgotten:  # it has a root to be stored in now
                self._remove(rule)
        return new_paths

    def single_out(self, path: Path, ids: set[str]) -> None:
        """Take the ids of a path that is being forgotten out of the rules of other folders.

        Otherwise, taking such a folder back would free these files too.
        """
        for rule in [*self.above(path), *self._vanished_folders]:
            if rule.path != path:
                rule.drop_ids(ids)

    # Taking rules back

    def take_back(self, path: Path, is_indexed: bool) -> bool:
        """Lift what keeps out a path that the user has named. Return whether anything did.

        The path may be a forgotten file or folder under a new name. `is_indexed` says that the
        index already holds files there.
        """
        rules_at_path = self.at(path)
        freed_contents: set[str] = set()
        for rule in rules_at_path:
            freed_contents.update(rule.contents)
            self._remove(rule)

        if path.is_file() and not is_indexed:
            freed_contents |= self._take_back_moved_file(path)
        elif path.is_dir() and not rules_at_path:
            freed_contents |= self._take_back_moved_folder(path, is_indexed)
        self._stop_following(freed_contents)
        return bool(rules_at_path or freed_contents)

    def _take_back_moved_file(self, file: Path) -> set[str]:
        """Free a file that moved here from a forgotten path, and return the ids that it had."""
        freed_contents = set()
        for content, rule in self._rules_following(file):
            is_only_a_copy = _still_holds(rule.path, content, file.stat().st_size)
            if not is_only_a_copy:
                rule.drop_ids({content})
                freed_contents.add(content)
        return freed_contents

    def _take_back_moved_folder(self, folder: Path, is_indexed: bool) -> set[str]:
        """Free the files of a forgotten folder that has become this one, and return their ids."""
        if not self._vanished_folders:
            return set()
        old_rules = self._rules_before_renaming(folder)
        if not old_rules and not is_indexed:
            old_rules = self._rules_before_change_of_drive(folder)

        freed_contents: set[str] = set()
        for rule in old_rules:
            freed_contents.update(rule.contents)
            rule.drop_ids(set(rule.ids))
        # A scan that met the folder under its new name has given each of its files a rule.
        for rule in self.below(folder):
            if rule.contents and freed_contents.issuperset(rule.contents):
                self._remove(rule)
        return freed_contents

    def _rules_before_renaming(self, folder: Path) -> list[Rule]:
        """Return the rules of a vanished folder that has this folder's id."""
        wanted_id = folder_id(folder)
        old_rules = [rule for rule in self._vanished_folders if wanted_id in rule.ids]
        if not old_rules:
            return []
        # An inode is used again after a deletion, so a file has to vouch for the folder's id.
        old_paths = {rule.path for rule in old_rules}
        for file in files_at(folder):
            if any(rule.path in old_paths for _, rule in self._rules_following(file)):
                return old_rules
        return []

    def _rules_before_change_of_drive(self, folder: Path) -> list[Rule]:
        """Return the rules of a vanished folder whose files are nearly all that this one holds."""
        files = files_at(folder)
        unknown_count = 0
        # For each forgotten path, the folders in which its files are now.
        new_folders: dict[Path, list[Path]] = defaultdict(list)
        for file in files:
            following = self._rules_following(file)
            if not following:
                unknown_count += 1
            if unknown_count > _MAX_UNKNOWN_SHARE * len(files):
                return []
            for _, rule in following:
                new_folders[rule.path].append(file.parent)

        # Naming a folder above the moved one takes nothing back.
        moved_here = set()
        for old_path, folders in new_folders.items():
            if Path(os.path.commonpath(folders)) == folder:
                moved_here.add(old_path)
        return [rule for rule in self._vanished_folders if rule.path in moved_here]

    def _stop_following(self, freed_contents: set[str]) -> None:
        """Drop contents that were taken back from the rules of paths that are no longer there."""
        rule_paths = set()
        for content in freed_contents:
            for _, rule in self._by_family.get(family_of(content), ()):
                rule_paths.add(rule.path)

        for path in rule_paths:
            for rule in self.at(path):
                if not os.path.lexists(path) or _is_vanished_folder(rule):
                    rule.drop_ids(freed_contents)

    def _rules_following(self, file: Path) -> list[tuple[str, Rule]]:
        """Return the rules that follow this file's content, each with the id that it has there."""
        if not self._by_family:  # so the file need not be read
            return []
        sampled = sampled_id_or_none(file)
        if sampled is None:
            return []
        following = []
        for content, rule in self._by_family.get(family_of(sampled), ()):
            # A rule stays filed here after it was taken back, but then it has no ids.
            if rule.ids and has_content(file, content):
                following.append((content, rule))
        return following

    @cached_property
    def _vanished_folders(self) -> list[Rule]:
        """The rules of folders that have left their path, and whose files are still followed."""
        with_files = (rule for rule in all_rules(self._settings) if rule.contents)
        return [rule for rule in with_files if _is_vanished_folder(rule)]

    def _file_by_family(self, rule: Rule, contents: Iterable[str]) -> None:
        for content in contents:
            self._by_family[family_of(content)].append((content, rule))

    def _remove(self, rule: Rule) -> None:
        rule.stored_in.pop(rule.key, None)
        self._by_path.remove(rule.path, rule)


def _still_holds(forgotten_path: Path, content: str, size: int) -> bool:
    """Tell whether a file with this content and size is at or below the path."""
    for file in Walk(forgotten_path, with_audio=True):
        if file.size == size and has_content(forgotten_path / file.relative, content):
            return True
    return False


def _is_vanished_folder(rule: Rule) -> bool:
    """Tell whether the rule is a folder's, and that folder no longer stands at its path."""
    folder_ids = set(rule.ids).difference(rule.contents)
    has_media_suffix = media_kind(rule.path) is not None or is_audio(rule.path)
    if has_media_suffix and not folder_ids:  # it is a file's rule
        return False
    if not os.path.isdir(rule.path):
        return True
    if folder_ids:
        return folder_id(rule.path) not in folder_ids
    # With no id to tell by, only a folder without media counts as another one.
    return not has_media(rule.path)
