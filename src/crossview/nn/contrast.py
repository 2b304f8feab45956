"""The learned temperature of a contrastive loss, and that loss over several crops of a picture.

Shapes: B pairs, V crops of each picture, D the width of the vectors.
"""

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
        # SigLIP arrives a little above CLIP's cap.
        self._cap = max(math.log(MAX_SCALE), logit_scale)

    @property
    def scale(self) -> Tensor:
        """What a cosine is multiplied by."""
        return self.logit_scale.exp()

    @torch.no_grad()
    def clamp_(self) -> None:
        """Hold the scale to its cap. Call this after each step.

        A cap inside `scale` would stop the gradient that brings the scale down again.
        """
        self.logit_scale.clamp_(max=self._cap)


def multi_crop_loss(
    crops: Tensor, texts: Tensor, pair_loss: Callable[[Tensor, Tensor], Tensor]
) -> Tensor:
    """Return the mean of `pair_loss` over the crops (B, V, D), each against the texts (B, D).

    Every crop has its own B × B matrix. In a single one, a picture would be its own negative.
    """
    losses = [pair_loss(crop, texts) for crop in crops.unbind(dim=1)]
    return torch.stack(losses).mean()
