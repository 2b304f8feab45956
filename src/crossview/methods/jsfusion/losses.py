"""JSFusion's two hinge losses, each as a value for each video. Their means are the paper's losses.

S[k,l] is the score of video k with sentence l. The authors' code also counts the hinge of the true
pair, which is a constant and is left out here.

Shapes: B videos.
"""

import torch
from torch import Tensor

MARGIN = 10.0


def retrieval_hinges(scores: Tensor, related: Tensor | None = None) -> Tensor:
    """Return (1/B) sum over l ≠ k of max(0, MARGIN + S[k,l] - S[k,k]), for each video k: (B,).

    Args:
        scores: S (B, B), with the true pairs on its diagonal.
        related: true (B, B) at other pairs that belong together, and so are no negatives.
    """
    true_scores = scores.diagonal()[:, None]  # (B, 1)
    hinges = (MARGIN + scores - true_scores).relu()
    is_positive = torch.eye(len(scores), dtype=torch.bool, device=scores.device)
    if related is not None:
        is_positive = is_positive | related
    return hinges.masked_fill(is_positive, 0).mean(dim=1)


def choice_hinges(scores: Tensor, right_choices: Tensor) -> Tensor:
    """Return the sum over wrong l of max(0, MARGIN + S[k,l] - S[k,right]), for each video k: (B,).

    Args:
        scores: S (B, choices).
        right_choices: the number (B,) of each video's right choice, from 0.
    """
    right_column = right_choices[:, None]  # (B, 1)
    right_scores = scores.gather(1, right_column)
    hinges = (MARGIN + scores - right_scores).relu()
    wrong_hinges = hinges.scatter(1, right_column, 0)
    return wrong_hinges.sum(dim=1)
