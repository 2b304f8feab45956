"""The backbones, heads and losses of multi-level features, on cases small enough to work out."""

import math
from dataclasses import replace

import pytest
import torch

from crossview.methods.multilevel.backbones import pooled
from crossview.methods.multilevel.config import MultiLevelConfig
from crossview.methods.multilevel.heads import MotionExcitation
from crossview.methods.multilevel.losses import (
    graph_loss,
    instance_loss,
    short_in_long_loss,
    similarity_graph,
)
from crossview.methods.multilevel.networks import ClipNetwork
from crossview.methods.multilevel.prototypes import Prototypes, sinkhorn

CONFIG = MultiLevelConfig(
    reads=("windows",),
    picture_width=0,
    word_width=0,
    backbone="resnet",
    width=4,
    blocks=1,
    stem=3,
    frames=8,
    window_s=1,
    size=16,
    order_weight=0,
)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(
    ("backbone", "widths"),
    [("resnet", (128, 256, 512)), ("s3d", (480, 832, 1024))],
    ids=["resnet", "s3d"],
)
def test_the_published_backbones_have_the_published_shapes(backbone, widths):
    config = replace(CONFIG, backbone=backbone, width=64, blocks=2, stem=7)
    with torch.device("meta"):  # which works out shapes, and computes nothing
        levels = ClipNetwork(config).backbone(torch.zeros(2, 16, 112, 112, 3))
    low_width, mid_width, high_width = widths
    assert levels.low.shape[1:] == (low_width, 8, 14, 14)
    assert levels.mid.shape[1:] == (mid_width, 4, 7, 7)
    assert levels.high.shape[1:] == (high_width, 2, 4, 4)


def test_sinkhorn_balances_rows_and_columns():
    scores = torch.rand(12, 4) * 0.2 - 0.1
    row_sums = sinkhorn(scores * 1000).sum(dim=1)  # whose exponentials would overflow
    torch.testing.assert_close(row_sums, torch.ones(12))

    column_sums = sinkhorn(scores, rounds=100).sum(dim=0)
    torch.testing.assert_close(column_sums, torch.full((4,), 12 / 4))

    with_one_column_raised = scores + torch.tensor([0, 0.5, 0, 0])
    torch.testing.assert_close(sinkhorn(with_one_column_raised), sinkhorn(scores))


def test_the_instance_loss_of_orthogonal_videos_with_equal_views():
    views = torch.eye(2)[:, None].expand(2, 2, 2)
    assert instance_loss(views, temperature=1) == pytest.approx(math.log(1 + 2 / math.e))


def test_equal_embeddings_give_each_loss_the_logarithm_of_its_number_of_choices():
    views = torch.ones(3, 2, 4)  # of B = 3 videos
    assert instance_loss(views) == pytest.approx(math.log(5))  # 2B - 1
    assert instance_loss(views, negatives=views) == pytest.approx(math.log(7))  # 2B + 1

    steps = torch.ones(1, 8, 4)  # T = 8
    assert short_in_long_loss(steps, steps, steps).item() == pytest.approx(math.log(8), rel=1e-5)


def test_the_graph_keeps_strong_edges_within_a_prototype():
    affinities = torch.tensor([0.6, 0.3, 0.06, 0.04]).expand(4, 4)
    graph = similarity_graph(affinities, labels=torch.tensor([0, 0, 1, 0]))
    assert graph[0].tolist() == pytest.approx([2 / 3, 1 / 3, 0, 0])

    with_distinct_labels = similarity_graph(affinities, labels=torch.arange(4))
    torch.testing.assert_close(with_distinct_labels, torch.eye(4))


def has_gradient(module):
    return any(parameter.grad is not None for parameter in module.parameters())


def test_targets_carry_no_gradient_and_low_losses_stop_below_the_later_stages():
    network = ClipNetwork(CONFIG)
    prototypes = Prototypes(channels=32, count=3, queue_length=6)
    levels = network.backbone(torch.rand(8, 8, 16, 16, 3) * 255)  # two views of four videos
    high_features = pooled(levels.high)
    for expected_rows in (4, 6):
        scores = prototypes(high_features).view(4, 2, 3)
        _, labels = prototypes.loss(scores, with_queue=True)
        assert prototypes.filled == expected_rows
        assert not prototypes.queue.requires_grad

    first_views, second_views = high_features.view(4, 2, -1).unbind(dim=1)
    affinities = (first_views @ second_views.T).softmax(dim=1)
    graph = similarity_graph(affinities, labels)
    low_heads = network.heads[0]
    embeddings = low_heads.graph(low_heads(levels.low)).mean(dim=1)
    graph_loss(embeddings.view(4, 2, -1), graph).backward()
    assert [has_gradient(stage) for stage in network.backbone.stages] == [True, True, False, False]


def test_motion_excitation_scales_within_bounds_and_feels_order():
    excite = MotionExcitation(32)
    maps = torch.rand(2, 32, 4, 3, 3) + 0.1
    scales = excite(maps) / maps
    assert (scales - 1).abs().max() <= 0.5

    mean_forwards = excite(maps).mean(dim=2)
    mean_backwards = excite(maps.flip(2)).mean(dim=2)
    assert (mean_forwards - mean_backwards).abs().max() > 0.01


def test_short_views_have_to_lie_in_order_in_the_long_one():
    long = torch.eye(4)[None]  # each step has a feature of its own
    at_twice_the_rate = long.repeat_interleave(2, dim=1)
    first, second = at_twice_the_rate.chunk(2, dim=1)
    assert short_in_long_loss(first, second, long) < 1e-4
    assert short_in_long_loss(second, first, long) > 10
