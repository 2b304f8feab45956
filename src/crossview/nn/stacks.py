"""Stacks of Transformer blocks: an encoder and a decoder. Shapes: B batch, N tokens, W width."""

from dataclasses import dataclass

from torch import Tensor, nn

from crossview.nn.blocks import Attends, Block, Norm
from crossview.nn.masks import causal_mask
from crossview.nn.tokens import Tokens


@dataclass(frozen=True)
class Shape:
    """The size of a stack. The defaults are the usual base size."""

    width: int = 768
    layers: int = 12
    heads: int = 12
    ffn_width: int | None = None  # of the feed-forward layers; by default, four times the width
    norm: Norm = "pre"
    dropout: float = 0.1

    def block(self, attends: Attends = "self") -> Block:
        """Return a new block of this size, which attends to itself, to a context or to both."""
        ffn_width = self.ffn_width or 4 * self.width
        return Block(
            self.width, self.heads, ffn_width, norm=self.norm, attends=attends, dropout=self.dropout
        )

    def final_norm(self) -> nn.Module:
        """Return what follows the last block. Only pre-norm blocks leave their sum unnormalised."""
        if self.norm == "pre":
            return nn.LayerNorm(self.width)
        return nn.Identity()


class Encoder(nn.Module):
    """A stack in which every token sees every valid one, and with `cross` also a context."""

    def __init__(self, shape: Shape, cross: bool = False) -> None:
        super().__init__()
        attends: Attends = "both" if cross else "self"
        self.blocks = nn.ModuleList(shape.block(attends) for _ in range(shape.layers))
        self.norm = shape.final_norm()

    def forward(
        self, tokens: Tokens, context: Tokens | None = None, mask: Tensor | None = None
    ) -> Tokens:
        """Encode tokens (B, N, W) → (B, N, W). `mask` is added to the mask of their padding."""
        attention_mask = tokens.mask
        if mask is not None:
            attention_mask = attention_mask + mask
        values = tokens.values
        for block in self.blocks:
            values = block(values, attention_mask, context=context)
        return Tokens(self.norm(values), tokens.valid)


class Decoder(Encoder):
    """A stack in which each token sees those up to itself, and the context."""

    def __init__(self, shape: Shape, cross: bool = True) -> None:
        super().__init__(shape, cross)

    def forward(
        self, tokens: Tokens, context: Tokens | None = None, mask: Tensor | None = None
    ) -> Tokens:
        """Decode tokens (B, N, W) → (B, N, W). `mask` is added to the one that hides the future."""
        length = tokens.values.shape[1]
        attention_mask = causal_mask(length, tokens.values.device)  # (N, N)
        if mask is not None:
            attention_mask = attention_mask + mask
        return super().forward(tokens, context, attention_mask)
