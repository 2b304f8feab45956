"""The Joint Semantic Tensor, and the Convolutional Hierarchical Decoder that reads it.

The tensor is a grid with a cell for each frame of a clip and each word of a sentence.

Shapes: P pairs of a clip and a sentence, N frames, M words, W the tensor's width, C the decoder's.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crossview.methods.jsfusion.encoders import Dense
from crossview.nn import Tokens

_KERNEL_CELLS = 3
_STRIDES = (1, 1, 2)  # of Conv1, Conv2 and Conv3
_SHORTEST_SIDE_CELLS = 7  # the three unpadded convolutions leave one cell of so many


class JointSemanticTensor(nn.Module):
    """Joins each frame v[n] with each word w[m], and weighs the pair by its attention alpha.

        t[n,m]     = v[n] * w[m]
        alpha[n,m] = sigmoid(BN(u · D2(t[n,m])))
        J0[n,m]    = alpha[n,m] * D4(D3(t[n,m]))

    alpha is a sigmoid for each cell, and not a softmax over them. Without `attention` it is 1.
    `channels` is the width of t, if that is not W.
    """

    def __init__(self, width: int, attention: bool, channels: int | None = None) -> None:
        super().__init__()
        channels = channels or width
        self.d3 = Dense(channels, width)
        self.d4 = Dense(width, width)
        self.has_attention = attention
        if attention:
            self.d2 = Dense(channels, width)
            self.alpha = Dense(width, 1)  # its weights are u

    def forward(self, frames: Tokens, words: Tokens) -> tuple[Tensor, Tensor]:
        """Return J0 (P, N, M, W) and alpha (P, N, M) for frames (P, N, W) and words (P, M, W).

        Both are zero on padding.
        """
        valid = frames.valid[:, :, None] & words.valid[:, None, :]  # (P, N, M)
        products = frames.values[:, :, None] * words.values[:, None, :]  # t: (P, N, M, W)
        return self.of_cells(products, valid)

    def of_cells(self, products: Tensor, valid: Tensor) -> tuple[Tensor, Tensor]:
        """Return J0 and alpha for t (P, N, M, channels), of which `valid` (P, N, M) are real."""
        alpha = self._attention(products, valid)
        hidden = self.d3(products, valid).tanh()
        representation = self.d4(hidden, valid).tanh()  # (P, N, M, W)
        return alpha[..., None] * representation, alpha

    def _attention(self, products: Tensor, valid: Tensor) -> Tensor:
        """Return alpha (P, N, M) for t (P, N, M, W)."""
        mask = valid.to(products.dtype)
        if not self.has_attention:
            return mask
        hidden = self.d2(products, valid).tanh()
        logits = self.alpha(hidden, valid)[..., 0]
        return mask * logits.sigmoid()


class HierarchicalDecoder(nn.Module):
    """Three gated convolutions over the grid, which take a side of 40 cells to 38, 36 and 17.

        Jk = activation(Convk(Jk-1)) * sigmoid(Gatek(Jk-1)) * mask_k        k = 1, 2, 3

    Without `gating`, each gate is 1. Without `across_words`, a kernel covers three frames of one
    word, which is for a grid that has only one.
    """

    def __init__(
        self,
        features: int,
        width: int,
        activation: Callable[[Tensor], Tensor],
        gating: bool,
        across_words: bool = True,
    ) -> None:
        super().__init__()
        self.activation = activation
        self.across_words = across_words
        kernel_words = _KERNEL_CELLS if across_words else 1
        kernel = (_KERNEL_CELLS, kernel_words)
        input_widths = (features, width, width)

        self.layers = nn.ModuleList()
        for input_width, stride in zip(input_widths, _STRIDES):
            self.layers.append(nn.Conv2d(input_width, width, kernel, stride))
        self.gates = nn.ModuleList()
        if gating:
            for input_width, stride in zip(input_widths, _STRIDES):
                self.gates.append(nn.Conv2d(input_width, 1, kernel, stride))

    def forward(self, joint_tensor: Tensor, frame_counts: Tensor, word_counts: Tensor) -> Tokens:
        """Return the cells (P, cells, C) of J3, given J0 (P, N, M, W).

        The two counts (P,) say how many of each pair's frames and words are not padding.
        """
        grid = self._padded(joint_tensor.permute(0, 3, 1, 2))  # (P, W, rows, columns)
        valid_rows = frame_counts
        valid_columns = word_counts
        for layer_number, stride in enumerate(_STRIDES):
            grid = self._gated_convolution(layer_number, grid)  # (P, C, rows, columns)
            valid_rows = _length_after_convolution(valid_rows, stride)
            valid_columns = _length_after_convolution(valid_columns, stride)
            valid = _valid_cells(grid, valid_rows, valid_columns)
            grid = grid * valid[:, None]
        cells = grid.flatten(2).transpose(1, 2)
        return Tokens(cells, valid.flatten(1))

    def _padded(self, grid: Tensor) -> Tensor:
        """Add zeros to a side of the grid that is too short for the three convolutions."""
        _, _, rows, columns = grid.shape
        missing_rows = max(0, _SHORTEST_SIDE_CELLS - rows)
        missing_columns = 0
        if self.across_words:
            missing_columns = max(0, _SHORTEST_SIDE_CELLS - columns)
        return F.pad(grid, (0, missing_columns, 0, missing_rows))

    def _gated_convolution(self, layer_number: int, grid: Tensor) -> Tensor:
        convolution = self.layers[layer_number]
        if not self.gates:
            return self.activation(convolution(grid))
        gate = self.gates[layer_number](grid).sigmoid()  # (P, 1, rows, columns)
        return self.activation(convolution(grid)) * gate


def _length_after_convolution(lengths: Tensor, stride: int) -> Tensor:
    """Return how many valid cells (P,) an unpadded convolution leaves of a side: at least one."""
    spare_cells = lengths - _KERNEL_CELLS
    return ((spare_cells + stride) // stride).clamp(min=1)


def _valid_cells(grid: Tensor, valid_rows: Tensor, valid_columns: Tensor) -> Tensor:
    """Return mask_k (P, rows, columns), which is true in each pair's first rows and columns."""
    _, _, rows, columns = grid.shape
    row_is_valid = torch.arange(rows, device=grid.device) < valid_rows[:, None]
    column_is_valid = torch.arange(columns, device=grid.device) < valid_columns[:, None]
    return row_is_valid[:, :, None] & column_is_valid[:, None, :]
