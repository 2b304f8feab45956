"""A batch of token sequences with its padding, which is what every part of this package passes on."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from crossview.nn.masks import padding_mask


class Tokens(NamedTuple):
    values: Tensor  # (B, N, W)
    valid: Tensor  # (B, N), false on padding

    @classmethod
    def whole(cls, values: Tensor) -> "Tokens":
        """Without padding."""
        return cls(values, torch.ones_like(values[..., 0], dtype=torch.bool))

    @property
    def mask(self) -> Tensor:
        return padding_mask(self.valid)

    def mean(self) -> Tensor:
        """Over the valid tokens → (B, W); zeros where there is none."""
        total = self.values.masked_fill(~self.valid[..., None], 0).sum(dim=1)
        return total / self.valid.sum(dim=1, keepdim=True).clamp(min=1)

    def rows(self, rows: Tensor) -> "Tokens":
        """Some of the batch's sequences, each with its own padding."""
        return Tokens(self.values[rows], self.valid[rows])


def concatenate(streams: Sequence[Tokens]) -> Tokens:
    """Along the tokens. Padding stays where it was, and stays hidden."""
    return Tokens(*(torch.cat(parts, dim=1) for parts in zip(*streams)))
