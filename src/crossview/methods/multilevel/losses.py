"""The instance, motion, graph and short-in-long losses. Shapes: B videos, D embedding, T steps."""

import torch
import torch.nn.functional as F
from torch import Tensor

TEMPERATURE = 0.07
MIN_AFFINITY = 0.05
PAPER_BATCH = 256


def instance_loss(
    views: Tensor, negatives: Tensor | None = None, temperature: float = TEMPERATURE
) -> Tensor:
    """Each of a video's two views (B, 2, D) has to find the other among all views.

    With negatives (B, K, D), which are the same video's views out of order, this is the motion loss.
    """
    anchors = F.normalize(views, dim=2)
    flat, own = anchors.flatten(0, 1), torch.arange(2 * len(views), device=views.device)
    cosines = (flat @ flat.T).masked_fill(own[:, None] == own, -torch.inf)  # (2B, 2B)
    if negatives is not None:
        cosines = torch.cat(
            [cosines, (anchors @ F.normalize(negatives, dim=2).mT).flatten(0, 1)], dim=1
        )
    return F.cross_entropy(cosines / temperature, own ^ 1)


def affinity_logits(views: Tensor) -> Tensor:
    """Every first view against every second: (B, 2, D) → (B, B)."""
    first, second = F.normalize(views, dim=2).unbind(dim=1)
    return first @ second.T / TEMPERATURE


@torch.no_grad()
def similarity_graph(affinities: Tensor, labels: Tensor | None) -> Tensor:
    """The instance graph (B, B), cut down to its strong edges and to those within a prototype; rows sum to 1."""
    is_own = torch.eye(len(affinities), dtype=torch.bool, device=affinities.device)
    is_kept = (affinities >= MIN_AFFINITY) & (True if labels is None else labels[:, None] == labels)
    return F.normalize(
        torch.where(is_own, affinities.clamp(min=1e-12), affinities * is_kept),
        p=1,
        dim=1,
        eps=1e-20,
    )


def graph_loss(views: Tensor, graph: Tensor) -> Tensor:
    """The paper divides by its batch once more. Dividing by that size keeps its balance in any batch."""
    return F.cross_entropy(affinity_logits(views), graph) / PAPER_BATCH


def short_in_long_loss(first: Tensor, second: Tensor, long: Tensor) -> Tensor:
    """Each step of the two short views, end to end, has to find its time in the long one. All (B, T, D) → (B,)."""
    short = F.avg_pool1d(torch.cat([first, second], dim=1).mT, 2).mT
    logits = F.normalize(short, dim=2) @ F.normalize(long, dim=2).mT / TEMPERATURE  # (B, T, T)
    return (
        -(logits.log_softmax(dim=1) + logits.log_softmax(dim=2))
        .diagonal(dim1=1, dim2=2)
        .mean(dim=1)
        / 2
    )
