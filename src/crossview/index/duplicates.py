"""Identical files, copies of one photo, and videos that share footage. Nothing here changes a file or the index."""

import contextlib
import functools
import io
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image

from crossview.data.splits import Links
from crossview.errors import DownloadError, UnreadableError
from crossview.index.filters import Filters
from crossview.index.hit_maker import HitMaker
from crossview.index.hits import Hit
from crossview.index.neighbours import close_hashes
from crossview.index.overlaps import Overlap, find_overlaps, video_candidates
from crossview.index.records import Place
from crossview.index.snapshot import Snapshot
from crossview.index.store import Store, one_of
from crossview.media.photos import read_photo
from crossview.media.previews import same_picture
from crossview.models.encoder import batches
from crossview.progress import Bar, say

DETAIL_SIDE = 768  # photos whose thumbnails agree are compared again at about this size
SAME_LENGTH_S = 1.0  # an encoder may pad a video by so much


@dataclass(frozen=True)
class Duplicates:
    kind: Literal["identical", "photo", "footage"]
    paths: tuple[Path, ...]  # the best copy first: the longest, then the largest picture, then the largest file
    overlaps: tuple[Overlap, ...]
    files: tuple[Hit, ...] = field(repr=False)  # one for each distinct content, in the same order


def find_duplicates(snapshot: Snapshot, store: Store, filters: Filters) -> list[Duplicates]:
    """The largest groups first."""
    allowed, links = filters.allowed(snapshot), Links[int]()
    overlaps: dict[int, list[Overlap]] = defaultdict(list)
    hit_of = functools.cache(functools.partial(_as_indexed, snapshot, HitMaker(snapshot), filters))
    pairs = list(_photo_pairs(snapshot, store, allowed, hit_of))
    try:
        for pair, seeds in Bar(video_candidates(snapshot, store, allowed).items(), "Comparing videos", unit="pair"):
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
    for item in sorted({*copied, *(item for pair in pairs for item in pair)}):
        if hit := hit_of(item):
            clusters[links.leader(item)].append(hit)
    groups = []
    for hits in clusters.values():
        files = _best_first(hits)
        if len(paths := tuple(path for hit in files for path in (hit.path, *hit.copies))) > 1:
            shared = tuple(overlap for hit in files for overlap in overlaps[snapshot.items[hit.content_id]])
            kind = "identical" if len(files) == 1 else "photo" if files[0].kind == "photo" else "footage"
            groups.append(Duplicates(kind, paths, shared, files))  # type: ignore[arg-type]
    return sorted(groups, key=lambda group: (-len(group.paths), group.paths))


def _as_indexed(snapshot: Snapshot, maker: HitMaker, filters: Filters, item: int) -> Hit | None:
    """With only the paths that could safely stand in for each other: here, unedited, and not links to one file."""
    paths: dict[Path, Path] = {}
    for place in sorted(snapshot.places_of(item), key=Place.seniority):
        with contextlib.suppress(OSError):
            status = (path := snapshot.path(place)).stat()
            is_unchanged = (status.st_size, status.st_mtime_ns) == (place.size, place.mtime_ns)
            if is_unchanged and filters.holds(path) and (path.resolve() not in paths or not path.is_symlink()):
                paths[path.resolve()] = path
    if not paths or not (hit := maker.whole(item)):
        return None
    first, *copies = paths.values()
    return replace(hit, path=first, copies=tuple(copies))


def _best_first(hits: list[Hit]) -> tuple[Hit, ...]:
    longest_s = max(hit.duration or 0 for hit in hits)

    def worth(hit: Hit) -> tuple[float, ...]:
        return min(hit.duration or 0, longest_s - SAME_LENGTH_S), hit.width * hit.height, hit.path.stat().st_size

    return tuple(sorted(hits, key=worth, reverse=True))


def _photo_pairs(
    snapshot: Snapshot, store: Store, allowed: np.ndarray, hit_of: Callable[[int], Hit | None]
) -> Iterator[tuple[int, int]]:
    """The hashes propose, the thumbnails weed out, and the files decide."""
    items = np.flatnonzero(allowed & snapshot.of_kind("photo"))
    hashes = snapshot.photo_hashes[items]
    in_detail = functools.lru_cache(32)(lambda path: read_photo(path, DETAIL_SIDE).picture)
    for batch in batches(Bar(items[close_hashes(hashes)].tolist(), "Comparing photos", unit="pair"), 500):
        contents = {snapshot.contents[item] for pair in batch for item in pair}
        rows = store.read("previews", ["content", "thumbnail"], one_of("content", contents)).to_pylist()
        small = {snapshot.items[row["content"]]: Image.open(io.BytesIO(row["thumbnail"])) for row in rows}
        for a, b in batch:
            with contextlib.suppress(UnreadableError):
                if a in small and b in small and same_picture(small[a], small[b]):
                    one, other = hit_of(a), hit_of(b)
                    if one and other and same_picture(in_detail(one.path), in_detail(other.path)):
                        yield a, b
