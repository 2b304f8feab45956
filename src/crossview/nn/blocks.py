"""The Transformer block."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crossview.nn.attention import Attention

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": F.gelu,
    "gelu_pytorch_tanh": lambda x: F.gelu(x, approximate="tanh"),
    "quick_gelu": lambda x: x * torch.sigmoid(1.702 * x),
}


class FeedForward(nn.Module):
    def __init__(self, width: int, ffn_width: int, activation: str = "gelu") -> None:
        super().__init__()
        self.expand = nn.Linear(width, ffn_width)
        self.contract = nn.Linear(ffn_width, width)
        self.activation = activation

    def forward(self, tokens: Tensor) -> Tensor:
        return self.contract(ACTIVATIONS[self.activation](self.expand(tokens)))


class Block(nn.Module):
    """Pre-norm self-attention and feed-forward, each around a residual."""

    def __init__(
        self, width: int, heads: int, ffn_width: int, activation: str = "gelu", norm_eps: float = 1e-5
    ) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(width, eps=norm_eps)
        self.attention = Attention(width, heads)
        self.ffn_norm = nn.LayerNorm(width, eps=norm_eps)
        self.ffn = FeedForward(width, ffn_width, activation)

    def forward(self, tokens: Tensor, mask: Tensor | None = None, only: Tensor | None = None) -> Tensor:
        """tokens (B, N, W) → (B, N, W).

        With positions `only` (B,), compute just that token of each row → (B, 1, W). A tower that is read
        at one token saves five sixths of its last block this way.
        """
        context = queries = self.attention_norm(tokens)
        if only is not None:
            rows = only[:, None, None].expand(-1, 1, tokens.shape[2])  # (B, 1, W)
            tokens, queries = tokens.gather(1, rows), queries.gather(1, rows)
        tokens = tokens + self.attention(queries, context, mask)
        return tokens + self.ffn(self.ffn_norm(tokens))
