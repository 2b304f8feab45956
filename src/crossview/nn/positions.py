"""Telling tokens where they are. Shapes: B batch, N tokens, W width."""

import math
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

PositionKind = Literal["sinusoidal", "learned", "none"]


def sinusoids(length: int, width: int, device: torch.device | None = None) -> Tensor:
    """Return a table (length, width) of ever longer waves: sines at even features, else cosines."""
    features = torch.arange(width, device=device)
    positions = torch.arange(length, device=device)
    even_features = features // 2 * 2  # a sine and the cosine after it share one wavelength
    angles = positions[:, None] / 10_000 ** (even_features / width)
    return torch.where(features % 2 == 0, angles.sin(), angles.cos())


class Positions(nn.Module):
    """Adds its position to each token, or concatenates the two and maps them back to the width.

    Give it each stream before they are concatenated, or one stream's padding would shift the next.
    """

    def __init__(
        self,
        width: int,
        kind: PositionKind = "sinusoidal",
        combine: Literal["sum", "concatenate"] = "sum",
        max_length: int = 512,
    ) -> None:
        super().__init__()
        self.kind = kind
        self.width = width
        if kind == "learned":
            self.table = nn.Parameter(torch.randn(max_length, width) * 0.02)
        self.merge: nn.Linear | None = None
        if combine == "concatenate" and kind != "none":
            self.merge = nn.Linear(2 * width, width)

    def forward(self, tokens: Tensor) -> Tensor:
        """Return the tokens (B, N, W) with their positions."""
        if self.kind == "none":
            return tokens
        positions = self._positions(tokens.shape[1], tokens.device)
        if self.merge is None:
            return tokens + positions
        return self.merge(torch.cat([tokens, positions.expand_as(tokens)], dim=-1))

    def _positions(self, length: int, device: torch.device) -> Tensor:
        if self.kind != "learned":
            return sinusoids(length, self.width, device)
        if length > len(self.table):
            raise ValueError(
                f"There are {length} tokens, and positions were learned for {len(self.table)}."
            )
        return self.table[:length]


def resize_positions(positions: Tensor, side: int) -> Tensor:
    """Fit the table (N, W) of a square grid of patches to another grid, bicubically: (side², W)."""
    count, width = positions.shape
    if count == side * side:
        return positions
    old_side = math.isqrt(count)
    grid = positions.T.reshape(1, width, old_side, old_side)
    resized = F.interpolate(grid, size=(side, side), mode="bicubic", align_corners=False)
    return resized.flatten(2)[0].T
