"""The learned temperature of a contrastive loss, and that loss over several crops of a picture.

Shapes: B pairs, V crops of each picture, D the width of the vectors.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

# Both are CLIP's. The temperature τ starts at 0.07, and 1/τ never rises above 100.
INITIAL_LOGIT_SCALE = math.log(1 / 0.07)
MAX_SCALE = 100.0


class Temperature(nn.Module):
    """The learned temperature τ, which is stored as a logarithm: 1/τ = exp(logit_scale).

    The sigmoid loss also learns a `bias`, which is added to every logit. Other losses have none.
    """

    def __init__(self, logit_scale: float = INITIAL_LOGIT_SCALE, bias: float | None = None) -> None:
        super().__init__()
        self.logit_scale = nn.Parameter(torch.tensor(logit_scale))
        self.bias = None if bias is None else nn.Parameter(torch.tensor(bias))
        # SigLIP arrives a little above CLIP's cap, and is allowed to stay there.
        self._max_logit_scale = max(math.log(MAX_SCALE), logit_scale)

    @property
    def scale(self) -> Tensor:
        """Return 1/τ, by which a cosine is multiplied to make a logit."""
        return self.logit_scale.exp()

    @torch.no_grad()
    def clamp_(self) -> None:
        """Hold the scale to its cap. Call this after each step.

        A cap inside `scale` would stop the gradient that brings the scale down again.
        """
        self.logit_scale.clamp_(max=self._max_logit_scale)


def multi_crop_loss(
    crops: Tensor, texts: Tensor, pair_loss: Callable[[Tensor, Tensor], Tensor]
) -> Tensor:
    """Return the mean of `pair_loss` over the crops (B, V, D), each against the texts (B, D).

        L = mean over crops v of NCE(crops[:, v], texts)

    Every crop has its own B × B matrix. In a single one, a picture would be its own negative.
    """
    losses = [pair_loss(crop, texts) for crop in crops.unbind(dim=1)]
    return torch.stack(losses).mean()
