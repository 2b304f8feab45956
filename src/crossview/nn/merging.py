"""Token merging (Bolya and others, arXiv 2210.09461).

Tokens that attention cannot tell apart go on as one, so that later blocks have less to do.

Shapes: B batch, N tokens, W width.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

_NEVER = 1e3  # above any real cost


def merge_tokens(tokens: Tensor, sizes: Tensor, keys: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Merge `count` tokens, which is at most half of them, into others.

    Half of the tokens each pick the partner in the other half whose key is nearest, and the
    cheapest picks are merged. Unlike in the paper, large tokens cost more to merge, and the halves
    are dealt by cost.

    Args:
        tokens: (B, N, W).
        sizes: how many patches each token stands for, (B, N, 1).
        keys: the tokens as the next attention sees them, (B, N, W).

    Returns:
        The tokens and their sizes, with N - count rows.
    """
    costs = _merging_costs(keys, sizes)
    # Two tokens that are each other's nearest have the same cost, so they go to different halves.
    by_cost = costs.amin(dim=-1).argsort(dim=-1)
    pickers = by_cost[:, ::2]
    partners = by_cost[:, 1::2]

    costs_to_partners = _take_rows(costs, partners).transpose(1, 2)  # (B, N, N / 2)
    pick_costs, picks = _take_rows(costs_to_partners, pickers).min(dim=-1)  # (B, N / 2)
    cheapest_first = pick_costs.argsort(dim=-1)
    merged = cheapest_first[:, :count]  # these two number the pickers, and not the tokens
    spared = cheapest_first[:, count:]

    # A merged token is the mean of all its patches, so sums and sizes are added up side by side.
    sums = torch.cat([tokens * sizes, sizes], dim=-1)  # (B, N, W + 1)
    partner_numbers = torch.arange(partners.shape[1], device=tokens.device)
    goes_to = picks.gather(1, merged)[:, None] == partner_numbers[:, None]  # (B, N / 2, count)
    merged_sums = _take_rows(sums, pickers.gather(1, merged))
    partner_sums = _take_rows(sums, partners) + goes_to.to(sums.dtype) @ merged_sums
    spared_sums = _take_rows(sums, pickers.gather(1, spared))

    new_sums = torch.cat([spared_sums, partner_sums], dim=1)
    new_sizes = new_sums[..., -1:]
    new_tokens = new_sums[..., :-1] / new_sizes
    return new_tokens.to(tokens.dtype), new_sizes


def size_mask(sizes: Tensor) -> Tensor:
    """Return the mask (B, 1, 1, N) with which a token draws the attention of all its patches."""
    return sizes.log().transpose(1, 2)[:, None]


def _merging_costs(keys: Tensor, sizes: Tensor) -> Tensor:
    """Return what merging each token with each other one would cost: (B, N, N)."""
    keys = F.normalize(keys.float(), dim=-1)
    distances = 1 - keys @ keys.transpose(1, 2)
    other_sizes = sizes.transpose(1, 2)
    weights = (sizes * other_sizes / (sizes + other_sizes)).sqrt()
    with_itself = torch.eye(int(keys.shape[1]), device=keys.device)
    return distances * weights + _NEVER * with_itself


def _take_rows(values: Tensor, numbers: Tensor) -> Tensor:
    """Return from each of values (B, N, W) its rows with these numbers (B, n): (B, n, W)."""
    starts = torch.arange(values.shape[0], device=values.device)[:, None] * values.shape[1]
    return F.embedding(numbers + starts, values.flatten(0, 1))
