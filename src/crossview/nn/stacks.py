"""Stacks of blocks: an encoder and a decoder."""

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
    ffn_width: int | None = None  # four times the width
    norm: Norm = "pre"
    dropout: float = 0.1

    def block(self, attends: Attends = "self") -> Block:
        ffn_width = self.ffn_width or 4 * self.width
        return Block(
            self.width, self.heads, ffn_width, norm=self.norm, attends=attends, dropout=self.dropout
        )

    def final_norm(self) -> nn.Module:
        """Pre-norm blocks leave their sum unnormalised."""
        return nn.LayerNorm(self.width) if self.norm == "pre" else nn.Identity()


class Encoder(nn.Module):
    """Every token sees every valid one. With `cross`, each block also attends to a context."""

    def __init__(self, shape: Shape, cross: bool = False) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(
            shape.block("both" if cross else "self") for _ in range(shape.layers)
        )
        self.norm = shape.final_norm()

    def forward(
        self, tokens: Tokens, context: Tokens | None = None, mask: Tensor | None = None
    ) -> Tokens:
        """mask is added to that of the padding."""
        values, mask = tokens.values, tokens.mask if mask is None else tokens.mask + mask
        for block in self.blocks:
            values = block(values, mask, context=context)
        return Tokens(self.norm(values), tokens.valid)


class Decoder(Encoder):
    """Each token sees those up to itself, and the context."""

    def __init__(self, shape: Shape, cross: bool = True) -> None:
        super().__init__(shape, cross)

    def forward(
        self, tokens: Tokens, context: Tokens | None = None, mask: Tensor | None = None
    ) -> Tokens:
        causal = causal_mask(tokens.values.shape[1], tokens.values.device)
        return super().forward(tokens, context, causal if mask is None else causal + mask)
