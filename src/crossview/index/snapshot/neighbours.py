"""Pairs that may be alike, found without comparing all pairs."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

HASH_RADIUS = 8  # of 64 bits
_BANDS, _CROWD = 4, 64  # of one band's value, this many are compared with each newcomer
_PROBES, _NEAREST, _BLOCK = 6, 3, 4096


def close_hashes(hashes: np.ndarray, crowd: int = _CROWD) -> np.ndarray:
    """The pairs (n, 2) within HASH_RADIUS of which one 16-bit band differs in at most one bit: all up to 7 bits."""
    pairs = [np.zeros((0, 2), int)]
    for band in range(_BANDS):
        keys = ((hashes >> np.uint64(16 * band)) & np.uint64(0xFFFF)).astype(int)
        order = np.lexsort((hashes, keys))
        for flip in (0, *(1 << bit for bit in range(16))):
            low, high = (
                np.searchsorted(keys[order], keys[order] ^ flip, side) for side in ("left", "right")
            )
            low = (
                np.arange(1, len(keys) + 1) if flip == 0 else low
            )  # in its own bucket, those that follow it
            for step in range(min(crowd, (high - low).max(initial=0))):
                rows = np.flatnonzero(low + step < high)
                found = np.stack([order[rows], order[low[rows] + step]], axis=1)
                pairs.append(
                    found[
                        np.bitwise_count(hashes[found[:, 0]] ^ hashes[found[:, 1]]) <= HASH_RADIUS
                    ]
                )
    lower, higher = np.sort(np.concatenate(pairs), axis=1).T
    distinct = np.unique(
        lower * len(hashes) + higher
    )  # one number a pair sorts far faster than rows
    return np.stack(np.divmod(distinct, max(1, len(hashes))), axis=1)


def cells_for(count: int) -> int:
    return max(1, math.isqrt(count) // 2)


def cell_centres(shuffled: np.ndarray, count: int) -> np.ndarray:
    """k-means: (N, D) → (count, D)"""
    centres = shuffled[:count]
    for _ in range(6):
        members = (nearest_cells(shuffled, centres, 1) == np.arange(count)).T.astype(
            np.float32
        )  # (count, N)
        sizes = members.sum(axis=1, keepdims=True)
        centres = np.where(sizes > 0, members @ shuffled / sizes.clip(1), centres)
    return centres


def nearest_cells(vectors: np.ndarray, centres: np.ndarray, count: int) -> np.ndarray:
    """(N, D) → (N, count), the nearest first"""
    distances = np.square(centres).sum(axis=1) / 2 - vectors @ centres.T
    return (
        distances.argmin(axis=1, keepdims=True)
        if count == 1
        else np.argsort(distances, axis=1)[:, :count].copy()
    )


def close_vectors(
    vectors: np.ndarray, owners: np.ndarray, least: float
) -> Iterator[tuple[float, int, int]]:
    """(cosine, row, other row) for unit vectors' nearest among those of other owners, looking in a few cells each."""
    count = cells_for(len(vectors))
    centres = cell_centres(
        vectors[np.random.default_rng(0).permutation(len(vectors))[: 50 * count]], count
    )
    blocks = (vectors[start : start + _BLOCK] for start in range(0, len(vectors), _BLOCK))
    cells = np.concatenate([nearest_cells(block, centres, _PROBES) for block in blocks])
    for cell in range(count):
        members, visitors = (
            np.flatnonzero(cells[:, 0] == cell),
            np.flatnonzero((cells == cell).any(axis=1)),
        )
        for start in range(0, len(visitors) if len(members) else 0, _BLOCK):
            rows = visitors[start : start + _BLOCK]
            cosines = np.where(
                owners[rows, None] == owners[members], -1, vectors[rows] @ vectors[members].T
            )
            nearest = np.argsort(-cosines, axis=1)[:, :_NEAREST]
            for row, column in itertools.product(range(len(rows)), range(nearest.shape[1])):
                if (cosine := cosines[row, nearest[row, column]]) >= least:
                    yield float(cosine), int(rows[row]), int(members[nearest[row, column]])
