"""The rules that keep forgotten paths out of an index, until the user names that very path again.

A rule is a path with ids: those of the files that were there, by which they are known if they move,
and for a folder its own. A rule below a root is stored in that root, so that it follows the root to
another place. Any other is stored in the settings. Rules nest: each is taken back by itself.
"""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from crossview.errors import UnreadableError
from crossview.index.store.path_map import PathMap
from crossview.index.store.roots import Root, folder_identity
from crossview.index.store.settings import IndexSettings
from crossview.media.files import family_of, has_content, is_audio, media_kind, sampled_id
from crossview.media.walk import Walk
from crossview.storage import digest

_FOLDER_PREFIX = "folder-"
# A folder that moved to another drive may hold this share of files that the index never took in.
_STRANGERS_SHARE = 0.1


class Rule(NamedTuple):
    path: Path
    table: dict[str, list[str]]  # `Root.forgotten` or `IndexSettings.forgotten`
    key: str

    @property
    def ids(self) -> list[str]:
        return self.table.get(self.key, [])

    @property
    def contents(self) -> list[str]:
        return [each for each in self.ids if not each.startswith(_FOLDER_PREFIX)]

    def drop_ids(self, ids: Collection[str]) -> None:
        if self.key in self.table:
            self.table[self.key] = [each for each in self.ids if each not in ids]


def all_rules(settings: IndexSettings) -> Iterator[Rule]:
    for path in settings.forgotten:
        yield Rule(Path(path), settings.forgotten, path)
    for root in settings.roots:
        for relative in root.forgotten:
            yield Rule(Path(root.path, relative), root.forgotten, relative)


def folder_id(folder: Path) -> str:
    """Return the id by which a forgotten folder is known after it was renamed."""
    return _FOLDER_PREFIX + digest(folder_identity(folder))


def sampled_id_or_none(file: Path) -> str | None:
    try:
        return sampled_id(file)
    except UnreadableError:
        return None


def files_at(path: Path) -> list[Path]:
    """List the media files below a folder, or the one file that the path names."""
    return [path / found.relative for found in Walk(path, with_audio=True)]


