"""A narrow, learned view of the space that a pretrained model's pictures and texts share."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class SharedSpace(nn.Module):
    """One projection for both sides, so that what matched before it still matches after it.

    From a random start, a small network spends more pairs than a user has on finding that space again.
    """

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.centres = nn.Parameter(
            torch.zeros(2, features)
        )  # of pictures and of texts, which lie far apart
        self.linear = nn.Linear(features, width, bias=False)

    def pictures(self, vectors: Tensor) -> Tensor:
        """(..., D) → (..., W), with a mean square of 1"""
        return self._project(vectors - self.centres[0])

    def texts(self, vectors: Tensor) -> Tensor:
        return self._project(vectors - self.centres[1])

    @torch.no_grad()
    def fit_(self, pictures: Tensor, texts: Tensor) -> None:
        """Start from the directions in which these pictures (n, D) and texts (m, D) vary most."""
        self.centres.copy_(torch.stack([pictures.mean(dim=0), texts.mean(dim=0)]))
        sides = (
            F.normalize(side - centre) for side, centre in zip((pictures, texts), self.centres)
        )
        spread = torch.stack([side.T @ side / len(side) for side in sides]).sum(dim=0)  # (D, D)
        directions = torch.linalg.eigh(spread).eigenvectors.flip(1).T[: self.linear.out_features]
        # Turned at random, so that no head or channel gets only the weakest directions.
        turn = nn.init.orthogonal_(torch.empty(self.linear.out_features, len(directions)))
        self.linear.weight.copy_(turn @ directions)

    def _project(self, centred: Tensor) -> Tensor:
        return F.normalize(self.linear(centred), dim=-1) * self.linear.out_features**0.5
