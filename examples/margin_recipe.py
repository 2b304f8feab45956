"""A recipe outside the package: `contrastive` with a hinge on the hardest negative, as in VSE++.

From this folder:

    crossview train margin_recipe:MarginContrastive captions.csv --out margin --set margin=0.1
    crossview use margin
"""

import torch
from torch import Tensor

from crossview.recipes.contrastive import Contrastive
from crossview.recipes.contrastive_settings import ContrastiveSettings

# A soft maximum stands in for the hardest negative. From random weights, the single hardest one
# collapses the model.
SHARPNESS = 20


class MarginSettings(ContrastiveSettings):
    """The settings of `contrastive`, and one more."""

    margin: float = 0.2
    """How far a pair's cosine should lie above that of its hardest negative."""


class MarginContrastive(Contrastive):
    """`contrastive` with another loss."""

    settings_type = MarginSettings

    def pair_loss(self, pictures: Tensor, texts: Tensor, related: Tensor) -> Tensor:
        """Return the mean hinge of B pairs, from each text and from each picture."""
        cosines = pictures @ texts.T  # (B, B)
        negatives = SHARPNESS * cosines.masked_fill(related, -1)
        hardest_for_texts = negatives.logsumexp(dim=0) / SHARPNESS  # (B,)
        hardest_for_pictures = negatives.logsumexp(dim=1) / SHARPNESS
        hardest = torch.stack([hardest_for_texts, hardest_for_pictures])  # (2, B)
        hinges = (self.settings.margin + hardest - cosines.diagonal()).relu()
        return hinges.mean()
