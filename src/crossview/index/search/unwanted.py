"""Leaving things out of a search, as in "dog" without "grass".

The model does not understand "without". So the query's vector is moved away from what is unwanted,
and the files that surely show it, or have it in their tags, are left out altogether.

Shapes: I items, D width.
"""

from dataclasses import replace

import numpy as np

from crossview.index.search.frame_scores import FrameScores
from crossview.index.search.names import NameMatches
from crossview.index.search.query import Query
from crossview.index.search.word_scores import WordQuery, coverage_of
from crossview.index.snapshot.snapshot import Snapshot
from crossview.models.encoder import unit

# How much a picture loses for each unit by which it matches what is unwanted. With less, more of
# that stays, and with more, the wanted thing begins to go too. It was set on flickr/train.
AVOIDANCE = 0.7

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


class UnwantedThing:
    """Tells of a file whether it surely has what is unwanted, by its looks or by its words.

    Files are asked about one by one as they become hits, as a large library cannot be read whole.
    """

    def __init__(self, frames: FrameScores) -> None:
        self._frames = frames
        snapshot = frames.snapshot
        names = NameMatches(snapshot.names, WordQuery.parse(frames.query.text, snapshot))
        holds_every_word = coverage_of(names.weights, names.query_weight) >= _WHOLE_COVERAGE
        self._has_its_words = np.zeros(len(snapshot.contents), bool)  # (I,)
        self._has_its_words[names.items[holds_every_word]] = True

    def is_in(self, item: int) -> bool:
        """A video has it only if most of its frames do. Otherwise its other moments can be hits."""
        feedback = self._frames.feedback
        if item in feedback.wrong_items:
            return False
        if self._has_its_words[item] or item in feedback.right_items:
            return True
        gallery = self._frames.snapshot.gallery
        query = self._frames.query
        cosines = np.einsum("rd,d->r", gallery.vectors[gallery.rows_of(item)], query.vector)
        return bool(2 * np.sum(cosines >= query.confident_from) > len(cosines))
