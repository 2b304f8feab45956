"""Where two indexed videos share footage."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from crossview.hits import Hit
from crossview.index.copies.verification import PROBE_S, confirmed, shared_span, verify
from crossview.index.snapshot.neighbours import close_hashes, close_vectors
from crossview.index.snapshot.snapshot import Snapshot
from crossview.index.store.store import Store
from crossview.media.footage import Footage
from crossview.media.previews import same_picture
from crossview.media.videos import Video
from crossview.models.encoder import unit

MIN_COSINE = 0.5  # of two frames, around the library's mean, for their videos to be looked at
RIVALS = 4  # other videos that are tried for one frame
FAILURES, STILLS = (
    3,
    12,
)  # places at which a pair may turn out to differ, or to share only a still picture
REACH_S = PROBE_S + 4
WHOLE_SHARE = 0.9

Seed = tuple[float, float]  # the times, in each of two videos, of frames that are alike


@dataclass(frozen=True)
class Overlap:
    """The same footage in two videos, in seconds."""

    path: Path
    start: float
    end: float
    other_path: Path
    other_start: float
    other_end: float


def video_candidates(
    snapshot: Snapshot, store: Store, allowed: np.ndarray
) -> dict[tuple[int, int], list[Seed]]:
    """By pair of items, the shorter first; the seeds that are most alike first."""
    gallery, seeds = snapshot.gallery, defaultdict(list)
    rivals: dict[int, set[int]] = defaultdict(set)
    rows = np.flatnonzero((allowed & snapshot.of_kind("video"))[gallery.owners])
    vectors, owners = (
        unit(gallery.vectors[rows] - snapshot.typical_vector),
        gallery.owners[rows].tolist(),
    )
    by_vector = sorted(
        close_vectors(vectors, gallery.owners[rows], MIN_COSINE) if owners else [], reverse=True
    )
    # Hard compression moves a vector far and a hash little; a crop does the opposite.
    hashes = store.read("previews", ["content", "time_s", "perceptual_hash"]).to_pydict()
    known = dict(zip(zip(hashes["content"], hashes["time_s"]), hashes["perceptual_hash"]))
    keys = zip((snapshot.contents[owner] for owner in owners), gallery.spans[rows, 0].tolist())
    by_hash = close_hashes(np.array([known.get(key, 0) for key in keys], np.uint64)).tolist()
    for row, other in [
        *(pair[1:] for pair in by_vector),
        *((a, b) for a, b in by_hash if owners[a] != owners[b]),
    ]:
        if len(rivals[row]) < RIVALS and owners[other] not in rivals[row]:
            rivals[row].add(owners[other])
            row, other = sorted(
                (row, other), key=lambda each: (snapshot.durations[owners[each]], each)
            )
            seeds[owners[row], owners[other]].append(
                (gallery.spans[rows[row], 0], gallery.spans[rows[other], 0])
            )
    return seeds


def find_overlaps(snapshot: Snapshot, one: Hit, other: Hit, seeds: list[Seed]) -> list[Overlap]:
    own, theirs = (snapshot.gallery.item(snapshot.items[hit.content_id]) for hit in (one, other))
    read_own, read_theirs = (
        partial(Footage.read, hit.path, length_s=hit.duration or 0) for hit in (one, other)
    )
    found: list[Overlap] = []
    tried: list[Seed] = []
    failures = 0
    for own_s, their_s in seeds:
        if failures == FAILURES + len(found) or len(tried) == FAILURES + STILLS:
            break
        is_known = any(each.start - 1 <= own_s <= each.end + 1 for each in found)
        if is_known or any(
            abs(own_s - a) < PROBE_S and abs(their_s - b) < PROBE_S for a, b in tried
        ):
            continue
        first_s = max(0.0, min(own_s - PROBE_S / 2, (one.duration or 0) - PROBE_S))
        sure = first_s, first_s + PROBE_S
        if match := verify(read_own(*sure), read_theirs(their_s - REACH_S, their_s + REACH_S)):
            span = shared_span(own, theirs, match.shift_s, sure, snapshot.typical_vector)
            span = confirmed(span, sure, match.shift_s, read_own, read_theirs)
            # What barely moves counts only if it is all of the shorter video. What is still has to be all of both.
            is_all_own, is_all_theirs = (
                span[1] - span[0] >= WHOLE_SHARE * (h.duration or 0) for h in (one, other)
            )
            if (
                match.moves
                or (match.stirs and is_all_own)
                or (is_all_theirs and _is_same_throughout(one, other))
            ):
                times = (
                    round(max(0.0, time_s + shift_s), 2)
                    for shift_s in (0, match.shift_s)
                    for time_s in span
                )
                found.append(Overlap(one.path, next(times), next(times), other.path, *times))
                continue
        tried.append((own_s, their_s))
        failures += match is None
    return found


def _is_same_throughout(one: Hit, other: Hit) -> bool:
    times_s = np.linspace(0.05, 0.95, 8) * (one.duration or 0)
    with Video(one.path) as first, Video(other.path) as second:
        return all(
            map(same_picture, first.pictures_at(times_s, 360), second.pictures_at(times_s, 360))
        )
