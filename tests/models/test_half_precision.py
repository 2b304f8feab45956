"""The check that decides whether a GPU encodes pictures in float16. Here it runs on the CPU."""

import pytest
import torch

import crossview
from crossview.configs import FinalTokens, Levels, Merged
from crossview.models.runtime import torch_runtime
from crossview.models.runtime.probes import probe_pictures
from crossview.models.runtime.torch_runtime import graph_of, in_half_if_accurate


@pytest.fixture
def image(tiny_model):
    return crossview.load_model(tiny_model).model.image


@pytest.fixture
def pixels(image):
    return torch.tensor(probe_pictures(image, 8))


@pytest.mark.parametrize("layer", [0, 1, FinalTokens(2), Levels((1, 2))], ids=str)
def test_a_sound_tower_goes_in_half_precision(image, pixels, layer):
    graph = in_half_if_accurate(graph_of(image, layer), pixels)
    assert graph(pixels).dtype == torch.float16


def test_a_tower_that_overflows_stays_as_it_was(image, pixels):
    graph = graph_of(image, 0)
    graph.tower.positions.data *= 1e6
    exact = graph(pixels)
    assert torch.equal(in_half_if_accurate(graph, pixels)(pixels), exact)


def test_other_merges_do_not_count_against_half_precision(image, pixels, monkeypatch):
    monkeypatch.setattr(torch_runtime, "MIN_HALF_COSINE", 0.9999)  # one other merge falls short
    graph = in_half_if_accurate(graph_of(image, Merged((8, 4))), pixels)
    assert graph(pixels).dtype == torch.float16
