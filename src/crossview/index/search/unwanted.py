"""Leaving things out of a search, as in "dog" without "grass".

The model does not understand "without". So the query's vector is moved away from what is unwanted,
and the files that surely show it, or have it in their tags, are left out altogether.

Shapes: I items, D width.
"""

from dataclasses import replace

import numpy as np

from crossview.index.search.frame_scores import FrameScores, nearest_rows
from crossview.index.search.names import NameMatches
from crossview.index.search.query import Query
from crossview.index.search.word_scores import WordQuery, coverage_of
from crossview.index.snapshot.snapshot import Snapshot
from crossview.models.encoder import unit

# How much a picture loses for each unit by which it matches what is unwanted. With less, more of
# that stays, and with more, the wanted thing begins to go too. benchmarks/unwanted.py tries it.
AVOIDANCE = 0.7

_FIRST_ROWS_OF_LARGE_LIBRARY = 1000
_WHOLE_COVERAGE = 0.99


def steered_away(query: Query, unwanted: list[Query], snapshot: Snapshot) -> Query:
    """Return the query with a vector that scores what is unwanted lower."""
    typical = unit(snapshot.mean)  # (D,)
    vector = query.vector
    for other in unwanted:
        # Without the part that all pictures share, an average picture keeps its score.
        direction = other.vector - (other.vector @ typical) * typical
        vector = vector - AVOIDANCE * direction
    return replace(query, vector=vector.astype(np.float32))


def surely_matching(frames: FrameScores) -> np.ndarray:
    """Return whether each item surely has what is unwanted, by its looks or its words: (I,).

    A video has it only if most of its frames do. Otherwise its other moments can still be found.
    """
    snapshot = frames.snapshot
    bounds = snapshot.gallery.bounds
    owners = np.searchsorted(bounds, _confident_rows(frames), "right") - 1
    confident_counts = np.bincount(owners, minlength=len(snapshot.contents))
    is_unwanted = 2 * confident_counts > np.diff(bounds)

    names = NameMatches(snapshot.names, WordQuery.parse(frames.query.text, snapshot))
    holds_every_word = coverage_of(names.weights, names.query_weight) >= _WHOLE_COVERAGE
    is_unwanted[names.items[holds_every_word]] = True
    is_unwanted[frames.feedback.right_items] = True
    is_unwanted[frames.feedback.wrong_items] = False
    return is_unwanted


def _confident_rows(frames: FrameScores) -> np.ndarray:
    """Return the rows of all frames that match a query confidently."""
    snapshot = frames.snapshot
    query = frames.query
    if not snapshot.approximate:
        cosines = np.einsum("rd,d->r", snapshot.gallery.vectors, query.vector)
        return np.flatnonzero(cosines >= query.confident_from)

    everything = np.ones(len(snapshot.contents), bool)
    count = _FIRST_ROWS_OF_LARGE_LIBRARY
    while True:
        rows = nearest_rows(snapshot, query.vector, everything, count)
        cosines = np.einsum("rd,d->r", snapshot.gallery.vectors[rows], query.vector)
        confident_rows = rows[cosines >= query.confident_from]
        if len(confident_rows) < count:
            return confident_rows
        count *= 8
