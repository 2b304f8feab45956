"""The fusion model, Fuse(x, y), in which a text x reads another view y of the same thing.

Each block has self-attention over x, cross-attention from x to y, and a feed-forward layer. The
text supplies the queries. The other view supplies the keys and the values, and is not updated.

An *entrance* first brings the towers' tokens to the fusion model's width. There is one for towers
that are trained with the fusion model, and one for frozen towers.

Shapes: B batch, L tokens of a text, R tokens of a picture, W the fusion model's width, and D the
width of a frozen model's vectors.
"""

import copy
from collections.abc import Collection
from typing import cast

import torch
from torch import nn

from crossview.methods.cclm.config import CclmConfig
from crossview.nn import Block, Encoder, Positions, Shape, Tokens
from crossview.nn.shared_space import SharedSpace

# The first weights of `VectorEntrance.compare`.
_COMPARE_NOISE_FACTOR = 0.1  # what is kept of torch's own random weights
_COMPARE_COSINE_STD = 5  # the spread of the factor by which each channel repeats the cosine


class StateEntrance(nn.Module):
    """The entrance as published, which lets the towers' last states in as they are.

    Only the states of an image tower of another width pass through a linear map.
    """

    def __init__(self, config: CclmConfig) -> None:
        super().__init__()
        self.widen: nn.Module
        if config.picture_width == config.width:
            self.widen = nn.Identity()
        else:
            self.widen = nn.Linear(config.picture_width, config.width)

    def text(self, words: Tokens) -> Tokens:
        """Return a text's tokens (B, L, W), which have the right width already."""
        return words

    def picture(self, regions: Tokens) -> Tokens:
        """Return a picture's tokens at the fusion model's width: (B, R, W)."""
        return Tokens(self.widen(regions.values), regions.valid)

    def context(self, x: Tokens, y: Tokens) -> Tokens:
        """Return the tokens that x attends to, which are those of y."""
        return y


class VectorEntrance(nn.Module):
    """The entrance for frozen towers, which is not in the paper.

    A text comes as its vector, which takes the place of CLS, followed by its tokens' embeddings. A
    picture comes as its vector, followed by those of its regions.
    """

    def __init__(self, config: CclmConfig) -> None:
        super().__init__()
        width = config.width
        self.space = SharedSpace(config.picture_width, width)
        self.words = nn.Sequential(
            nn.LayerNorm(config.word_width),
            nn.Linear(config.word_width, width),
            Positions(width),
        )
        # This layer reads the element-wise product of two vectors. Each of its outputs starts
        # close to a multiple of the product's mean, which is the two vectors' cosine.
        self.compare = nn.Linear(width, width)
        mean_weights = torch.randn(width, 1) * _COMPARE_COSINE_STD / width
        self.compare.weight.data.mul_(_COMPARE_NOISE_FACTOR).add_(mean_weights)

    def text(self, words: Tokens) -> Tokens:
        """Return a text's tokens at the fusion model's width: (B, L, W)."""
        # The vector may have been padded with zeros to the width of the embeddings.
        vector_width = self.space.linear.in_features
        vector = words.values[:, :1, :vector_width]  # (B, 1, D)
        cls_token = self.space.texts(vector)  # (B, 1, W)
        word_tokens = self.words(words.values[:, 1:])  # (B, L - 1, W)
        return Tokens(torch.cat([cls_token, word_tokens], dim=1), words.valid)

    def picture(self, regions: Tokens) -> Tokens:
        """Return a picture's tokens at the fusion model's width: (B, R, D) → (B, R, W)."""
        return Tokens(self.space.pictures(regions.values), regions.valid)

    def context(self, x: Tokens, y: Tokens) -> Tokens:
        """Return the tokens that x attends to: those of y, each marked with how well it fits x.

        Attention tells only which key fits best, not how well. The product with x's vector does.
        """
        x_vector = x.values[:, :1]  # (B, 1, W)
        agreement = self.compare(y.values * x_vector)  # (B, R, W)
        return Tokens(y.values + agreement, y.valid)


class FusionModel(nn.Module):
    """An entrance, and a stack of post-norm blocks with cross-attention."""

    def __init__(self, config: CclmConfig) -> None:
        super().__init__()
        self.entrance = StateEntrance(config) if config.form == "states" else VectorEntrance(config)
        self.stack = Encoder(stack_shape(config), cross=True)

    def forward(self, words: Tokens, regions: Tokens) -> Tokens:
        """Return Fuse(x, y) for a text and a picture: (B, L, W), of which the first is CLS."""
        x = self.entrance.text(words)  # (B, L, W)
        y = self.entrance.picture(regions)  # (B, R, W)
        return self.stack(x, self.entrance.context(x, y))


def stack_shape(config: CclmConfig) -> Shape:
    """Return the size of the fusion model's stack of blocks."""
    return Shape(config.width, config.layers, config.heads, norm="post", dropout=config.dropout)


def blocks_of(stack: Encoder) -> list[Block]:
    """Return a stack's blocks, with the type that torch's list of modules does not know."""
    return [cast(Block, block) for block in stack.blocks]


def partly_shared_copy(stack: Encoder, unshared_layers: Collection[str]) -> Encoder:
    """Return a stack that shares this one's weights, except for the named layers of each block.

    It has its own copies of those. This builds the paper's ablations without sharing.
    """
    shared_by_id = {}
    for block in stack.blocks:
        for name, layer in block.named_children():
            if name not in unshared_layers:
                shared_by_id[id(layer)] = layer
    # `deepcopy` takes what is in its memo as copied already, so both stacks hold those very layers.
    return copy.deepcopy(stack, memo=shared_by_id)
