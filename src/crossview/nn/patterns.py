"""The six ways in which streams of tokens can meet (arXiv 2206.06488), and two ways to combine them.

Each is a module from a list of streams to a list of streams.
"""

from collections.abc import Sequence
from typing import cast

import torch
from torch import nn

from crossview.nn.stacks import Encoder, Shape
from crossview.nn.tokens import Tokens, concatenate


class Pattern(nn.Module):
    def __init__(self, streams: int) -> None:
        super().__init__()
        self.streams = streams

    def forward(self, streams: Sequence[Tokens]) -> list[Tokens]:
        if len(streams) != self.streams:
            raise ValueError(
                f"{type(self).__name__} was built for {self.streams} streams, and got {len(streams)}."
            )
        return self.meet(streams)

    def meet(self, streams: Sequence[Tokens]) -> list[Tokens]:
        raise NotImplementedError


class EarlySummation(Pattern):
    """Tf(αA + βC). The streams have to be equally long; where one is padding, it adds nothing."""

    def __init__(
        self, shape: Shape, streams: int = 2, weights: Sequence[float] | None = None
    ) -> None:
        super().__init__(streams)
        self.weights, self.joint = weights or [1 / streams] * streams, Encoder(shape)

    def meet(self, streams: Sequence[Tokens]) -> list[Tokens]:
        if len(set(lengths := [int(stream.values.shape[1]) for stream in streams])) > 1:
            raise ValueError(f"Summed streams have to be equally long, not {lengths}.")
        counted = [
            (weight, stream) for weight, stream in zip(self.weights, streams, strict=True) if weight
        ]
        terms = [
            weight * values.masked_fill(~valid[..., None], 0) for weight, (values, valid) in counted
        ]
        valid = torch.stack([stream.valid for _, stream in counted]).any(dim=0)
        return [self.joint(Tokens(torch.stack(terms).sum(dim=0), valid))]


class EarlyConcatenation(Pattern):
    """Tf(cat(A, C))"""

    def __init__(self, shape: Shape, streams: int = 2) -> None:
        super().__init__(streams)
        self.joint = Encoder(shape)

    def meet(self, streams: Sequence[Tokens]) -> list[Tokens]:
        return [self.joint(concatenate(streams))]


class MultiToOne(Pattern):
    """Tf(cat(Tf(A), Tf(C))): late fusion."""

    def __init__(self, shape: Shape, streams: int = 2) -> None:
        super().__init__(streams)
        self.own, self.joint = nn.ModuleList(Encoder(shape) for _ in range(streams)), Encoder(shape)

    def meet(self, streams: Sequence[Tokens]) -> list[Tokens]:
        return [
            self.joint(concatenate([encoder(stream) for encoder, stream in zip(self.own, streams)]))
        ]


class OneToMulti(Pattern):
    """Tf(cat(A, C)) is split again, and each part goes through a stack of its own."""

    def __init__(self, shape: Shape, streams: int = 2) -> None:
        super().__init__(streams)
        self.joint, self.own = Encoder(shape), nn.ModuleList(Encoder(shape) for _ in range(streams))

    def meet(self, streams: Sequence[Tokens]) -> list[Tokens]:
        parts = self.joint(concatenate(streams)).values.split(
            [stream.values.shape[1] for stream in streams], dim=1
        )
        return [
            encoder(Tokens(part, stream.valid))
            for encoder, part, stream in zip(self.own, parts, streams)
        ]


class CrossAttention(Pattern):
    """Each stream queries all the others, as they were before this layer. Outputs go by their queries."""

    def __init__(self, shape: Shape, streams: int = 2) -> None:
        super().__init__(streams)
        self.blocks = nn.ModuleList(
            nn.ModuleList(shape.block("context") for _ in range(streams))
            for _ in range(shape.layers)
        )
        self.norms = nn.ModuleList(shape.final_norm() for _ in range(streams))

    def meet(self, streams: Sequence[Tokens]) -> list[Tokens]:
        for layer in cast(Sequence[nn.ModuleList], self.blocks):
            streams = [
                Tokens(
                    block(values, context=concatenate([*streams[:own], *streams[own + 1 :]])), valid
                )
                for own, (block, (values, valid)) in enumerate(zip(layer, streams))
            ]
        return [Tokens(norm(values), valid) for norm, (values, valid) in zip(self.norms, streams)]


class CrossToConcatenation(Pattern):
    """Cross-attention, then one stack over all tokens, which restores the context within each stream."""

    def __init__(self, shape: Shape, streams: int = 2) -> None:
        super().__init__(streams)
        self.steps = Chain(CrossAttention(shape, streams), EarlyConcatenation(shape, streams))

    def meet(self, streams: Sequence[Tokens]) -> list[Tokens]:
        return self.steps(streams)


class Chain(Pattern):
    """Each pattern takes what the one before it put out."""

    def __init__(self, *patterns: Pattern) -> None:
        super().__init__(patterns[0].streams)
        self.patterns = nn.Sequential(*patterns)

    def meet(self, streams: Sequence[Tokens]) -> list[Tokens]:
        return self.patterns(streams)


class Nested(Pattern):
    """The first streams meet in `inner`. What comes out meets the `further` ones in `outer`."""

    def __init__(self, inner: Pattern, outer: Pattern, further: int = 1) -> None:
        super().__init__(inner.streams + further)
        self.inner, self.outer = inner, outer

    def meet(self, streams: Sequence[Tokens]) -> list[Tokens]:
        return self.outer(
            [*self.inner(streams[: self.inner.streams]), *streams[self.inner.streams :]]
        )


PATTERNS = {
    "summation": EarlySummation,
    "concatenation": EarlyConcatenation,
    "multi-to-one": MultiToOne,
    "one-to-multi": OneToMulti,
    "cross-attention": CrossAttention,
    "cross-to-concatenation": CrossToConcatenation,
}
