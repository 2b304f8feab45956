"""The descriptors and the similarity by which copied footage is told."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from crossview.models.imac import chamfer, imac, video_similarity


@pytest.fixture
def stages():
    """The maps of five frames, each with a few strong responses."""
    random = np.random.default_rng(0)
    return [random.random((5, 4, side, side), np.float32) ** 99 for side in (56, 28, 14, 7)]


def test_chamfer_similarity_by_hand():
    matrix = np.array([[1, 0], [0.5, 0.2]])
    assert chamfer(matrix) == pytest.approx(0.75)
    assert chamfer(matrix.T) == pytest.approx(0.6)


def test_a_descriptor_has_a_row_for_each_region(stages):
    assert imac(stages).shape == (5, 9, 16)
    assert imac(stages, 1).shape == (5, 1, 16)


def test_an_excerpt_matches_its_video_but_not_the_other_way_round(stages):
    frames = imac(stages)
    assert video_similarity(frames[1:3], frames) == pytest.approx(1)
    assert video_similarity(frames, frames[1:3]) < 0.9999


def test_the_windows_are_those_of_the_paper(stages):
    for maps, window, stride in zip(stages, (28, 14, 6, 3), (14, 7, 3, 2)):
        pooled = F.max_pool2d(torch.from_numpy(maps), window, stride).flatten(2).mT
        torch.testing.assert_close(torch.from_numpy(imac([maps])), F.normalize(pooled, dim=2))
