"""CCLM (Zeng and others, arXiv 2206.00621): one fusion model for a picture and its caption, or for two sentences."""

from crossview.methods.cclm.fusion import Fusion
from crossview.methods.cclm.heads import Matcher, network
from crossview.methods.cclm.masking import Masking, choose_masking
from crossview.methods.cclm.objective import CrossViewObjective, MaskedWordHead, sample_negatives

__all__ = [
    "CrossViewObjective",
    "Fusion",
    "MaskedWordHead",
    "Masking",
    "Matcher",
    "choose_masking",
    "network",
    "sample_negatives",
]
