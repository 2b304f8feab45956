"""Folding near-identical shots: a burst, or one photo saved twice."""

from collections.abc import Sequence

import numpy as np

from crossview.hits import Hit
from crossview.index.snapshot.snapshot import Snapshot

# The cosine alone pairs different photos of one subject, and misses small copies. The perceptual hash has to agree.
MIN_COSINE = 0.8
MAX_HASH_DISTANCE = 10  # of 64 bits
MAX_HASH_DISTANCE_IF_CLOSE, CLOSE_COSINE = 18, 0.96  # a burst moves a little between shots


def stack_leaders(snapshot: Snapshot, hits: Sequence[Hit]) -> list[int]:
    """For each hit, the position of the first one that it folds under; its own if there is none."""
    leaders = list(range(len(hits)))
    photos = [
        n for n, hit in enumerate(hits) if hit.kind == "photo" and hit.content_id in snapshot.items
    ]
    items = [snapshot.items[hits[number].content_id] for number in photos]
    vectors, hashes = (
        snapshot.gallery.vectors[snapshot.gallery.bounds[items]],
        snapshot.photo_hashes[items],
    )
    distances = np.bitwise_count(hashes[:, None] ^ hashes)  # (n, n)
    for later, earlier in zip(*np.nonzero(np.tril(distances <= MAX_HASH_DISTANCE_IF_CLOSE, -1))):
        needed = MIN_COSINE if distances[later, earlier] <= MAX_HASH_DISTANCE else CLOSE_COSINE
        follower, leader = photos[later], photos[earlier]
        is_free = leaders[follower] == follower and leaders[leader] == leader
        if (
            is_free
            and hits[follower].marked == hits[leader].marked
            and vectors[later] @ vectors[earlier] >= needed
        ):
            leaders[follower] = leader
    return leaders
