"""Ln-iMAC descriptors and Chamfer similarity (ViSiL, arXiv 1908.07410). They need no training."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor


def imac(stages: Sequence[Tensor], side: int = 3) -> Tensor:
    """A ResNet's stage outputs (frames, C, H, W) → unit regions (frames, side², the sum of C)."""
    regions = []
    for maps in stages:
        # Windows overlap by half. For a side of 3, maps of 56, 28, 14 and 7 get windows of 28, 14, 6 and 3.
        stride = max(1, round(maps.shape[2] / (side + 1) - 0.01))
        window = (
            maps.shape[2] if side == 1 else min(2 * stride, maps.shape[2] - (side - 1) * stride)
        )
        regions.append(
            F.normalize(F.max_pool2d(maps, window, stride)[:, :, :side, :side].flatten(2).mT, dim=2)
        )
    return F.normalize(torch.cat(regions, dim=2), dim=2)


def chamfer(similarities: Tensor) -> Tensor:
    """(..., query, target) → (...): each of the query's parts by its best match. It is not symmetric."""
    return similarities.amax(dim=-1).mean(dim=-1)


def video_similarity(query: Tensor, target: Tensor) -> Tensor:
    """Of two videos' descriptors, over regions and then over frames. Give it no padding."""
    return chamfer(chamfer(torch.einsum("qrd,tsd->qtrs", query, target)))
