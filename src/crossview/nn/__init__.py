"""The building blocks of multimodal Transformers, from which the towers and the methods are made.

In the order in which data passes through them:

- A tokenizer turns one modality into `Tokens`, which are values (B, N, W) with their padding.
- `Embeddings`, `Positions` and `SpecialToken` add to the content of those tokens.
- `Attention` and `FeedForward` make a `Block`, and blocks make an `Encoder` or a `Decoder`.
- A `Pattern` is one of the six ways in which the tokens of several modalities can meet.

`ImageTower` and `TextTower` are whole encoders, which turn a picture or a text into one vector.

Shapes: B batch, N tokens, W width.
"""

from crossview.nn.attention import Attention, attention_maps
from crossview.nn.blocks import Block, FeedForward
from crossview.nn.embeddings import Embeddings, SpecialToken
from crossview.nn.masks import causal_mask, padding_mask, soft_mask
from crossview.nn.patterns import (
    PATTERNS,
    Chain,
    CrossAttention,
    CrossToConcatenation,
    EarlyConcatenation,
    EarlySummation,
    MultiToOne,
    Nested,
    OneToMulti,
    Pattern,
)
from crossview.nn.positions import Positions, resize_positions, sinusoids
from crossview.nn.stacks import Decoder, Encoder, Shape
from crossview.nn.tokenizers import (
    FeatureTokenizer,
    GraphTokenizer,
    PatchTokenizer,
    PointTokenizer,
    RegionTokenizer,
    SoundTokenizer,
    TextTokenizer,
    TubeTokenizer,
    WindowTokenizer,
)
from crossview.nn.tokens import Tokens, concatenate
from crossview.nn.towers import ImageTower, TextTower

__all__ = [
    "PATTERNS",
    "Attention",
    "Block",
    "Chain",
    "CrossAttention",
    "CrossToConcatenation",
    "Decoder",
    "EarlyConcatenation",
    "EarlySummation",
    "Embeddings",
    "Encoder",
    "FeatureTokenizer",
    "FeedForward",
    "GraphTokenizer",
    "ImageTower",
    "MultiToOne",
    "Nested",
    "OneToMulti",
    "PatchTokenizer",
    "Pattern",
    "PointTokenizer",
    "Positions",
    "RegionTokenizer",
    "Shape",
    "SoundTokenizer",
    "SpecialToken",
    "TextTokenizer",
    "TextTower",
    "Tokens",
    "TubeTokenizer",
    "WindowTokenizer",
    "attention_maps",
    "causal_mask",
    "concatenate",
    "padding_mask",
    "resize_positions",
    "sinusoids",
    "soft_mask",
]
