"""Leaving things out of a search, as in "dog" without "grass".

The model does not understand "without". So the query's vector is moved away from what is unwanted,
and the files that surely show it, or have it in their tags, are left out altogether.

Shapes: I items, D width.
"""

from dataclasses import replace

import numpy as np

from crossview.index.search.query import Query
from crossview.index.snapshot.snapshot import Snapshot
from crossview.models.encoder import unit

AVOIDANCE = 0.7  # how much a picture loses for each unit by which it matches what is unwanted


def steered_away(query: Query, unwanted: list[Query], snapshot: Snapshot) -> Query:
    """Return the query with a vector that scores what is unwanted lower."""
    typical = unit(snapshot.mean)  # (D,)
    vector = query.vector
    for other in unwanted:
        # Without the part that all pictures share, an average picture keeps its score.
        direction = other.vector - (other.vector @ typical) * typical
        vector = vector - AVOIDANCE * direction
    return replace(query, vector=vector.astype(np.float32))
