"""Prototypes, with balanced assignments by Sinkhorn-Knopp. Shapes: B videos, K prototypes, R rows."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crossview.methods.multilevel.heads import EMBEDDING

SHARPNESS, TEMPERATURE = 0.05, 0.1


@torch.no_grad()
def sinkhorn(scores: Tensor, rounds: int = 3) -> Tensor:
    """(R, K) → shares whose rows sum to 1 and whose columns tend to R / K. In logarithms, so none underflows."""
    shares = scores.float() / SHARPNESS
    for _ in range(rounds):
        shares = (shares.log_softmax(dim=0) - math.log(scores.shape[1])).log_softmax(dim=1)
    return shares.exp()


class Prototypes(nn.Module):
    queue: Tensor
    filled: Tensor

    def __init__(self, width: int, count: int, queue_length: int) -> None:
        super().__init__()
        hidden = min(width, 512)
        self.head = nn.Sequential(
            nn.Linear(width, hidden),
            nn.BatchNorm1d(hidden),
            nn.ReLU(),
            nn.Linear(hidden, EMBEDDING),
        )
        self.vectors = nn.Parameter(F.normalize(torch.randn(count, EMBEDDING)))
        self.register_buffer(
            "queue", torch.zeros(queue_length, 2, count)
        )  # of scores, the newest first
        self.register_buffer("filled", torch.zeros(()))

    def forward(self, pooled: Tensor, frozen: bool = False) -> Tensor:
        """The cosine to each prototype: (B, C) → (B, K)."""
        return (
            F.normalize(self.head(pooled)) @ (self.vectors.detach() if frozen else self.vectors).T
        )

    def loss(self, scores: Tensor, with_queue: bool) -> tuple[Tensor, Tensor]:
        """Each view (B, 2, K) predicts the other's assignment. Also returns each video's prototype (B,)."""
        rows = torch.cat([scores.detach(), self.queue[: int(self.filled)]])[
            : max(len(self.queue), len(scores))
        ]
        self.queue[: len(rows)] = rows[: len(self.queue)]
        self.filled.fill_(min(len(rows), len(self.queue)))
        seen = rows if with_queue else rows[: len(scores)]
        targets = torch.stack([sinkhorn(view)[: len(scores)] for view in seen.unbind(dim=1)], dim=1)
        loss = F.cross_entropy(scores.flatten(0, 1) / TEMPERATURE, targets.flip(1).flatten(0, 1))
        return loss, targets.sum(dim=1).argmax(dim=1)

    def normalise_(self) -> None:
        self.vectors.data = F.normalize(self.vectors.data)
