"""What the retrievers and the second stage have to keep to when their results are merged."""

import numpy as np
import pytest
from large import fill_index
from samples import picture, save_photo, save_video

from crossview.index.extract.clip_descriptors import ClipDescriptorExtractor
from crossview.index.search import reranking
from crossview.index.search.clip_order import CLIP_DEPTH
from crossview.index.search.names import NameRetriever
from crossview.models.encoder import unit

QUERY = "a red square"
PHRASE = '"zebra crossing"'


class ReversingReranker:
    """Turns the first stage's best four upside down."""

    depth = 4
    gives_corrections = False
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


def test_descriptors_reorder_just_as_many_hits_as_their_depth(index, monkeypatch, tmp_path):
    fill_index(index, random_vectors(CLIP_DEPTH + 10))
    hit_counts = []

    def count_hits(second_stage, hits, snapshot, query):
        hit_counts.append(len(hits))
        return hits

    monkeypatch.setattr(ClipDescriptorExtractor, "is_used_with", lambda model: True)
    monkeypatch.setattr(reranking.SecondStage, "rerank", count_hits)
    index.search(like=save_video(tmp_path / "clip.mp4", [(picture(0), 2)]))
    assert hit_counts == [CLIP_DEPTH]


def test_without_a_reranker_even_a_forgotten_video_has_no_alignment(index, photos):
    film = save_video(photos / "film.mp4", [(picture(7), 2)])
    index.add([photos])
    (hit,) = index.browse(kind="video")
    index.forget(film)
    assert index.alignment(hit, QUERY) is None


def test_names_that_cannot_pass_the_pictures_propose_nothing(index, tmp_path, monkeypatch):
    for seed in range(8):
        save_photo(tmp_path / f"harbour/{seed}.jpg", seed)
    index.add([tmp_path / "harbour"])
    best_two = index.search("harbour", 8)[:2]
    assert [hit.found_by for hit in best_two] == ["seen", "seen"]

    proposed = []
    best_items = NameRetriever.best_items

    def record_proposals(*arguments):
        items = best_items(*arguments)
        proposed.extend(items)
        return items

    monkeypatch.setattr(NameRetriever, "best_items", record_proposals)
    assert index.search("harbour", 2) == best_two
    assert proposed == []


@pytest.fixture
def subtitled(unsure, tmp_path):
    """An index of four videos whose subtitles all hold the phrase."""
    for seed in range(4):
        film = save_video(tmp_path / f"films/{seed}.mp4", [(picture(seed), 3)])
        film.with_suffix(".srt").write_text("1\n00:00:01,000 --> 00:00:02,000\na zebra crossing\n")
    unsure.add([tmp_path / "films"])
    return unsure


def test_a_line_that_was_marked_right_comes_first_however_few_hits_are_asked_for(subtitled):
    last = subtitled.search(PHRASE)[-1]
    subtitled.marks.put(last, PHRASE)
    assert paths(subtitled.search(PHRASE, 1)) == [last.path]


def test_a_line_that_was_marked_wrong_gives_up_its_place(subtitled):
    first, second, *_ = subtitled.search(PHRASE)
    subtitled.marks.put(first, PHRASE, relevant=False)
    assert paths(subtitled.search(PHRASE, 1)) == [second.path]
