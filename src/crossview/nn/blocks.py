"""The Transformer block."""

from collections.abc import Callable
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crossview.nn.attention import Attention
from crossview.nn.tokens import Tokens

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": F.gelu,
    "gelu_pytorch_tanh": lambda x: F.gelu(x, approximate="tanh"),
    "quick_gelu": lambda x: x * torch.sigmoid(1.702 * x),
}

Norm = Literal["pre", "post"]
Attends = Literal["self", "context", "both"]


class FeedForward(nn.Module):
    def __init__(self, width: int, ffn_width: int, activation: str = "gelu") -> None:
        super().__init__()
        self.expand = nn.Linear(width, ffn_width)
        self.contract = nn.Linear(ffn_width, width)
        self.activation = activation

    def forward(self, tokens: Tensor) -> Tensor:
        return self.contract(ACTIVATIONS[self.activation](self.expand(tokens)))


class Block(nn.Module):
    """Self-attention, attention to a context, or both, and then feed-forward; each around a residual."""

    def __init__(
        self,
        width: int,
        heads: int,
        ffn_width: int,
        activation: str = "gelu",
        norm_eps: float = 1e-5,
        *,
        norm: Norm = "pre",
        attends: Attends = "self",
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.is_pre_norm, self.attends = norm == "pre", attends
        if attends != "context":
            self.attention_norm = nn.LayerNorm(width, eps=norm_eps)
            self.attention = Attention(width, heads, dropout)
        if attends != "self":
            self.cross_norm = nn.LayerNorm(width, eps=norm_eps)
            self.cross_attention = Attention(width, heads, dropout)
        self.ffn_norm = nn.LayerNorm(width, eps=norm_eps)
        self.ffn = FeedForward(width, ffn_width, activation)
        self.dropout = nn.Dropout(dropout)

    def forward(
        self,
        tokens: Tensor,
        mask: Tensor | None = None,
        only: Tensor | None = None,
        context: Tokens | None = None,
    ) -> Tensor:
        """tokens (B, N, W) → (B, N, W). mask is for self-attention. With no context, its attention is skipped.

        With positions `only` (B,), compute just that token of each row → (B, 1, W). A tower that is read
        at one token saves five sixths of its last block this way.
        """
        if self.attends != "context":
            keys = queries = self._before(self.attention_norm, tokens)
            if only is not None:
                rows = only[:, None, None].expand(-1, 1, tokens.shape[2])  # (B, 1, W)
                tokens, queries = tokens.gather(1, rows), queries.gather(1, rows)
            tokens = self._after(self.attention_norm, tokens, self.attention(queries, keys, mask))
        if context is not None:
            change = self.cross_attention(
                self._before(self.cross_norm, tokens), context.values, context.mask
            )
            tokens = self._after(self.cross_norm, tokens, change)
        return self._after(self.ffn_norm, tokens, self.ffn(self._before(self.ffn_norm, tokens)))

    def _before(self, norm: nn.Module, tokens: Tensor) -> Tensor:
        return norm(tokens) if self.is_pre_norm else tokens

    def _after(self, norm: nn.Module, tokens: Tensor, change: Tensor) -> Tensor:
        tokens = tokens + self.dropout(change)
        return tokens if self.is_pre_norm else norm(tokens)
