"""Identical files, copies of one photo, and videos that share footage. Nothing here changes a file or the index."""

import contextlib
import functools
import io
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image

from crossview.data.splits import Links
from crossview.errors import UnreadableError
from crossview.index.hits import Hit, HitMaker
from crossview.index.neighbours import close_hashes, close_vectors
from crossview.index.snapshot import Snapshot
from crossview.index.store import Store, one_of
from crossview.index.verification import PROBE_S, shared_span, verify
from crossview.media.footage import Footage
from crossview.media.previews import same_picture
from crossview.media.videos import Video
from crossview.models.encoder import batches, unit
from crossview.progress import Bar

MIN_COSINE = 0.55  # of two frames, around the library's mean, for their videos to be looked at
RIVALS = 4  # other videos that are tried for one frame
FAILURES = 3  # places at which a pair of videos is tried in vain
REACH_S = 4.0
WHOLE_SHARE = 0.9


@dataclass(frozen=True)
class Overlap:
    """The same footage in two videos, in seconds."""

    path: Path
    start: float
    end: float
    other_path: Path
    other_start: float
    other_end: float


@dataclass(frozen=True)
class Duplicates:
    kind: Literal["identical", "photo", "footage"]
    paths: tuple[Path, ...]  # the best copy first: the longest, then the largest picture, then the largest file
    overlaps: tuple[Overlap, ...]
    files: tuple[Hit, ...] = field(repr=False)  # one for each distinct content, in the same order


def find_duplicates(snapshot: Snapshot, store: Store, allowed: np.ndarray) -> list[Duplicates]:
    """The largest groups first."""
    hit_of, links, overlaps = functools.cache(HitMaker(snapshot).whole), Links[int](), defaultdict(list)
    members = {item for item in np.flatnonzero(allowed).tolist() if len(snapshot.places[item]) > 1}
    for pair in _photo_pairs(snapshot, store, allowed):
        if all(map(hit_of, pair)):
            links.join(*pair)
            members.update(pair)
    for pair, seeds in Bar(_video_candidates(snapshot, allowed).items(), "Comparing videos", unit="pair"):
        one, other = map(hit_of, pair)
        if one and other and one.online and other.online:
            with contextlib.suppress(UnreadableError):
                if found := _overlaps(snapshot, one, other, seeds):
                    overlaps[pair[0]] += found
                    links.join(*pair)
                    members.update(pair)

    def worth(item: int) -> tuple[float, ...]:
        pixels = snapshot.widths[item] * snapshot.heights[item]
        return round(np.nan_to_num(snapshot.durations[item])), pixels, snapshot.places[item][0].size

    clusters = defaultdict(list)
    for item in sorted(members, key=worth, reverse=True):
        clusters[links.leader(item)].append(item)
    groups = []
    for items in clusters.values():
        files = tuple(filter(None, map(hit_of, items)))
        # A link to a file is no copy of it: deleting "the other one" would lose both.
        listed = [path for hit in files for path in sorted((hit.path, *hit.copies), key=Path.is_symlink)]
        first = {path.resolve(): path for path in reversed(listed)}
        paths = tuple(path for path in listed if first[path.resolve()] == path)
        if len(paths) > 1:
            kind = "identical" if len(files) == 1 else "photo" if files[0].kind == "photo" else "footage"
            shared = tuple(overlap for item in items for overlap in overlaps[item])
            groups.append(Duplicates(kind, paths, shared, files))  # type: ignore[arg-type]
    return sorted(groups, key=lambda group: (-len(group.paths), group.paths))


def _photo_pairs(snapshot: Snapshot, store: Store, allowed: np.ndarray) -> Iterator[tuple[int, int]]:
    """The hashes propose, and the thumbnails decide."""
    items = np.flatnonzero(allowed & (snapshot.kinds == "photo"))
    hashes = np.array([snapshot.photo_hashes.get(snapshot.contents[item], 0) for item in items], np.uint64)
    for batch in batches(Bar(items[close_hashes(hashes)].tolist(), "Comparing photos", unit="pair"), 500):
        contents = {snapshot.contents[item] for pair in batch for item in pair}
        rows = store.read("previews", ["content", "thumbnail"], one_of("content", contents)).to_pylist()
        pictures = {snapshot.items[row["content"]]: Image.open(io.BytesIO(row["thumbnail"])) for row in rows}
        yield from (
            (a, b) for a, b in batch if a in pictures and b in pictures and same_picture(pictures[a], pictures[b])
        )


def _video_candidates(snapshot: Snapshot, allowed: np.ndarray) -> dict[tuple[int, int], list[tuple[float, float]]]:
    """For pairs of videos, the shorter first, the times in each of frames that are alike, the most alike first."""
    gallery, nearest, seeds = snapshot.gallery, defaultdict(dict), defaultdict(list)  # type: ignore[var-annotated]
    rows = np.flatnonzero((allowed & (snapshot.kinds == "video"))[gallery.owners])
    vectors = unit(gallery.vectors[rows] - snapshot.typical_vector)
    for _, row, other in sorted(
        close_vectors(vectors, gallery.owners[rows], MIN_COSINE) if len(rows) else [], reverse=True
    ):
        rivals, (row, other) = nearest[row], rows[[row, other]]
        if len(rivals) < RIVALS and rivals.setdefault(gallery.owners[other], other) == other:
            row, other = sorted((row, other), key=lambda each: (snapshot.durations[gallery.owners[each]], each))
            seeds[int(gallery.owners[row]), int(gallery.owners[other])].append(tuple(gallery.spans[[row, other], 0]))
    return seeds


def _overlaps(snapshot: Snapshot, one: Hit, other: Hit, seeds: list[tuple[float, float]]) -> list[Overlap]:
    items, lengths = (
        [snapshot.gallery.item(snapshot.items[hit.content_id]) for hit in (one, other)],
        (one.duration or 0, other.duration or 0),
    )
    found: list[Overlap] = []
    failed: list[tuple[float, float]] = []
    for own_s, other_s in seeds:
        if len(failed) == FAILURES + len(found):
            break
        is_known = any(each.start - 1 <= own_s <= each.end + 1 for each in found)
        if is_known or any(abs(own_s - a) < PROBE_S and abs(other_s - b) < PROBE_S for a, b in failed):
            continue
        start_s = max(0.0, min(own_s - PROBE_S / 2, lengths[0] - PROBE_S))
        probe = Footage.read(one.path, start_s, start_s + PROBE_S, lengths[0])
        target = Footage.read(other.path, other_s - PROBE_S - REACH_S, other_s + PROBE_S + REACH_S, lengths[1])
        if match := verify(probe, target):
            sure = start_s, start_s + PROBE_S
            start_s, end_s = shared_span(items[0], items[1], match.shift_s, sure, snapshot.typical_vector)
            # What does not move counts only if it is nearly all of both, as with a slide show saved twice.
            if match.moves or (end_s - start_s >= WHOLE_SHARE * lengths[1] and _is_same_throughout(one, other)):
                spans = (
                    round(max(0.0, time_s + shift), 2) for shift in (0, match.shift_s) for time_s in (start_s, end_s)
                )
                found.append(Overlap(one.path, next(spans), next(spans), other.path, *spans))
                continue
        failed.append((own_s, other_s))
    return found


def _is_same_throughout(one: Hit, other: Hit) -> bool:
    times_s = np.linspace(0.05, 0.95, 8) * (one.duration or 0)
    with Video(one.path) as first, Video(other.path) as second:
        return all(map(same_picture, first.pictures_at(times_s, 128), second.pictures_at(times_s, 128)))
