import math
from dataclasses import replace

import pytest
import torch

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

SIZES = {
    "width": 4,
    "blocks": 1,
    "stem": 3,
    "frames": 8,
    "window_s": 1,
    "size": 16,
    "order_weight": 0,
}
CONFIG = MultiLevelConfig(
    reads=("windows",), picture_width=0, word_width=0, backbone="resnet", **SIZES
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
    with torch.device("meta"):
        network = ClipNetwork(replace(CONFIG, backbone=backbone, width=64, blocks=2, stem=7))
        maps = network.backbone(torch.zeros(2, 16, 112, 112, 3))
    assert [level.shape[1:] for level in maps] == [
        (widths[0], 8, 14, 14),
        (widths[1], 4, 7, 7),
        (widths[2], 2, 4, 4),
    ]


def test_sinkhorn_balances_rows_and_columns():
    scores = torch.rand(12, 4) * 0.2 - 0.1
    torch.testing.assert_close(sinkhorn(scores * 1000).sum(dim=1), torch.ones(12))
    torch.testing.assert_close(sinkhorn(scores, 100).sum(dim=0), torch.full((4,), 3.0))
    torch.testing.assert_close(sinkhorn(scores + torch.tensor([0, 0.5, 0, 0])), sinkhorn(scores))


def test_losses_by_hand():
    views, same = torch.eye(2)[:, None].expand(2, 2, 2), torch.ones(3, 2, 4)
    assert instance_loss(views, temperature=1) == pytest.approx(math.log(1 + 2 / math.e))
    assert instance_loss(same) == pytest.approx(math.log(5))
    assert instance_loss(same, same) == pytest.approx(math.log(7))
    assert short_in_long_loss(*torch.ones(3, 1, 8, 4)).item() == pytest.approx(
        math.log(8), rel=1e-5
    )


def test_the_graph_keeps_strong_edges_within_a_prototype():
    affinities = torch.tensor([0.6, 0.3, 0.06, 0.04]).expand(4, 4)
    graph = similarity_graph(affinities, torch.tensor([0, 0, 1, 0]))
    assert graph[0].tolist() == pytest.approx([2 / 3, 1 / 3, 0, 0])
    torch.testing.assert_close(similarity_graph(affinities, torch.arange(4)), torch.eye(4))


def test_targets_carry_no_gradient_and_low_losses_stop_below_the_later_stages():
    network, prototypes = (
        ClipNetwork(CONFIG),
        Prototypes(32, 3, queue_length=6),
    )
    low, _, high = network.backbone(torch.rand(8, 8, 16, 16, 3) * 255)
    for filled in (4, 6):
        _, labels = prototypes.loss(
            prototypes(high.mean(dim=(2, 3, 4))).view(4, 2, 3), with_queue=True
        )
        assert (prototypes.filled, prototypes.queue.requires_grad) == (filled, False)
    pooled = high.mean(dim=(2, 3, 4)).view(4, 2, -1)
    graph = similarity_graph((pooled[:, 0] @ pooled[:, 1].T).softmax(dim=1), labels)
    graph_loss(
        network.heads[0].graph(network.heads[0](low)).mean(dim=1).view(4, 2, -1), graph
    ).backward()
    reached = [
        any(p.grad is not None for p in stage.parameters()) for stage in network.backbone.stages
    ]
    assert reached == [True, True, False, False]


def test_motion_excitation_scales_within_bounds_and_feels_order():
    excite, maps = MotionExcitation(32), torch.rand(2, 32, 4, 3, 3) + 0.1
    assert ((excite(maps) / maps - 1).abs() <= 0.5).all()
    assert (excite(maps).mean(dim=2) - excite(maps.flip(2)).mean(dim=2)).abs().max() > 0.01


def test_short_views_have_to_lie_in_order_in_the_long_one():
    long = torch.eye(4)[None]
    first, second = long.repeat_interleave(2, dim=1).chunk(2, dim=1)
    assert (
        short_in_long_loss(first, second, long)
        < 1e-4
        < 10
        < short_in_long_loss(second, first, long)
    )
