"""The fusion model. A text supplies the queries; the other view supplies keys and values, and is not updated."""

import copy
from collections.abc import Collection, Iterator
from typing import cast

import torch
from torch import nn

from crossview.methods.cclm.config import CclmConfig
from crossview.nn import Block, Encoder, Positions, Shape, Tokens
from crossview.nn.shared_space import SharedSpace


def shape_of(config: CclmConfig) -> Shape:
    return Shape(config.width, config.layers, config.heads, norm="post", dropout=config.dropout)


def blocks_of(stack: Encoder) -> Iterator[Block]:
    return (cast(Block, block) for block in stack.blocks)


class StateEntrance(nn.Module):
    """As published: the towers' tokens go in as they are. Only an image tower of another width needs a map."""

    def __init__(self, config: CclmConfig) -> None:
        super().__init__()
        is_same = config.picture_width == config.width
        self.widen = nn.Identity() if is_same else nn.Linear(config.picture_width, config.width)

    def text(self, words: Tokens) -> Tokens:
        return words

    def picture(self, regions: Tokens) -> Tokens:
        return Tokens(self.widen(regions.values), regions.valid)

    def other(self, view: Tokens, text: Tokens) -> Tokens:
        return view


class VectorEntrance(nn.Module):
    """For frozen towers. A text's own vector takes the place of CLS, and its tokens' embeddings follow."""

    def __init__(self, config: CclmConfig) -> None:
        super().__init__()
        self.space = SharedSpace(config.picture_width, config.width)
        self.words = nn.Sequential(
            nn.LayerNorm(config.word_width),
            nn.Linear(config.word_width, config.width),
            Positions(config.width),
        )
        self.compare = nn.Linear(
            config.width, config.width
        )  # starts as their sum, which is a cosine
        self.compare.weight.data.mul_(0.1).add_(torch.randn(config.width, 1) * 5 / config.width)

    def text(self, words: Tokens) -> Tokens:
        sentence = self.space.texts(words.values[:, :1, : self.space.linear.in_features])
        return Tokens(torch.cat([sentence, self.words(words.values[:, 1:])], dim=1), words.valid)

    def picture(self, regions: Tokens) -> Tokens:
        return Tokens(self.space.pictures(regions.values), regions.valid)

    def other(self, view: Tokens, text: Tokens) -> Tokens:
        """Attention tells only which key fits best, not how well. The product with the text's vector tells that."""
        return Tokens(view.values + self.compare(view.values * text.values[:, :1]), view.valid)


class FusionModel(nn.Module):
    def __init__(self, config: CclmConfig) -> None:
        super().__init__()
        self.entrance = StateEntrance(config) if config.form == "states" else VectorEntrance(config)
        self.stack = Encoder(shape_of(config), cross=True)

    def forward(self, words: Tokens, regions: Tokens) -> Tokens:
        """(B, L, ·), (B, R, ·) → (B, L, W)"""
        text = self.entrance.text(words)
        return self.stack(text, self.entrance.other(self.entrance.picture(regions), text))


def twin(stack: Encoder, apart: Collection[str]) -> Encoder:
    """A stack with the same weights, but for its own copy of those layers of each block that are named."""
    shared = [
        layer
        for block in stack.blocks
        for name, layer in block.named_children()
        if name not in apart
    ]
    return copy.deepcopy(stack, {id(layer): layer for layer in shared})
