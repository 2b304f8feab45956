"""Contrastive losses. Row i of a (B, D) and of b (B, D) are a pair of unit vectors.

`related` (B, B) marks rows that show or say the same thing, such as two captions of one picture. Off the
diagonal they are left out, as they are not each other's negatives.
"""

import torch
import torch.nn.functional as F
from torch import Tensor


def info_nce(a: Tensor, b: Tensor, scale: Tensor | float, related: Tensor | None = None) -> Tensor:
    """Cross-entropy of finding each row's partner, both ways. scale is one over the temperature."""
    logits = (a @ b.T * scale).masked_fill(_left_out(a, related), -torch.inf)  # (B, B)
    partners = torch.arange(len(a), device=a.device)
    return (F.cross_entropy(logits, partners) + F.cross_entropy(logits.T, partners)) / 2


def sigmoid_loss(
    a: Tensor, b: Tensor, scale: Tensor | float, bias: Tensor | float, related: Tensor | None = None
) -> Tensor:
    """SigLIP's loss: each of the B² pairs is its own yes-or-no question."""
    signs = 2 * torch.eye(len(a), device=a.device) - 1
    return -F.logsigmoid(signs * (a @ b.T * scale + bias)).masked_fill(
        _left_out(a, related), 0
    ).sum() / len(a)


def _left_out(a: Tensor, related: Tensor | None) -> Tensor:
    off_diagonal = ~torch.eye(len(a), dtype=torch.bool, device=a.device)
    return off_diagonal & (False if related is None else related)


def related_rows(a_ids: Tensor, b_ids: Tensor) -> Tensor:
    """(B,), (B,) → (B, B): true where some row of the batch pairs row i's a with row j's b."""
    a, b = (ids.unique(return_inverse=True)[1] for ids in (a_ids, b_ids))
    paired = torch.zeros(len(a), len(b), dtype=torch.bool, device=a.device)
    paired[a, b] = True
    return paired[a][:, b]