class ForgottenPaths:
    """All rules by their whole paths, wherever they are stored. Changes stay in memory."""

    def __init__(self, settings: IndexSettings) -> None:
        self._settings = settings
        self._by_path = PathMap[Rule]()
        self._by_family: dict[str, list[tuple[str, Rule]]] = defaultdict(list)
        for rule in all_rules(settings):
            self._by_path.add(rule.path, rule)
            self._file_contents(rule, rule.contents)

    def add(self, path: Path, ids: Iterable[str], root: Root | None = None) -> bool:
        """Keep the path out of this root, or of any later one. Return whether that is new."""
        if root is None:
            rule = Rule(path, self._settings.forgotten, str(path))
        else:
            rule = Rule(path, root.forgotten, root.relative(path) or "")
        is_new = rule.key not in rule.table
        if is_new:
            self._by_path.add(path, rule)
        new_ids = set(ids).difference(rule.ids)
        rule.table[rule.key] = sorted([*rule.ids, *new_ids])
        self._file_contents(rule, new_ids)
        return is_new

    def is_empty(self) -> bool:
        return not self._by_path

    def at(self, path: Path) -> list[Rule]:
        return self._by_path.at(path)

    def above(self, path: Path) -> list[Rule]:
        """Return the rules of the forgotten folders that hold this path."""
        return [rule for rule in self._by_path.at_or_above(path) if rule.path != path]

    def below(self, folder: Path) -> list[Rule]:
        return [rule for rule in self._by_path.at_or_below(folder) if rule.path != folder]

    def hand_down(self, root: Root, folder: Path) -> list[Path]:
        """Give the root every rule below one of its folders. Return the paths new to it."""
        new_paths = []
        for rule in self.below(folder):
            if self.add(rule.path, rule.ids, root):
                new_paths.append(rule.path)
            if rule.table is self._settings.forgotten:
                self._remove(rule)
        return new_paths

    def take_back(self, path: Path, is_indexed: bool) -> bool:
        """Lift what keeps out a path that the user has named. Return whether anything did.

        The path may be a forgotten file or folder under a new name. is_indexed says that the index
        already holds files there.
        """
        own_rules = self.at(path)
        returning = {content for rule in own_rules for content in rule.contents}
        for rule in own_rules:
            self._remove(rule)
        if path.is_file() and not is_indexed:
            returning |= self._take_back_moved_file(path)
        elif path.is_dir() and not own_rules:
            returning |= self._take_back_renamed_folder(path, is_indexed)
        self._stop_following(returning)
        return bool(own_rules or returning)

    def single_out(self, path: Path, ids: set[str]) -> None:
        """Move these files out of their folder's rule, so that its return does not free them."""
        for rule in [*self.above(path), *self._vanished_folders]:
            if rule.path != path:
                rule.drop_ids(ids)

    def _take_back_moved_file(self, file: Path) -> set[str]:
        returning = set()
        for content, rule in self._rules_for(file):
            same_size = (
                found
                for found in Walk(rule.path, with_audio=True)
                if found.size == file.stat().st_size
            )
            is_copy = any(has_content(rule.path / found.relative, content) for found in same_size)
            if not is_copy:
                rule.drop_ids({content})
                returning.add(content)
        return returning

    def _take_back_renamed_folder(self, folder: Path, is_indexed: bool) -> set[str]:
        if not self._vanished_folders:
            return set()
        earlier_names = self._with_folder_id(folder)
        if not earlier_names and not is_indexed:
            earlier_names = self._with_same_files(folder)
        returning: set[str] = set()
        for rule in earlier_names:
            returning.update(rule.contents)
            rule.drop_ids(set(rule.ids))
        # A scan that met the folder under its new name has given each of its files a rule.
        for rule in self.below(folder):
            if rule.contents and returning.issuperset(rule.contents):
                self._remove(rule)
        return returning

    def _with_folder_id(self, folder: Path) -> list[Rule]:
        """Find the rules of the forgotten folder that was renamed to this one."""
        own_id = folder_id(folder)
        renamed = [rule for rule in self._vanished_folders if own_id in rule.ids]
        if not renamed:
            return []
        # An inode is used again after a deletion, so a file has to vouch for the folder's id.
        paths = {rule.path for rule in renamed}
        is_vouched_for = any(
            rule.path in paths for file in files_at(folder) for _, rule in self._rules_for(file)
        )
        return renamed if is_vouched_for else []

    def _with_same_files(self, folder: Path) -> list[Rule]:
        """Find the rules of a forgotten folder that came here from another drive."""
        files = files_at(folder)
        folders_by_rule: dict[Path, list[Path]] = defaultdict(list)
        strangers = 0
        for file in files:
            rules = self._rules_for(file)
            strangers += not rules
            if strangers > _STRANGERS_SHARE * len(files):
                return []
            for _, rule in rules:
                folders_by_rule[rule.path].append(file.parent)
        # Naming a folder above the moved one takes nothing back.
        tops = {
            path: Path(os.path.commonpath(folders)) for path, folders in folders_by_rule.items()
        }
        return [rule for rule in self._vanished_folders if tops.get(rule.path) == folder]

    @cached_property
    def _vanished_folders(self) -> list[Rule]:
        return [
            rule
            for rule in all_rules(self._settings)
            if rule.contents and _is_vanished_folder(rule)
        ]

    def _stop_following(self, contents: set[str]) -> None:
        """Drop contents that were taken back from the rules of paths that are no longer there."""
        filed = (
            rule for content in contents for _, rule in self._by_family.get(family_of(content), ())
        )
        for path in {rule.path for rule in filed}:
            for rule in self.at(path):
                if not os.path.lexists(path) or _is_vanished_folder(rule):
                    rule.drop_ids(contents)

    def _rules_for(self, file: Path) -> list[tuple[str, Rule]]:
        """Return the rules that follow this file's content, each with the id that it has there."""
        sampled = sampled_id_or_none(file) if self._by_family else None
        if sampled is None:
            return []
        candidates = self._by_family.get(family_of(sampled), ())
        return [
            (content, rule)
            for content, rule in candidates
            if rule.ids and has_content(file, content)
        ]

    def _file_contents(self, rule: Rule, contents: Iterable[str]) -> None:
        for content in contents:
            self._by_family[family_of(content)].append((content, rule))

    def _remove(self, rule: Rule) -> None:
        rule.table.pop(rule.key, None)
        self._by_path.remove(rule.path, rule)


def _is_vanished_folder(rule: Rule) -> bool:
    """Tell whether the rule is a folder's, and that folder no longer stands at its path."""
    folder_ids = set(rule.ids).difference(rule.contents)
    if not folder_ids and (media_kind(rule.path) or is_audio(rule.path)):
        return False
    if not os.path.isdir(rule.path):
        return True
    if folder_ids:
        return folder_id(rule.path) not in folder_ids
    return not any(Walk(rule.path, with_audio=True))
