"""Transformer parts that the methods are built from. Shapes: B batch, N tokens, W width."""

from crossview.nn.attention import Attention
from crossview.nn.blocks import Block, FeedForward
from crossview.nn.masks import causal_mask, padding_mask
from crossview.nn.positions import resize_positions
from crossview.nn.towers import ImageTower, TextTower

__all__ = [
    "Attention",
    "Block",
    "FeedForward",
    "ImageTower",
    "TextTower",
    "causal_mask",
    "padding_mask",
    "resize_positions",
]
