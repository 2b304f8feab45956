"""A recipe outside the package: `contrastive` with a hinge on each pair's hardest negative (as in VSE++).

From this folder:

    crossview train margin_recipe:MarginContrastive captions.csv --out models/margin --set margin=0.1
    crossview use models/margin
"""

import torch
from torch import Tensor

from crossview.recipes.contrastive import Contrastive
from crossview.recipes.contrastive_settings import ContrastiveSettings


class MarginSettings(ContrastiveSettings):
    margin: float = 0.2


class MarginContrastive(Contrastive):
    settings_type = MarginSettings

    def pair_loss(self, pictures: Tensor, texts: Tensor, related: Tensor) -> Tensor:
        cosines = pictures @ texts.T  # (B, B)
        negatives = cosines.masked_fill(related, -1)
        # A soft maximum: from random weights, the single hardest negative collapses the model.
        hardest = torch.stack([(20 * negatives).logsumexp(dim) / 20 for dim in (0, 1)])  # (2, B)
        return (self.settings.margin + hardest - cosines.diagonal()).relu().mean()
