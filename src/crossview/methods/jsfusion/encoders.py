"""The sequence encoders. Padding is on the right, and no layer lets it reach a valid place."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crossview.nn import Tokens


class MaskedNorm(nn.BatchNorm1d):
    """Batch norm over the last axis, with statistics from the valid places alone. The others come out as zeros."""

    def forward(self, values: Tensor, valid: Tensor) -> Tensor:  # type: ignore[override]
        if self.training and valid.sum() > 1:
            return values.new_zeros(values.shape).index_put(
                (valid,), super().forward(values[valid]).to(values.dtype)
            )
        assert self.running_mean is not None and self.running_var is not None
        scale = self.weight * (self.running_var + self.eps).rsqrt()
        return (values * scale + (self.bias - self.running_mean * scale)) * valid[..., None]


class Dense(nn.Module):
    """The paper's Dn without its activation: (..., F) → (..., W)."""

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.linear, self.norm = nn.Linear(features, width, bias=False), MaskedNorm(width)

    def forward(self, values: Tensor, valid: Tensor) -> Tensor:
        return self.norm(self.linear(values), valid)


class FrameEncoder(nn.Module):
    """Three convolutions over time, and a gate: (B, N, F) → (B, N, filters / 2)."""

    def __init__(self, features: int, filters: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.Conv1d(inputs, filters, 3, padding=1) for inputs in (features, filters, filters)
        )

    def forward(self, frames: Tokens) -> Tensor:
        values, valid = frames.values.transpose(1, 2), frames.valid[:, None]
        for layer in self.layers:
            values = layer(values * valid).relu()
        return F.glu(values, dim=1).transpose(1, 2)


class WordEncoder(nn.Module):
    """One LSTM layer each way: (B, M, F) → (B, M, 2 width)."""

    def __init__(self, features: int, width: int, dropout: float) -> None:
        super().__init__()
        self.forth, self.back = (nn.LSTM(features, width, batch_first=True) for _ in range(2))
        self.dropout = nn.Dropout(dropout)

    def forward(self, words: Tokens) -> Tensor:
        values = self.dropout(words.values)
        # Each row is reversed within its own length. That does what packing does, and a runtime can trace it.
        places = torch.ones_like(words.valid).cumsum(dim=1) - 1
        mirror = torch.where(
            words.valid, words.valid.sum(dim=1, keepdim=True) - 1 - places, places
        )[..., None]
        backwards = self.back(values.gather(1, mirror.expand_as(values)))[0]
        return self.dropout(
            torch.cat(
                [self.forth(values)[0], backwards.gather(1, mirror.expand_as(backwards))], dim=2
            )
        )
