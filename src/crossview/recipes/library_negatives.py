"""Other pictures of the user's library, which a caption or a name has to score below its own.

Rows that share their words are no negatives of each other. So twenty photos that are all marked
"Bori" would teach nothing, and no held-out search could go wrong. The rest of the library gives
both: negatives to train against, and other answers to measure among.

Shapes: B examples, n pictures of the library, D the width of the vectors.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

# The library holds more of what was marked, which must not be taught as wrong. A picture is no
# negative for an example if it is among this share of those that look most like the example's own.
LOOK_ALIKE_SHARE = 0.03


class LibraryNegatives:
    """A sample (n, D) of the library's vectors, of which training sees only one half."""

    def __init__(self, vectors: np.ndarray) -> None:
        self._held_out = vectors[1::2]
        self._training = torch.from_numpy(vectors[::2].copy())

    def __len__(self) -> int:
        return len(self._training)

    def distractors(self, pictures: np.ndarray) -> np.ndarray:
        """Return the held-out half, less the look-alikes of some pictures (B, D) of one thing."""
        most_alike_first = np.argsort(-self._held_out @ pictures.mean(axis=0))
        look_alike_count = round(LOOK_ALIKE_SHARE * len(self._held_out))
        return self._held_out[most_alike_first[look_alike_count:]]

    def loss(self, pictures: Tensor, texts: Tensor, scale: Tensor) -> Tensor:
        """Return the cross-entropy of each text (B, D) finding its picture (B, D) among them."""
        negatives = self._training.to(texts.device)  # (n, D)
        look_alike_count = round(LOOK_ALIKE_SHARE * len(negatives))
        look_alikes = (pictures @ negatives.T).topk(look_alike_count, dim=1).indices
        negative_logits = (scale * texts @ negatives.T).scatter(1, look_alikes, -torch.inf)

        own_logits = scale * (texts * pictures).sum(dim=1, keepdim=True)  # (B, 1)
        logits = torch.cat([own_logits, negative_logits], dim=1)
        own_columns = torch.zeros(len(logits), dtype=torch.long, device=logits.device)
        return F.cross_entropy(logits, own_columns)
