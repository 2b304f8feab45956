"""Multi-head attention, on torch's fused kernel."""

import torch.nn.functional as F
from torch import Tensor, nn


class Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        if width % heads:
            raise ValueError(f"A width of {width} cannot be split among {heads} heads.")
        self.heads = heads
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width)
        self.value = nn.Linear(width, width)
        self.output = nn.Linear(width, width)

    def forward(self, tokens: Tensor, context: Tensor | None = None, mask: Tensor | None = None) -> Tensor:
        """tokens (B, Nq, W) attend to context (B, Nk, W), or to themselves → (B, Nq, W).

        mask is added to the logits and broadcasts to (B, heads, Nq, Nk).
        """
        context = tokens if context is None else context
        query, key, value = map(self._split, (self.query(tokens), self.key(context), self.value(context)))
        mask = None if mask is None else mask.to(query.dtype)
        mixed = F.scaled_dot_product_attention(query, key, value, attn_mask=mask)  # (B, heads, Nq, W / heads)
        return self.output(mixed.transpose(1, 2).flatten(2))

    def _split(self, tokens: Tensor) -> Tensor:
        """(B, N, W) → (B, heads, N, W / heads)"""
        batch, length, _ = tokens.shape
        return tokens.reshape(batch, length, self.heads, self.query.out_features // self.heads).transpose(1, 2)
