"""Telling tokens where they are."""

import math
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

PositionKind = Literal["sinusoidal", "learned", "none"]


def sinusoids(length: int, width: int, device: torch.device | None = None) -> Tensor:
    """Sines at even features and cosines at odd ones, of ever longer waves → (length, width)."""
    features = torch.arange(width, device=device)
    angles = torch.arange(length, device=device)[:, None] / 10_000 ** (features // 2 * 2 / width)
    return torch.where(features % 2 == 0, angles.sin(), angles.cos())


class Positions(nn.Module):
    """Give it each stream before they are concatenated, or one stream's padding would shift the next."""

    def __init__(
        self,
        width: int,
        kind: PositionKind = "sinusoidal",
        combine: Literal["sum", "concatenate"] = "sum",
        max_length: int = 512,
    ) -> None:
        super().__init__()
        self.kind, self.width = kind, width
        if kind == "learned":
            self.table = nn.Parameter(torch.randn(max_length, width) * 0.02)
        self.merge = (
            nn.Linear(2 * width, width) if combine == "concatenate" and kind != "none" else None
        )

    def forward(self, tokens: Tensor) -> Tensor:
        """(B, N, W) → (B, N, W)"""
        if self.kind == "none":
            return tokens
        length = tokens.shape[1]
        if self.kind == "learned" and length > len(self.table):
            raise ValueError(
                f"There are {length} tokens, and positions were learned for {len(self.table)}."
            )
        table = (
            self.table[:length]
            if self.kind == "learned"
            else sinusoids(length, self.width, tokens.device)
        )
        return (
            self.merge(torch.cat([tokens, table.expand_as(tokens)], dim=-1))
            if self.merge
            else tokens + table
        )


def resize_positions(positions: Tensor, side: int) -> Tensor:
    """Fit the table of a square patch grid (N, W) to another grid, bicubically → (side², W)."""
    count, width = map(int, positions.shape)
    if count == side * side:
        return positions
    grid = positions.T.reshape(1, width, math.isqrt(count), math.isqrt(count))
    return (
        F.interpolate(grid, size=(side, side), mode="bicubic", align_corners=False).flatten(2)[0].T
    )
