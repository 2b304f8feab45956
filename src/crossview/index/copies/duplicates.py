"""Identical files, copies of one photo, and videos that share footage. Nothing here changes a file or the index."""

import contextlib
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from crossview.data.splits import Links
from crossview.errors import DownloadError, UnreadableError
from crossview.hits import Hit
from crossview.index.copies.identical import IdenticalFiles
from crossview.index.copies.overlaps import Overlap, find_overlaps, video_candidates
from crossview.index.copies.photo_copies import enlargements_last, photo_pairs
from crossview.index.snapshot.filters import Filters
from crossview.index.snapshot.snapshot import Snapshot
from crossview.index.store.store import Store
from crossview.progress import Bar, say

SAME_LENGTH_S = 1.0  # an encoder may pad a video by so much


@dataclass(frozen=True)
class Duplicates:
    kind: Literal["identical", "photo", "footage"]
    paths: tuple[Path, ...]  # the best copy first, as `_best_first` orders them
    overlaps: tuple[Overlap, ...]
    files: tuple[Hit, ...] = field(repr=False)  # one for each distinct content, in the same order


def find_duplicates(snapshot: Snapshot, store: Store, filters: Filters) -> list[Duplicates]:
    """The largest groups first."""
    allowed, links = filters.allowed(snapshot), Links[int]()
    overlaps: dict[int, list[Overlap]] = defaultdict(list)
    identical = IdenticalFiles(snapshot, store, filters)
    hit_of = identical.main_set
    pairs = list(photo_pairs(snapshot, store, allowed, hit_of))
    try:
        for pair, seeds in Bar(
            video_candidates(snapshot, store, allowed).items(), "Comparing videos", unit="pair"
        ):
            with contextlib.suppress(UnreadableError):
                one, other = map(hit_of, pair)
                if one and other and (found := find_overlaps(snapshot, one, other, seeds)):
                    overlaps[pair[0]] += found
                    pairs.append(pair)
    except DownloadError as error:
        say(f"{error} Until then, only identical videos are found.")
    for pair in pairs:
        links.join(*pair)

    clusters = defaultdict(list)
    copied = np.flatnonzero(allowed & snapshot.copied).tolist()
    groups = []
    items = sorted({*copied, *(item for pair in pairs for item in pair)})
    for item in Bar(items, "Comparing identical files", unit="file"):
        if hit := hit_of(item):
            clusters[links.leader(item)].append(hit)
        for stray in identical.sets(item)[1:]:  # files that have the item's id, and other bytes
            if stray.copies:
                groups.append(Duplicates("identical", (stray.path, *stray.copies), (), (stray,)))
    for hits in Bar(clusters.values(), "Choosing the best copies", unit="group"):
        files = _best_first(hits)
        if len(paths := tuple(path for hit in files for path in (hit.path, *hit.copies))) > 1:
            shared = tuple(
                overlap for hit in files for overlap in overlaps[snapshot.items[hit.content_id]]
            )
            kind = (
                "identical"
                if len(files) == 1
                else "photo"
                if files[0].kind == "photo"
                else "footage"
            )
            groups.append(Duplicates(kind, paths, shared, files))  # type: ignore[arg-type]
    return sorted(groups, key=lambda group: (-len(group.paths), group.paths))


def _best_first(hits: list[Hit]) -> tuple[Hit, ...]:
    """Order by length, then pixels, then file size, but put an enlarged photo after its source."""
    longest_s = max(hit.duration or 0 for hit in hits)

    def worth(hit: Hit) -> tuple[float, ...]:
        return (
            min(hit.duration or 0, longest_s - SAME_LENGTH_S),
            hit.width * hit.height,
            hit.path.stat().st_size,
        )

    ranked = sorted(hits, key=worth, reverse=True)
    if ranked[0].kind == "photo":
        ranked = enlargements_last(ranked)
    return tuple(ranked)
