"""The Joint Semantic Tensor and the Convolutional Hierarchical Decoder. Shapes: P pairs, N frames, M words."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crossview.methods.jsfusion.encoders import Dense
from crossview.nn import Tokens

SHORTEST = 7  # an axis that three unpadded convolutions leave one cell of


class JointSemanticTensor(nn.Module):
    def __init__(self, width: int, attention: bool) -> None:
        super().__init__()
        self.d3, self.d4 = Dense(width, width), Dense(width, width)
        self.attends = attention
        if attention:
            self.d2, self.alpha = Dense(width, width), Dense(width, 1)

    def forward(self, frames: Tokens, words: Tokens) -> tuple[Tensor, Tensor]:
        """(P, N, W), (P, M, W) → the tensor (P, N, M, W) and its attention (P, N, M), both zero on padding."""
        valid = frames.valid[:, :, None] & words.valid[:, None, :]
        products = frames.values[:, :, None] * words.values[:, None, :]
        alpha = valid.to(products.dtype)
        if self.attends:  # a sigmoid for each cell, and not a softmax over them
            alpha = alpha * self.alpha(self.d2(products, valid).tanh(), valid)[..., 0].sigmoid()
        return alpha[..., None] * self.d4(self.d3(products, valid).tanh(), valid).tanh(), alpha


class HierarchicalDecoder(nn.Module):
    """Three gated convolutions, the last with a stride of two. Without `across`, it is for a grid of one word."""

    def __init__(
        self,
        features: int,
        width: int,
        activation: Callable[[Tensor], Tensor],
        gating: bool,
        across: bool = True,
    ) -> None:
        super().__init__()
        self.activation, self.across = activation, across
        kernel, sizes = (3, 3 if across else 1), [(features, 1), (width, 1), (width, 2)]
        self.layers = nn.ModuleList(
            nn.Conv2d(inputs, width, kernel, stride) for inputs, stride in sizes
        )
        self.gates = nn.ModuleList(
            nn.Conv2d(inputs, 1, kernel, stride) for inputs, stride in sizes if gating
        )

    def forward(self, tensor: Tensor, frames: Tensor, words: Tensor) -> Tokens:
        """(P, N, M, W) and the lengths (P,) of its two axes → the last grid's cells (P, cells, width)"""
        grid = tensor.permute(0, 3, 1, 2)
        if not torch.jit.is_tracing():  # a runtime is always given lengths of at least eight
            grid = F.pad(
                grid,
                (
                    0,
                    max(0, SHORTEST - grid.shape[3]) * self.across,
                    0,
                    max(0, SHORTEST - grid.shape[2]),
                ),
            )
        for number, layer in enumerate(self.layers):
            gate = self.gates[number](grid).sigmoid() if self.gates else 1
            grid = self.activation(layer(grid)) * gate
            frames, words = (
                ((n - 1) // 2 if number == 2 else n - 2).clamp(min=1) for n in (frames, words)
            )
            rows, columns = (torch.arange(grid.shape[axis], device=grid.device) for axis in (2, 3))
            valid = (rows < frames[:, None])[:, :, None] & (columns < words[:, None])[
                :, None, :
            ]  # (P, n, m)
            grid = grid * valid[:, None]
        return Tokens(grid.flatten(2).transpose(1, 2), valid.flatten(1))
