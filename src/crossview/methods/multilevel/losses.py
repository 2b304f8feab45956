"""The instance, motion, graph and short-in-long losses. The prototypes' is in `prototypes.py`.

Below, h(a, b) = exp(cos(a, b) / TEMPERATURE).

Shapes: B videos, D the width of an embedding, T steps of time, K negatives of a video.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

TEMPERATURE = 0.07
MIN_AFFINITY = 0.05  # a weaker edge between two videos is dropped from the graph
PAPER_BATCH_SIZE = 256

_STILLNESS = 0.1  # a further coordinate of a flow, which gives that of a still clip a direction


def instance_loss(
    views: Tensor, negatives: Tensor | None = None, temperature: float = TEMPERATURE
) -> Tensor:
    """Return L_ins, by which each view a has to find p, the other view of its video.

        L_ins = mean over a of -ln(h(a, p) / (h(a, p) + sum over negatives n of h(a, n)))

    Args:
        views: z (B, 2, D), the two short views. Both views of every other video are negatives.
        negatives: more negatives (B, K, D) for each video. With its own views out of order, the
            result is the motion loss L_mot.
    """
    unit_views = F.normalize(views, dim=2)
    anchors = unit_views.flatten(0, 1)  # (2B, D), in which a video's two views are neighbours
    rows = torch.arange(len(anchors), device=views.device)
    is_itself = rows[:, None] == rows
    cosines = (anchors @ anchors.T).masked_fill(is_itself, -torch.inf)  # (2B, 2B)
    if negatives is not None:
        to_negatives = unit_views @ F.normalize(negatives, dim=2).mT  # (B, 2, K)
        cosines = torch.cat([cosines, to_negatives.flatten(0, 1)], dim=1)  # (2B, 2B + K)
    other_view = rows ^ 1  # 1, 0, 3, 2, …
    return F.cross_entropy(cosines / temperature, other_view)


def flow_loss(flows: Tensor) -> Tensor:
    """Return L_mot for the overall flows (B, 2, D) of two excerpts of each video.

    The further negatives are the excerpts played backwards, whose flows are the opposite.
    """
    forwards = F.pad(flows, (0, 1), value=_STILLNESS)
    backwards = F.pad(-flows, (0, 1), value=_STILLNESS)
    return instance_loss(forwards, backwards)


def order_loss(agreements: Tensor, shares: Tensor) -> Tensor:
    """Return the logistic loss of telling an excerpt from its reverse by a weighted sum of cues.

    Args:
        agreements: each cue's dot product (B, cues) between two excerpts of a video. Reversing one
            of them would change its sign.
        shares: the cues' weights (cues,). That of a cue which tells nothing stays near zero.
    """
    return F.softplus(-agreements @ shares).mean()


def affinity_logits(views: Tensor) -> Tensor:
    """Return ln h (B, B) of every first view with every second one, for views (B, 2, D).

    The softmax of each row gives the affinities A.
    """
    first, second = F.normalize(views, dim=2).unbind(dim=1)
    return first @ second.T / TEMPERATURE


@torch.no_grad()
def similarity_graph(affinities: Tensor, labels: Tensor | None) -> Tensor:
    """Return the graph G (B, B) of which videos are alike. Each of its rows sums to 1.

    Args:
        affinities: A (B, B), from the high level. Only its diagonal and its strong edges are kept.
        labels: each video's prototype (B,). If given, edges between prototypes are dropped too.
    """
    is_kept = affinities >= MIN_AFFINITY
    if labels is not None:
        shares_prototype = labels[:, None] == labels
        is_kept = is_kept & shares_prototype
    is_diagonal = torch.eye(len(affinities), dtype=torch.bool, device=affinities.device)
    above_zero = affinities.clamp(min=1e-12)  # on the diagonal, so that no row is empty
    edges = torch.where(is_diagonal, above_zero, affinities * is_kept)
    return F.normalize(edges, p=1, dim=1, eps=1e-20)


def graph_loss(views: Tensor, graph: Tensor) -> Tensor:
    """Return L_graph, by which a level's affinities have to follow the high level's graph G (B, B).

        L_graph = -(1/B²) sum over i and j of G[i,j] ln softmax_j(cos(e1_i, e2_j) / TEMPERATURE)

    `views` is e (B, 2, D). The formula is a mean over rows that is divided by B once more, so it
    would count for more in a small batch. Dividing by the authors' B instead keeps their balance.
    """
    return F.cross_entropy(affinity_logits(views), graph) / PAPER_BATCH_SIZE


def short_in_long_loss(first: Tensor, second: Tensor, long: Tensor) -> Tensor:
    """Return L_ret (B,), by which each step of the short views has to find itself in the long one.

    The arguments are f (B, T, D) of the three views. The two short ones are laid end to end and
    averaged down to T steps. A step's negatives are the other steps of the same video.
    """
    end_to_end = torch.cat([first, second], dim=1)  # (B, 2T, D)
    short = F.avg_pool1d(end_to_end.mT, kernel_size=2).mT  # (B, T, D)
    logits = F.normalize(short, dim=2) @ F.normalize(long, dim=2).mT / TEMPERATURE  # (B, T, T)
    long_finds_short = logits.log_softmax(dim=1)
    short_finds_long = logits.log_softmax(dim=2)
    at_same_time = (long_finds_short + short_finds_long).diagonal(dim1=1, dim2=2)  # (B, T)
    return -at_same_time.mean(dim=1) / 2
