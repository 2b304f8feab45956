"""Attention masks. They are added to the logits, so they combine by addition.

Shapes: B batch, N tokens, Nk keys.
"""

import torch
from torch import Tensor


def padding_mask(valid: Tensor) -> Tensor:
    """Hide the keys where valid (B, Nk) is false → (B, 1, 1, Nk)."""
    return torch.where(valid, 0.0, -torch.inf)[:, None, None, :]


def causal_mask(length: int, device: torch.device | None = None) -> Tensor:
    """Hide from each token those after it → (N, N)."""
    return torch.full((length, length), -torch.inf, device=device).triu(1)


def soft_mask(weights: Tensor) -> Tensor:
    """Scale each key's share of the attention by weights (B, Nk) from 0 to 1 → (B, 1, 1, Nk)."""
    # The floor keeps the gradient finite where a weight is zero.
    log_weights = weights.clamp(min=1e-30).log()
    return log_weights[:, None, None, :] + padding_mask(weights > 0)
