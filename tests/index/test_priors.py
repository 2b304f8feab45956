"""Neither blank pictures nor the commoner kind of file crowd out what a search is for."""

import numpy as np
import pytest

from crossview.index.search.priors import Priors
from crossview.index.search.ranking import Ranking
from crossview.index.snapshot.gallery import Gallery, Item

LINE = 0.1
QUERY, BLANK, OTHER = np.eye(3, dtype=np.float32)


def item_of(cosine, frames=1, looks=OTHER):
    vector = cosine * QUERY + np.sqrt(1 - cosine**2) * looks
    times = np.arange(frames)
    spans = np.stack([times, times, times + 1], axis=1).astype(float)
    return Item(np.tile(vector, (frames, 1)).astype(np.float32), spans)


def ranking_of(items):
    gallery = Gallery.of(items)
    return Ranking(gallery, QUERY, priors=Priors.of(gallery, LINE, BLANK))


def first_of(items):
    return ranking_of(items).top(np.ones(len(items), bool), 1)[0]


def test_many_blank_pictures_stay_below_one_that_shows_something():
    assert first_of([item_of(0.06, looks=BLANK)] * 50 + [item_of(0.01)]) == 50


def test_a_blank_picture_that_matches_well_keeps_its_score():
    assert ranking_of([item_of(0.14, looks=BLANK)]).scores() == pytest.approx([0.14])


def test_a_blank_frame_does_not_stand_for_its_video():
    blank = item_of(0.06, looks=BLANK).vectors
    video = Item(np.concatenate([blank, item_of(0.03).vectors]), item_of(0, frames=2).spans)
    assert ranking_of([video]).best_rows.tolist() == [1]


def test_the_rarer_kind_wins_a_close_race():
    photo = item_of(0.13)
    clip = item_of(0.125, frames=3)
    assert first_of([item_of(0.135), clip] + [item_of(0)] * 100) == 1
    assert first_of([photo, item_of(0.135, frames=3)] + [item_of(0, frames=3)] * 100) == 0


def test_rarity_makes_nothing_confident():
    scores = ranking_of([item_of(0.09, frames=3)] + [item_of(0)] * 1000).scores()
    assert scores[0] < LINE
