"""Multi-level feature optimisation (Qian and others, arXiv 2108.02183): video features, learned without labels."""

from crossview.methods.multilevel.heads import LevelHeads, MotionExcitation
from crossview.methods.multilevel.losses import (
    graph_loss,
    instance_loss,
    short_in_long_loss,
    similarity_graph,
)
from crossview.methods.multilevel.networks import ClipNetwork
from crossview.methods.multilevel.prototypes import Prototypes, sinkhorn

__all__ = [
    "ClipNetwork",
    "LevelHeads",
    "MotionExcitation",
    "Prototypes",
    "graph_loss",
    "instance_loss",
    "short_in_long_loss",
    "similarity_graph",
    "sinkhorn",
]
