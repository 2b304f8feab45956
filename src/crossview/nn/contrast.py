"""Stage 2: multi-crop contrast. Shapes: B pairs, V crops of each picture, D width."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

MAX_SCALE = 100.0


class Temperature(nn.Module):
    """One over the temperature, learned as a logarithm; and for the sigmoid loss, its bias."""

    def __init__(self, logit_scale: float = math.log(1 / 0.07), bias: float | None = None) -> None:
        super().__init__()
        self.logit_scale = nn.Parameter(torch.tensor(logit_scale))
        self.bias = None if bias is None else nn.Parameter(torch.tensor(bias))
        self._cap = max(
            math.log(MAX_SCALE), logit_scale
        )  # SigLIP arrives a little above CLIP's cap

    @property
    def scale(self) -> Tensor:
        return self.logit_scale.exp()

    @torch.no_grad()
    def clamp_(self) -> None:
        """Call it after each step. A cap inside `scale` would cut the gradient that brings it down again."""
        self.logit_scale.clamp_(max=self._cap)


def multi_crop_loss(
    crops: Tensor, texts: Tensor, pair_loss: Callable[[Tensor, Tensor], Tensor]
) -> Tensor:
    """The mean of pair_loss over the crops (B, V, D), each against the texts (B, D).

    Every crop has its own B × B matrix. In a single one, a picture would be its own negative.
    """
    return torch.stack([pair_loss(crop, texts) for crop in crops.unbind(dim=1)]).mean()
