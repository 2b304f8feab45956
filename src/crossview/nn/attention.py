"""Multi-head attention, on torch's fused kernel."""

import contextlib
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn


class Attention(nn.Module):
    def __init__(self, width: int, heads: int, dropout: float = 0.0) -> None:
        super().__init__()
        if width % heads:
            raise ValueError(f"A width of {width} cannot be split among {heads} heads.")
        self.heads, self.dropout = heads, dropout
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width)
        self.value = nn.Linear(width, width)
        self.output = nn.Linear(width, width)

    def forward(
        self, tokens: Tensor, context: Tensor | None = None, mask: Tensor | None = None
    ) -> Tensor:
        """tokens (B, Nq, W) attend to context (B, Nk, W), or to themselves → (B, Nq, W).

        mask is added to the logits and broadcasts to (B, heads, Nq, Nk). A query with every key hidden mixes zeros.
        """
        context = tokens if context is None else context
        query, key, value = map(
            self._split, (self.query(tokens), self.key(context), self.value(context))
        )
        mask = None if mask is None else mask.to(query.dtype)
        dropout = self.dropout if self.training else 0.0
        mixed = F.scaled_dot_product_attention(
            query, key, value, mask, dropout
        )  # (B, heads, Nq, W / heads)
        return self.output(mixed.transpose(1, 2).flatten(2))

    def weights(
        self, tokens: Tensor, context: Tensor | None = None, mask: Tensor | None = None
    ) -> Tensor:
        """What the fused kernel never stores: (B, heads, Nq, Nk)."""
        query, key = (
            self._split(self.query(tokens)),
            self._split(self.key(tokens if context is None else context)),
        )
        logits = query @ key.mT / query.shape[-1] ** 0.5
        return (logits if mask is None else logits + mask).softmax(dim=-1).nan_to_num()

    def _split(self, tokens: Tensor) -> Tensor:
        """(B, N, W) → (B, heads, N, W / heads)"""
        batch, length, _ = tokens.shape
        return tokens.reshape(
            batch, length, self.heads, self.query.out_features // self.heads
        ).transpose(1, 2)


@contextlib.contextmanager
def attention_maps(module: nn.Module) -> Iterator[dict[str, Tensor]]:
    """While it is open, every attention layer in the module leaves its latest weights here under its name."""
    maps: dict[str, Tensor] = {}

    def record(
        name: str, layer: Attention, arguments: tuple[Any, ...], options: dict[str, Any]
    ) -> None:
        maps[name] = layer.weights(*arguments, **options).detach()

    with contextlib.ExitStack() as hooks:
        for name, layer in module.named_modules():
            if isinstance(layer, Attention):
                hooks.enter_context(
                    layer.register_forward_pre_hook(partial(record, name), with_kwargs=True)
                )
        yield maps
