"""The batch of token sequences that every part of this package takes and passes on.

Shapes: B batch, N tokens, W width.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from crossview.nn.masks import padding_mask


class Tokens(NamedTuple):
    """A batch of sequences that are padded to one length, with a record of the padding."""

    values: Tensor  # (B, N, W)
    valid: Tensor  # (B, N), false on padding

    @classmethod
    def whole(cls, values: Tensor) -> "Tokens":
        """Return the values (B, N, W) as tokens without any padding."""
        all_valid = torch.ones_like(values[..., 0], dtype=torch.bool)
        return cls(values, all_valid)

    @property
    def mask(self) -> Tensor:
        """Return the attention mask (B, 1, 1, N) that hides the padding."""
        return padding_mask(self.valid)

    def mean(self) -> Tensor:
        """Return the mean (B, W) of each sequence's valid tokens, or zeros where there is none."""
        without_padding = self.values.masked_fill(~self.valid[..., None], 0)
        totals = without_padding.sum(dim=1)  # (B, W)
        counts = self.valid.sum(dim=1, keepdim=True)  # (B, 1)
        return totals / counts.clamp(min=1)

    def rows(self, rows: Tensor) -> "Tokens":
        """Return the sequences at these indices of the batch, each with its own padding."""
        return Tokens(self.values[rows], self.valid[rows])


def concatenate(streams: Sequence[Tokens]) -> Tokens:
    """Join the streams along their tokens. Padding stays where it was, and stays hidden."""
    values = torch.cat([stream.values for stream in streams], dim=1)
    valid = torch.cat([stream.valid for stream in streams], dim=1)
    return Tokens(values, valid)
