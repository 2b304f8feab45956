"""Token merging (Bolya and others, arXiv 2210.09461): tokens that attention cannot tell apart go on as one."""

import torch
import torch.nn.functional as F
from torch import Tensor

_NEVER = 1e3  # above any cost


def merge_tokens(tokens: Tensor, sizes: Tensor, keys: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """tokens (B, N, W) that stand for sizes (B, N, 1) patches → the same two with N - count, at most halved.

    Half of the tokens each pick the partner in the other half whose key (B, N, W) is nearest, and the cheapest
    picks are merged. Unlike in the paper, large tokens cost more to merge, and the halves are dealt by cost.
    """
    length = int(tokens.shape[1])
    keys = F.normalize(keys.float(), dim=-1)
    across = sizes.transpose(1, 2)
    costs = (1 - keys @ keys.transpose(1, 2)) * (
        sizes * across / (sizes + across)
    ).sqrt()  # (B, N, N)
    costs = costs + _NEVER * torch.eye(length, device=tokens.device)
    # Two tokens that are each other's nearest have the same cost, so they are dealt to different halves.
    order = costs.amin(dim=-1).argsort(dim=-1)
    pickers, partners = order[:, ::2], order[:, 1::2]
    between = _rows(_rows(costs, partners).transpose(1, 2), pickers)  # (B, N / 2, N / 2)
    picked_costs, picked = between.min(dim=-1)
    cheapest = picked_costs.argsort(dim=-1)
    merged, spared = cheapest[:, :count], cheapest[:, count:]

    sums = torch.cat([tokens * sizes, sizes], dim=-1)  # (B, N, W + 1)
    goes_to = (
        picked.gather(1, merged)[:, None]
        == torch.arange(length // 2, device=tokens.device)[:, None]
    )
    grown = _rows(sums, partners) + goes_to.to(sums.dtype) @ _rows(sums, pickers.gather(1, merged))
    sums = torch.cat([_rows(sums, pickers.gather(1, spared)), grown], dim=1)
    return (sums[..., :-1] / sums[..., -1:]).to(tokens.dtype), sums[..., -1:]


def size_mask(sizes: Tensor) -> Tensor:
    """(B, N, 1) → (B, 1, 1, N), with which a merged token draws the attention of all that it stands for."""
    return sizes.log().transpose(1, 2)[:, None]


def _rows(values: Tensor, numbers: Tensor) -> Tensor:
    """(B, N, W) and (B, n) → (B, n, W)"""
    starts = torch.arange(values.shape[0], device=values.device)[:, None] * values.shape[1]
    return F.embedding(numbers + starts, values.flatten(0, 1))
