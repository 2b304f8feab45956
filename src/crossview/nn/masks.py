"""Attention masks. They are added to the logits, so they combine by addition."""

import torch
from torch import Tensor


def padding_mask(valid: Tensor) -> Tensor:
    """Hide the keys where valid (B, Nk) is false → (B, 1, 1, Nk)."""
    return torch.where(valid, 0.0, -torch.inf)[:, None, None, :]


def causal_mask(length: int, device: torch.device | None = None) -> Tensor:
    """Hide from each token those after it → (N, N)."""
    return torch.full((length, length), -torch.inf, device=device).triu(1)
