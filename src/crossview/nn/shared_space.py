"""A narrow, learned view of the space that a pretrained model's pictures and texts share.

Shapes: D is the pretrained model's number of features, and W the narrower width.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# The rows of `SharedSpace.centres`.
_PICTURES = 0
_TEXTS = 1


class SharedSpace(nn.Module):
    """One projection for both pictures and texts, so that what matched before it still matches.

    From a random start, a small network would spend more pairs than a user has on finding that
    space again.
    """

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        # Pictures and texts lie far apart in the pretrained space, so each has its own centre.
        self.centres = nn.Parameter(torch.zeros(2, features))
        self.linear = nn.Linear(features, width, bias=False)

    def pictures(self, vectors: Tensor) -> Tensor:
        """Project the vectors of pictures: (..., D) → (..., W), with a mean square of 1."""
        return self._project(vectors - self.centres[_PICTURES])

    def texts(self, vectors: Tensor) -> Tensor:
        """Project the vectors of texts: (..., D) → (..., W), with a mean square of 1."""
        return self._project(vectors - self.centres[_TEXTS])

    @torch.no_grad()
    def fit_(self, pictures: Tensor, texts: Tensor) -> None:
        """Start from the directions in which these pictures (n, D) and texts (m, D) vary most."""
        self.centres[_PICTURES] = pictures.mean(dim=0)
        self.centres[_TEXTS] = texts.mean(dim=0)
        picture_spread = _spread_of_directions(pictures - self.centres[_PICTURES])
        text_spread = _spread_of_directions(texts - self.centres[_TEXTS])

        width = self.linear.out_features
        weakest_first = torch.linalg.eigh(picture_spread + text_spread).eigenvectors  # in columns
        strongest_first = weakest_first.flip(1).T  # (D, D), in rows
        directions = strongest_first[:width]  # (W, D), or (D, D) if that is fewer

        # They are rotated at random, so that no head or channel gets only the weakest directions.
        rotation = nn.init.orthogonal_(torch.empty(width, len(directions)))
        self.linear.weight.copy_(rotation @ directions)

    def _project(self, centred: Tensor) -> Tensor:
        unit_vectors = F.normalize(self.linear(centred), dim=-1)
        return unit_vectors * self.linear.out_features**0.5


def _spread_of_directions(centred: Tensor) -> Tensor:
    """Return the second moments (D, D) of vectors (n, D), once each is scaled to unit length."""
    unit_vectors = F.normalize(centred)
    return unit_vectors.T @ unit_vectors / len(unit_vectors)
