"""Matching and conditional masked language modelling, for either kind of pair. Shapes: B pairs, L tokens."""

from collections.abc import Collection

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crossview.methods.cclm.fusion_model import twin
from crossview.methods.cclm.networks import Matcher
from crossview.nn import Encoder, Tokens


def sample_negatives(logits: Tensor, related: Tensor) -> tuple[Tensor, Tensor]:
    """For each row of (n, B), a column drawn by its softmax, never a related one; and whether there was one."""
    weights = (logits.detach().float().softmax(dim=1) + 1e-5).masked_fill(related, 0)
    exists = ~related.all(dim=1)
    return torch.multinomial(weights + ~exists[:, None], 1)[:, 0], exists


class MaskedWordHead(nn.Module):
    """table (V, W) is the output layer, which may be the text tower's own embeddings."""

    def __init__(self, table: nn.Parameter) -> None:
        super().__init__()
        self.table, self.bias, width = table, nn.Parameter(torch.zeros(len(table))), table.shape[1]
        self.dense, self.norm = nn.Linear(width, width), nn.LayerNorm(width)

    def forward(self, states: Tensor) -> Tensor:
        return F.linear(self.norm(F.gelu(self.dense(states))), self.table, self.bias)


class CrossViewObjective(nn.Module):
    """Views come as the fusion model's entrance gives them. `apart` names layers that sentence pairs do not share."""

    def __init__(
        self, matcher: Matcher, words: MaskedWordHead, apart: Collection[str] = ()
    ) -> None:
        super().__init__()
        self.matcher, self.words = matcher, words
        self.sentence_stack = twin(matcher.fusion.stack, apart)

    def matching(
        self, x: Tokens, y: Tokens, logits: Tensor, related: Tensor, count: int, is_text: bool
    ) -> Tensor:
        """The loss of the first `count` pairs, each with a wrong y for its x and a wrong x for its y → (count,).

        logits (B, B) are the contrastive ones, and related (B, B) is true on its diagonal at least.
        """
        own = torch.arange(count, device=logits.device)
        wrong_y, has_y = sample_negatives(logits[:count], related[:count])
        wrong_x, has_x = sample_negatives(logits.T[:count], related.T[:count])
        xs, ys = x.rows(torch.cat([own, own, wrong_x])), y.rows(torch.cat([own, wrong_y, own]))
        guesses = self.matcher.head(self._fuse(xs, ys, is_text).values[:, 0])  # (3 count, 2)
        is_true = torch.arange(3 * count, device=logits.device) < count
        counted = torch.stack([torch.ones_like(has_x), has_y, has_x])  # (3, count)
        losses = F.cross_entropy(guesses, is_true.long(), reduction="none").view(3, count)
        return (losses * counted).sum(dim=0) / counted.sum(dim=0)

    def word_logits(
        self, masked: Tokens, y: Tokens | None, picked: Tensor, is_text: bool
    ) -> Tensor:
        """At the picked places (B, L) of a text that was encoded with its masks → (picks, V). TLM has no y."""
        return self.words(self._fuse(masked, y, is_text).values[picked])

    def _fuse(self, x: Tokens, y: Tokens | None, is_text: bool) -> Tokens:
        stack: Encoder = self.sentence_stack if is_text else self.matcher.fusion.stack
        return stack(x, None if y is None else self.matcher.fusion.entrance.other(y, x))
