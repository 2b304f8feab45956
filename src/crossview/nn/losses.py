"""Contrastive losses over a batch of B pairs of unit vectors with D dimensions.

Row i of `a` (B, D) and row i of `b` (B, D) are a pair. Every other combination is a negative,
unless `related` (B, B) marks it. That marks rows which show or say the same thing, such as two
captions of one picture, and those combinations are left out of the loss.
"""

import torch
import torch.nn.functional as F
from torch import Tensor


def info_nce(a: Tensor, b: Tensor, scale: Tensor | float, related: Tensor | None = None) -> Tensor:
    """Return the cross-entropy of finding each row's partner, averaged over both directions.

    `scale` is one over the temperature.
    """
    logits = a @ b.T * scale  # (B, B)
    logits = logits.masked_fill(_false_negatives(a, related), -torch.inf)
    partners = torch.arange(len(a), device=a.device)  # (B,)
    a_to_b = F.cross_entropy(logits, partners)
    b_to_a = F.cross_entropy(logits.T, partners)
    return (a_to_b + b_to_a) / 2


def sigmoid_loss(
    a: Tensor, b: Tensor, scale: Tensor | float, bias: Tensor | float, related: Tensor | None = None
) -> Tensor:
    """Return SigLIP's loss, in which each of the B² combinations is its own yes-or-no question."""
    signs = 2 * torch.eye(len(a), device=a.device) - 1  # (B, B): 1 for a pair, and otherwise -1
    logits = a @ b.T * scale + bias  # (B, B)
    log_likelihoods = F.logsigmoid(signs * logits)
    log_likelihoods = log_likelihoods.masked_fill(_false_negatives(a, related), 0)
    return -log_likelihoods.sum() / len(a)


def _false_negatives(a: Tensor, related: Tensor | None) -> Tensor:
    """Return which combinations (B, B) are related without being a pair."""
    is_pair = torch.eye(len(a), dtype=torch.bool, device=a.device)
    if related is None:
        return torch.zeros_like(is_pair)
    return ~is_pair & related


def related_rows(a_ids: Tensor, b_ids: Tensor) -> Tensor:
    """Return `related` (B, B) from the ids (B,) of what the rows of `a` and of `b` stand for.

    It is true at (i, j) if some row of the batch pairs row i's `a` with row j's `b`.
    """
    # The ids are numbered again from 0, so that they can index a table of (B, B).
    _, a_numbers = a_ids.unique(return_inverse=True)
    _, b_numbers = b_ids.unique(return_inverse=True)
    is_paired = torch.zeros(len(a_ids), len(b_ids), dtype=torch.bool, device=a_ids.device)
    is_paired[a_numbers, b_numbers] = True
    return is_paired[a_numbers][:, b_numbers]
