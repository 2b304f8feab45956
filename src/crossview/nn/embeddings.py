"""What is added to a stream's content: special tokens, positions and segments."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from crossview.nn.positions import Positions
from crossview.nn.tokens import Tokens, concatenate


class SpecialToken(nn.Module):
    """One learned placeholder. CLS and BOS are prepended, SEP and EOS appended, and MASK replaces."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.vector = nn.Parameter(torch.randn(width) * 0.02)

    def prepend(self, tokens: Tokens) -> Tokens:
        return concatenate(
            [Tokens.whole(self.vector.expand(tokens.values.shape[0], 1, -1)), tokens]
        )

    def append(self, tokens: Tokens) -> Tokens:
        """Straight after each row's valid tokens, which have to come before its padding."""
        values, valid = concatenate(
            [tokens, Tokens(tokens.values[:, :1], torch.zeros_like(tokens.valid[:, :1]))]
        )
        at_end = torch.arange(valid.shape[1], device=valid.device) == valid.sum(dim=1, keepdim=True)
        return Tokens(self.replace(values, at_end), valid | at_end)

    def replace(self, values: Tensor, where: Tensor) -> Tensor:
        """(B, N, W), (B, N) → (B, N, W)"""
        return torch.where(where[..., None], self.vector.to(values.dtype), values)


class Embeddings(nn.Module):
    """Token-embedding fusion: each token becomes the sum of its content, its position and its stream's segment."""

    def __init__(self, width: int, streams: int, positions: Positions | None = None) -> None:
        super().__init__()
        self.positions = positions or Positions(width)
        self.segments = nn.Parameter(torch.randn(streams, width) * 0.02)
        self.norm = nn.LayerNorm(width)

    def forward(
        self, streams: Sequence[Tokens], extras: Sequence[Tensor | float] | None = None
    ) -> list[Tokens]:
        """extras: a further embedding for each stream, such as a whole picture's (B, 1, W) for every word."""
        return [
            Tokens(
                self.norm(
                    self.positions(values)
                    + self.segments[number]
                    + (extras[number] if extras else 0)
                ),
                valid,
            )
            for number, (values, valid) in enumerate(streams)
        ]
