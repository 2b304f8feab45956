"""Linear layers in integers, in the form that OpenVINO runs fastest. They need no calibration data.

- Each token has a scale of its own, so the few with huge values do not coarsen the others.
- Weights have 7 bits: without VNNI, a CPU sums two products in 16 bits, and 8 would overflow them.
- The product is written as a 1×1 convolution. With AVX2 alone, that kernel is three times as fast as the matrix one.
"""

import copy

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crossview.nn.blocks import Block

WEIGHT_LEVELS = 63
SIGNED_ZERO, ACTIVATED_ZERO = (
    128,
    16,
)  # of 255; what comes out of a GELU is hardly ever far below zero
CLIPPINGS = (1.0, 0.9, 0.8, 0.7, 0.6)  # of a row's largest weight


class IntegerLinear(nn.Module):
    steps: Tensor
    levels: Tensor

    def __init__(self, linear: nn.Linear, zero: int) -> None:
        super().__init__()
        weight, self.bias, self.zero = linear.weight.detach(), linear.bias, zero
        self.out_features = linear.out_features
        steps = _best_steps(weight)[..., None, None]
        self.register_buffer("steps", steps)  # (O, 1, 1, 1)
        self.register_buffer(
            "levels", _levels(weight[..., None, None], steps).to(torch.int8)
        )  # (O, I, 1, 1)
        # What the inputs' shift by `zero` adds to each output.
        self.shift = nn.Parameter(
            -zero * (self.levels * steps).sum(dim=(1, 2, 3)), requires_grad=False
        )

    def forward(self, tokens: Tensor) -> Tensor:
        """(B, N, I) → (B, N, O)"""
        above, below = tokens.amax(dim=-1, keepdim=True), tokens.amin(dim=-1, keepdim=True)
        scale = torch.maximum(above / (255 - self.zero), below / -self.zero).clamp(
            min=1e-9
        )  # (B, N, 1)
        rounded = torch.fake_quantize_per_tensor_affine(tokens / scale + self.zero, 1.0, 0, 0, 255)
        product = F.conv2d(
            rounded[:, None].permute(0, 3, 1, 2), self.levels.float() * self.steps, self.shift
        )
        return product.permute(0, 2, 3, 1).flatten(1, 2) * scale + self.bias


def in_integers(graph: nn.Module) -> nn.Module:
    """A copy whose Transformer blocks multiply in integers."""
    shared = {id(weight): weight for weight in graph.parameters()}
    graph = copy.deepcopy(graph, shared)
    for block in [module for module in graph.modules() if isinstance(module, Block)]:
        for name, layer in list(block.named_modules()):
            if isinstance(layer, nn.Linear):
                zero = ACTIVATED_ZERO if layer is block.ffn.contract else SIGNED_ZERO
                block.set_submodule(name, IntegerLinear(layer, zero))
    return graph


def _levels(weight: Tensor, steps: Tensor) -> Tensor:
    return (weight / steps).round().clamp(-WEIGHT_LEVELS, WEIGHT_LEVELS)


def _best_steps(weight: Tensor) -> Tensor:
    """For each row of (O, I), the step (O, 1) that leaves the least error."""
    largest = weight.abs().amax(dim=1, keepdim=True).clamp(min=1e-9)
    choices = torch.cat([largest * clipping / WEIGHT_LEVELS for clipping in CLIPPINGS], dim=1)
    errors = torch.stack(
        [(_levels(weight, steps) * steps - weight).norm(dim=1) for steps in choices.split(1, 1)], 1
    )
    return choices.gather(1, errors.argmin(dim=1, keepdim=True))
