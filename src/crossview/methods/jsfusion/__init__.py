"""JSFusion (Yu, Kim and Kim, arXiv 1808.02559): a clip and a sentence, scored over the grid of all frame-word pairs."""

from crossview.methods.jsfusion.losses import choice_hinges, retrieval_hinges
from crossview.methods.jsfusion.networks import BlankFiller, JsFusion, network

__all__ = ["BlankFiller", "JsFusion", "choice_hinges", "network", "retrieval_hinges"]
