"""The six ways in which streams of tokens can meet (arXiv 2206.06488), and two ways to join them.

A stream is the tokens of one modality, and a pattern is a module from a list of streams to a list
of streams. In the formulas, A and C are two streams, Tf is a stack of Transformer blocks, and cat
concatenates along the tokens. Shapes: B batch, N tokens, W width.

The names of the modules are the keys of stored weights, and the order in which they are created
decides their seeded initial values.
"""

from collections.abc import Sequence
from typing import cast

import torch
from torch import nn

from crossview.nn.stacks import Encoder, Shape
from crossview.nn.tokens import Tokens, concatenate


class Pattern(nn.Module):
    """A way for a fixed number of streams to meet. A subclass implements `meet`."""

    def __init__(self, streams: int) -> None:
        super().__init__()
        self.streams = streams

    def forward(self, streams: Sequence[Tokens]) -> list[Tokens]:
        """Check the number of streams, and let them meet."""
        if len(streams) != self.streams:
            name = type(self).__name__
            raise ValueError(
                f"{name} was built for {self.streams} streams, and got {len(streams)}."
            )
        return self.meet(streams)

    def meet(self, streams: Sequence[Tokens]) -> list[Tokens]:
        """Return the streams that come out when these meet."""
        raise NotImplementedError


def _encoder_for_each(shape: Shape, streams: int) -> nn.ModuleList:
    return nn.ModuleList(Encoder(shape) for _ in range(streams))


class EarlySummation(Pattern):
    """Tf(αA + βC): a weighted sum of the streams goes through one stack.

    The streams have to be equally long. Where one is padding, it adds nothing.
    """

    def __init__(
        self, shape: Shape, streams: int = 2, weights: Sequence[float] | None = None
    ) -> None:
        super().__init__(streams)
        self.weights = weights or [1 / streams] * streams
        self.joint = Encoder(shape)

    def meet(self, streams: Sequence[Tokens]) -> list[Tokens]:
        """Return one stream, as long as each of these."""
        lengths = [int(stream.values.shape[1]) for stream in streams]
        if len(set(lengths)) > 1:
            raise ValueError(f"Summed streams have to be equally long, not {lengths}.")
        terms = []
        valid_in_terms = []
        for weight, (values, valid) in zip(self.weights, streams, strict=True):
            if weight:  # a stream without weight must not make a position valid either
                terms.append(weight * values.masked_fill(~valid[..., None], 0))
                valid_in_terms.append(valid)
        valid_in_any = torch.stack(valid_in_terms).any(dim=0)  # (B, N)
        total = torch.stack(terms).sum(dim=0)  # (B, N, W)
        return [self.joint(Tokens(total, valid_in_any))]


class EarlyConcatenation(Pattern):
    """Tf(cat(A, C)): all the tokens go through one stack together."""

    def __init__(self, shape: Shape, streams: int = 2) -> None:
        super().__init__(streams)
        self.joint = Encoder(shape)

    def meet(self, streams: Sequence[Tokens]) -> list[Tokens]:
        """Return one stream, as long as these together."""
        return [self.joint(concatenate(streams))]


class MultiToOne(Pattern):
    """Tf(cat(Tf(A), Tf(C))), or late fusion: a stack for each stream, and then one for all."""

    def __init__(self, shape: Shape, streams: int = 2) -> None:
        super().__init__(streams)
        self.own = _encoder_for_each(shape, streams)
        self.joint = Encoder(shape)

    def meet(self, streams: Sequence[Tokens]) -> list[Tokens]:
        """Return one stream, as long as these together."""
        encoded = [encoder(stream) for encoder, stream in zip(self.own, streams)]
        return [self.joint(concatenate(encoded))]


class OneToMulti(Pattern):
    """Tf(cat(A, C)) is split again, and each part goes through a stack of its own."""

    def __init__(self, shape: Shape, streams: int = 2) -> None:
        super().__init__(streams)
        self.joint = Encoder(shape)
        self.own = _encoder_for_each(shape, streams)

    def meet(self, streams: Sequence[Tokens]) -> list[Tokens]:
        """Return a stream of the same length for each of these."""
        fused = self.joint(concatenate(streams))
        lengths = [stream.values.shape[1] for stream in streams]
        parts = fused.values.split(lengths, dim=1)
        outputs = []
        for encoder, part, stream in zip(self.own, parts, streams):
            outputs.append(encoder(Tokens(part, stream.valid)))
        return outputs


class CrossAttention(Pattern):
    """In each layer, every stream attends to all the others, as they were before that layer."""

    def __init__(self, shape: Shape, streams: int = 2) -> None:
        super().__init__(streams)
        self.blocks = nn.ModuleList()  # indexed by layer, and then by stream
        for _ in range(shape.layers):
            layer = nn.ModuleList(shape.block("context") for _ in range(streams))
            self.blocks.append(layer)
        self.norms = nn.ModuleList(shape.final_norm() for _ in range(streams))

    def meet(self, streams: Sequence[Tokens]) -> list[Tokens]:
        """Return a stream of the same length for each of these: the one that its queries gave."""
        for layer in self.blocks:
            streams = _attend_to_the_others(cast(nn.ModuleList, layer), streams)
        outputs = []
        for norm, stream in zip(self.norms, streams):
            outputs.append(Tokens(norm(stream.values), stream.valid))
        return outputs


def _attend_to_the_others(blocks: nn.ModuleList, streams: Sequence[Tokens]) -> list[Tokens]:
    """Put each stream through its block, with all the other streams as the context."""
    outputs = []
    for number, (block, stream) in enumerate(zip(blocks, streams)):
        others = concatenate([*streams[:number], *streams[number + 1 :]])
        values = block(stream.values, context=others)
        outputs.append(Tokens(values, stream.valid))
    return outputs


class CrossToConcatenation(Pattern):
    """Cross-attention, then one stack over all tokens, which restores each stream's own context."""

    def __init__(self, shape: Shape, streams: int = 2) -> None:
        super().__init__(streams)
        self.steps = Chain(CrossAttention(shape, streams), EarlyConcatenation(shape, streams))

    def meet(self, streams: Sequence[Tokens]) -> list[Tokens]:
        """Return one stream, as long as these together."""
        return self.steps(streams)


class Chain(Pattern):
    """Several patterns in a row. Each takes what the one before it put out."""

    def __init__(self, *patterns: Pattern) -> None:
        super().__init__(patterns[0].streams)
        self.patterns = nn.Sequential(*patterns)

    def meet(self, streams: Sequence[Tokens]) -> list[Tokens]:
        """Return what the last pattern puts out."""
        return self.patterns(streams)


class Nested(Pattern):
    """The first streams meet in `inner`. What comes out meets the `further` ones in `outer`."""

    def __init__(self, inner: Pattern, outer: Pattern, further: int = 1) -> None:
        super().__init__(inner.streams + further)
        self.inner = inner
        self.outer = outer

    def meet(self, streams: Sequence[Tokens]) -> list[Tokens]:
        """Return what the outer pattern puts out."""
        first_streams = streams[: self.inner.streams]
        further_streams = streams[self.inner.streams :]
        inner_outputs = self.inner(first_streams)
        return self.outer([*inner_outputs, *further_streams])


PATTERNS = {
    "summation": EarlySummation,
    "concatenation": EarlyConcatenation,
    "multi-to-one": MultiToOne,
    "one-to-multi": OneToMulti,
    "cross-attention": CrossAttention,
    "cross-to-concatenation": CrossToConcatenation,
}
