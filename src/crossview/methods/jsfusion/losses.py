"""The two hinge losses, a value for each video. Their means are the paper's losses, less a constant."""

import torch
from torch import Tensor

MARGIN = 10.0


def retrieval_hinges(scores: Tensor, related: Tensor | None = None) -> Tensor:
    """scores[k, l] is video k with sentence l: (B, B) → (B,). Related pairs are no negatives."""
    hinges = (MARGIN + scores - scores.diagonal()[:, None]).relu()
    is_true = torch.eye(len(scores), dtype=torch.bool, device=scores.device)
    return hinges.masked_fill(is_true if related is None else is_true | related, 0).mean(dim=1)


def choice_hinges(scores: Tensor, right: Tensor) -> Tensor:
    """(B, choices), and the right one's number (B,) → (B,)"""
    hinges = (MARGIN + scores - scores.gather(1, right[:, None])).relu()
    return hinges.scatter(1, right[:, None], 0).sum(dim=1)
