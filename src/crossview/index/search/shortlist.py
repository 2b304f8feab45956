"""In a large library, the frames that stand a chance. They are then ranked exactly, as a small library is."""

import numpy as np

from crossview.index.search.ranking import WINDOW_FRAMES
from crossview.index.snapshot.approximate import largest
from crossview.index.snapshot.snapshot import Snapshot

KEPT, KEPT_A_HIT = 100, 4
RESCORED = 4  # for each frame that is kept


def nearest_rows(
    snapshot: Snapshot, query: np.ndarray, allowed: np.ndarray, count: int
) -> np.ndarray:
    """The best frames of the allowed items (I,): proposed by the codes, and chosen by their whole vectors."""
    assert snapshot.codes and snapshot.coded_items is not None and snapshot.coded_rows is not None
    if not allowed.any():
        return np.zeros(0, np.int64)
    proposed = snapshot.codes.nearest(
        query, snapshot.coded_items, np.append(allowed, False), RESCORED * count
    )
    rows = snapshot.coded_rows[proposed]
    return rows[largest(np.einsum("rd,d->r", snapshot.gallery.vectors[rows], query), count)]


def shortlist(snapshot: Snapshot, query: np.ndarray, allowed: np.ndarray, k: int) -> np.ndarray:
    """Enough for k hits, each frame with the window that its moment is judged by. Rows may repeat."""
    rows, bounds = (
        nearest_rows(snapshot, query, allowed, max(KEPT, KEPT_A_HIT * k)),
        snapshot.gallery.bounds,
    )
    owners = np.searchsorted(bounds, rows, "right")[:, None] - 1
    return (
        (rows[:, None] + np.arange(-WINDOW_FRAMES, WINDOW_FRAMES + 1))
        .clip(bounds[owners], bounds[owners + 1] - 1)
        .ravel()
    )
