"""Holding rows out, and ordering them so that any first part is a fair sample."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

from crossview.data.rows import Row

VALIDATION_SPLITS = ("val", "valid", "validation", "dev")
MIN_HELD_OUT_GROUPS, MAX_HELD_OUT_GROUPS = 10, 2000

Key = TypeVar("Key")


class Links(Generic[Key]):
    """Things that are joined, directly or through others, have one leader."""

    def __init__(self) -> None:
        self._parents: dict[Key, Key] = {}

    def join(self, one: Key, other: Key) -> None:
        self._parents[self.leader(one)] = self.leader(other)

    def leader(self, key: Key) -> Key:
        while (parent := self._parents.setdefault(key, key)) != key:
            self._parents[key], key = self._parents[parent], parent
        return key


def group_numbers(rows: Sequence[Row], contents: Mapping[Path, str]) -> list[int]:
    """Rows get one number if they are linked through a `group`, or through files with the same content."""
    links, files, numbers = (
        Links[object](),
        [contents[row.media] for row in rows],
        dict[object, int](),
    )
    for file, row in zip(files, rows):
        if row.group:
            links.join(file, ("group", row.group))
    return [numbers.setdefault(links.leader(file), len(numbers)) for file in files]


def hold_out(
    rows: Sequence[Row], contents: Mapping[Path, str], share: float, seed: int
) -> tuple[list[Row], list[Row]]:
    """(training rows, held-out rows). Rows marked for validation are those; else a share of the groups.

    A group never straddles the two: one that has a marked row leaves training whole.
    """
    groups = group_numbers(rows, contents)
    if marked := {group for group, row in zip(groups, rows) if row.split in VALIDATION_SPLITS}:
        training = [row for group, row in zip(groups, rows) if group not in marked]
        return training, [row for row in rows if row.split in VALIDATION_SPLITS]

    # Taken at even steps through the groups sorted by label, so that each label gives its share.
    labels = {group: row.label or "" for group, row in zip(groups, rows)}
    order = sorted(
        np.random.default_rng(seed).permutation(len(labels)).tolist(), key=labels.__getitem__
    )
    fewest = min(MIN_HELD_OUT_GROUPS, len(order) // 3) if share else 0
    count = min(max(round(share * len(order)), fewest), MAX_HELD_OUT_GROUPS)
    held = {order[int((number + 0.5) * len(order) / count)] for number in range(count)}
    return (
        [row for group, row in zip(groups, rows) if group not in held],
        [row for group, row in zip(groups, rows) if group in held],
    )


def without_test_groups(rows: Sequence[Row]) -> list[Row]:
    """All but the rows that share a file or a group with a test row."""
    groups = group_numbers(rows, {row.media: str(row.media) for row in rows})
    tested = {group for group, row in zip(groups, rows) if row.split == "test"}
    return [row for group, row in zip(groups, rows) if group not in tested]


def evenly_by_language(rows: Sequence[Row], seed: int) -> list[int]:
    """An order of the rows in which languages take turns, and every file has a row before any has two."""
    languages = Counter(media for media, _ in dict.fromkeys((row.media, row.lang) for row in rows))
    lots = dict(zip(languages, np.random.default_rng(seed).permutation(len(languages))))
    # A file is the costly part of a row, so those that serve the most languages come first.
    file_order = {file: (-count, lots[file]) for file, count in languages.items()}
    seen: dict[object, int] = defaultdict(int)
    queues = defaultdict(list)
    for number, row in enumerate(rows):
        seen[row.media, row.lang] += 1
        queues[row.lang].append((seen[row.media, row.lang], file_order[row.media], number))
    turns = itertools.zip_longest(*map(sorted, queues.values()))
    return [entry[2] for turn in turns for entry in turn if entry]
