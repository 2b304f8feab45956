"""What the retrievers and the second stage have to keep to when their results are merged."""

import numpy as np
import pytest
from large import fill_index

from crossview.index.search import reranking
from crossview.models.encoder import unit

QUERY = "a red square"


class ReversingReranker:
    """Turns the first stage's best four upside down."""

    depth = 4
    weight = None

    def scores(self, text, vector, candidates):
        return np.arange(len(candidates), dtype=float)


def random_vectors(count):
    return unit(np.random.default_rng(0).normal(size=(count, 32)))


def paths(hits):
    return [hit.path for hit in hits]


@pytest.mark.parametrize("k", [5, 12])
def test_a_marked_hit_takes_up_a_place_among_those_that_are_reranked(index, monkeypatch, k):
    monkeypatch.setattr(reranking, "_usable_rerankers", lambda _: {"video": ReversingReranker()})
    fill_index(index, random_vectors(24), frames=2)
    index.marks.put(index.search(QUERY, rerank=False)[0], QUERY)

    marked, second, third, fourth, *rest = paths(index.search(QUERY, k, rerank=False))
    assert paths(index.search(QUERY, k)) == [marked, fourth, third, second, *rest]
