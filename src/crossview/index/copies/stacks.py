"""Folding near-identical shots among the results: a burst, or one photo saved twice.

The cosine alone pairs different photos of one subject, and misses small copies. So the perceptual
hashes have to agree too. Shapes: P photos among the hits, D the width of a vector.
"""

from collections.abc import Sequence

import numpy as np

from crossview.hits import Hit
from crossview.index.snapshot.snapshot import Snapshot

MIN_COSINE = 0.8
MAX_HASH_DISTANCE_BITS = 10  # of 64
# A burst moves a little between shots. Its hashes may be further apart, if its vectors are closer.
MIN_COSINE_IN_BURST = 0.96
MAX_HASH_DISTANCE_IN_BURST_BITS = 18


def stack_leaders(snapshot: Snapshot, hits: Sequence[Hit]) -> list[int]:
    """Return for each hit the position of the first one that it folds under, or else its own.

    A hit folds only under one that is not folded itself, and that is marked in the same way.
    """
    positions = [position for position, hit in enumerate(hits) if _is_indexed_photo(snapshot, hit)]
    items = [snapshot.items[hits[position].content_id] for position in positions]
    gallery = snapshot.gallery
    vectors = gallery.vectors[gallery.bounds[items]]  # (P, D)
    hashes = snapshot.photo_hashes[items]  # (P,)
    distances_bits = np.bitwise_count(hashes[:, None] ^ hashes)  # (P, P)
    # Below the diagonal, each photo is paired with the ones before it.
    is_candidate = np.tril(distances_bits <= MAX_HASH_DISTANCE_IN_BURST_BITS, -1)

    leaders = list(range(len(hits)))
    for later, earlier in np.argwhere(is_candidate):
        follower = positions[later]
        leader = positions[earlier]
        is_either_folded = leaders[follower] != follower or leaders[leader] != leader
        if is_either_folded or hits[follower].marked != hits[leader].marked:
            continue
        cosine = vectors[later] @ vectors[earlier]
        if cosine >= _needed_cosine(distances_bits[later, earlier]):
            leaders[follower] = leader
    return leaders


def _is_indexed_photo(snapshot: Snapshot, hit: Hit) -> bool:
    return hit.kind == "photo" and hit.content_id in snapshot.items


def _needed_cosine(hash_distance_bits: int) -> float:
    if hash_distance_bits <= MAX_HASH_DISTANCE_BITS:
        return MIN_COSINE
    return MIN_COSINE_IN_BURST
