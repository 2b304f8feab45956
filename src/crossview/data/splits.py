"""Holding rows out for validation, and ordering rows so that any first part is a fair sample."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

from crossview.data.rows import Row

VALIDATION_SPLITS = ("val", "valid", "validation", "dev")
MIN_HELD_OUT_GROUPS = 10
MAX_HELD_OUT_GROUPS = 2000

Key = TypeVar("Key")


class DisjointSets(Generic[Key]):
    """Disjoint sets (union-find): keys that are joined, even through others, have one leader."""

    def __init__(self) -> None:
        self._parents: dict[Key, Key] = {}

    def join(self, one: Key, other: Key) -> None:
        """Merge the sets of two keys. The leader of `other` leads the merged set."""
        new_leader = self.leader(other)
        old_leader = self.leader(one)
        self._parents[old_leader] = new_leader

    def leader(self, key: Key) -> Key:
        """Return the key that stands for this key's set. A key that was never joined is its own."""
        parent = self._parents.setdefault(key, key)
        while parent != key:
            grandparent = self._parents[parent]
            self._parents[key] = grandparent  # shortens the way for the next look-up
            key = parent
            parent = grandparent
        return key


def group_numbers(rows: Sequence[Row], contents: Mapping[Path, str]) -> list[int]:
    """Return the number of each row's group, counting from 0 in order of appearance.

    Rows are in one group if they are linked through their `group` column, or through files with
    the same content. `contents` gives each file an id that its copies share.
    """
    content_ids = [contents[row.media] for row in rows]
    links = DisjointSets[object]()
    for content_id, row in zip(content_ids, rows):
        if row.group:
            # The tuple keeps a group's name apart from a content id that is spelt the same.
            links.join(content_id, ("group", row.group))

    number_by_leader: dict[object, int] = {}
    numbers = []
    for content_id in content_ids:
        leader = links.leader(content_id)
        if leader not in number_by_leader:
            number_by_leader[leader] = len(number_by_leader)
        numbers.append(number_by_leader[leader])
    return numbers


def hold_out(
    rows: Sequence[Row], contents: Mapping[Path, str], share: float, seed: int
) -> tuple[list[Row], list[Row]]:
    """Divide the rows into those for training and those that are held out for validation.

    If any rows are marked for validation, they are the ones held out. Otherwise about `share` of
    the groups are. No group is on both sides: one that has a marked row leaves training whole.
    `contents` is as for `group_numbers`.
    """
    groups = group_numbers(rows, contents)
    held_out_groups = {group for group, row in zip(groups, rows) if row.split in VALIDATION_SPLITS}
    if held_out_groups:
        held_out = [row for row in rows if row.split in VALIDATION_SPLITS]
    else:
        held_out_groups = _draw_groups(rows, groups, share, seed)
        held_out = [row for group, row in zip(groups, rows) if group in held_out_groups]
    training = [row for group, row in zip(groups, rows) if group not in held_out_groups]
    return training, held_out


def _draw_groups(rows: Sequence[Row], groups: Sequence[int], share: float, seed: int) -> set[int]:
    """Draw groups at even steps through a list sorted by label, so each label gives its share."""
    label_by_group = {group: row.label or "" for group, row in zip(groups, rows)}
    group_count = len(label_by_group)
    shuffled = np.random.default_rng(seed).permutation(group_count).tolist()
    sorted_by_label = sorted(shuffled, key=lambda group: label_by_group[group])

    wanted_count = max(round(share * group_count), fewest_held_out_groups(group_count, share))
    wanted_count = min(wanted_count, MAX_HELD_OUT_GROUPS)
    drawn = set()
    for step in range(wanted_count):
        middle_of_step = int((step + 0.5) * group_count / wanted_count)
        drawn.add(sorted_by_label[middle_of_step])
    return drawn


def fewest_held_out_groups(group_count: int, share: float) -> int:
    """Return how many groups to hold out however small the share is, unless it is zero."""
    if not share:
        return 0
    return min(MIN_HELD_OUT_GROUPS, group_count // 3)


def without_test_groups(rows: Sequence[Row]) -> list[Row]:
    """Return all but the test rows, and the rows that share a file or a group with one."""
    paths_as_contents = {row.media: str(row.media) for row in rows}
    groups = group_numbers(rows, paths_as_contents)
    test_groups = {group for group, row in zip(groups, rows) if row.split == "test"}
    return [row for group, row in zip(groups, rows) if group not in test_groups]


def evenly_by_language(rows: Sequence[Row], seed: int) -> list[int]:
    """Return the rows' numbers in an order in which the languages take turns.

    Within a language, every file has one row before any file has two.
    """
    file_priorities = _file_priorities(rows, seed)
    rows_so_far: dict[tuple[Path, str], int] = defaultdict(int)
    ranked_by_language = defaultdict(list)
    for number, row in enumerate(rows):
        rows_so_far[row.media, row.lang] += 1
        repetition = rows_so_far[row.media, row.lang]
        ranked_by_language[row.lang].append((repetition, file_priorities[row.media], number))

    queues = []
    for ranked in ranked_by_language.values():
        queues.append([number for _, _, number in sorted(ranked)])

    order = []
    for turn in itertools.zip_longest(*queues):  # None for a language that has run out
        order += [number for number in turn if number is not None]
    return order


def _file_priorities(rows: Sequence[Row], seed: int) -> dict[Path, tuple[int, int]]:
    """Return a key to sort the files by: those with the most languages first, and then by chance.

    A file is the costly part of a row, so one that serves many languages is the best value.
    """
    files_and_languages = dict.fromkeys((row.media, row.lang) for row in rows)
    language_counts = Counter(file for file, _ in files_and_languages)
    tie_breakers = np.random.default_rng(seed).permutation(len(language_counts))
    priorities = {}
    for file, tie_breaker in zip(language_counts, tie_breakers):
        priorities[file] = (-language_counts[file], tie_breaker)
    return priorities
