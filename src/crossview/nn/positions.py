"""Position tables."""

import math

import torch.nn.functional as F
from torch import Tensor


def resize_positions(positions: Tensor, side: int) -> Tensor:
    """Fit the table of a square patch grid (N, W) to another grid, bicubically → (side², W)."""
    count, width = map(int, positions.shape)
    if count == side * side:
        return positions
    grid = positions.T.reshape(1, width, math.isqrt(count), math.isqrt(count))
    return F.interpolate(grid, size=(side, side), mode="bicubic", align_corners=False).flatten(2)[0].T
