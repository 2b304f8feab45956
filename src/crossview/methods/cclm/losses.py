"""The two losses of the fusion model, which are the same for both kinds of pair.

- L_match: tell a true pair from one with a hard negative on either side.
- L_mlm: conditional masked language modelling, which fills in the masked tokens of x, given y.

The third loss, L_con, needs no fusion model. It is `crossview.nn.losses.info_nce`.

Shapes: B pairs, n of which are fused, L tokens of a text, W width, V tokens in the vocabulary.
"""

from collections.abc import Collection

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crossview.methods.cclm.fusion_model import partly_shared_copy
from crossview.methods.cclm.networks import Matcher
from crossview.nn import Tokens

_LEAST_WEIGHT = 1e-5  # leaves every unrelated row some chance of being drawn


def sample_negatives(logits: Tensor, related: Tensor) -> tuple[Tensor, Tensor]:
    """Draw one hard negative for each row of the contrastive logits S, which are (n, B).

        weights[i, j] = softmax_j(S[i, j]) + 1e-5, or 0 where related[i, j]

    Return the drawn columns (n,), and whether each row had any column to draw from (n,). For a row
    that had none, the column is arbitrary and has to be ignored.
    """
    weights = logits.detach().float().softmax(dim=1) + _LEAST_WEIGHT
    weights = weights.masked_fill(related, 0)
    has_negative = ~related.all(dim=1)
    # `multinomial` refuses a row of zeros, so such a row gets equal weights.
    weights = weights + ~has_negative[:, None]
    columns = torch.multinomial(weights, num_samples=1)[:, 0]
    return columns, has_negative


class MaskedWordHead(nn.Module):
    """The MLM head: a dense layer, GELU, a layer norm, and a linear map to the vocabulary.

    `table` (V, W) is the weight of that last map. It may be the text tower's own embeddings.
    """

    def __init__(self, table: nn.Parameter) -> None:
        super().__init__()
        vocabulary_size, width = table.shape
        self.table = table
        self.bias = nn.Parameter(torch.zeros(vocabulary_size))
        self.dense = nn.Linear(width, width)
        self.norm = nn.LayerNorm(width)

    def forward(self, states: Tensor) -> Tensor:
        """Return the logits of every token for each fused state: (..., W) → (..., V)."""
        transformed = self.norm(F.gelu(self.dense(states)))
        return F.linear(transformed, self.table, self.bias)


class CrossViewObjective(nn.Module):
    """The fusion model with its matching head and its MLM head, as they are trained together.

    The methods take x and y after they have passed the fusion model's entrance. `is_parallel` tells
    whether y is a translation, and not a picture.

    In the paper, both kinds of pair share the whole fusion model. For its ablations,
    `unshared_layers` names the layers of each block of which parallel text gets its own copy.
    """

    def __init__(
        self, matcher: Matcher, word_head: MaskedWordHead, unshared_layers: Collection[str] = ()
    ) -> None:
        super().__init__()
        self.matcher = matcher
        self.words = word_head
        self.sentence_stack = partly_shared_copy(matcher.fusion.stack, unshared_layers)

    def matching_loss(
        self,
        x: Tokens,
        y: Tokens,
        logits: Tensor,
        related: Tensor,
        fused_count: int,
        is_parallel: bool,
    ) -> Tensor:
        """Return L_match (n,) for each of the first n = `fused_count` pairs.

            L_match = CE(head(Fuse(x, y)[CLS]), label)

        Each pair is fused three times: as it is, with label 1; and with a negative in the place of
        y and then of x, with label 0. Negatives are drawn from all B pairs, by the contrastive
        `logits` (B, B). They are never `related` (B, B), which is true at least on its diagonal.
        """
        positives = torch.arange(fused_count, device=logits.device)  # (n,)
        negative_y, has_negative_y = sample_negatives(logits[:fused_count], related[:fused_count])
        negative_x, has_negative_x = sample_negatives(
            logits.T[:fused_count], related.T[:fused_count]
        )
        all_x = x.rows(torch.cat([positives, positives, negative_x]))  # (3n, L, W)
        all_y = y.rows(torch.cat([positives, negative_y, positives]))
        is_match = torch.arange(3 * fused_count, device=logits.device) < fused_count  # (3n,)

        fused_cls = self._fuse(all_x, all_y, is_parallel).values[:, 0]  # (3n, W)
        match_logits = self.matcher.head(fused_cls)  # (3n, 2)
        losses = F.cross_entropy(match_logits, is_match.long(), reduction="none")
        losses = losses.view(3, fused_count)

        # A pair that has no negative on one side is averaged over its other rows.
        has_positive = torch.ones_like(has_negative_x)
        is_counted = torch.stack([has_positive, has_negative_y, has_negative_x])  # (3, n)
        return (losses * is_counted).sum(dim=0) / is_counted.sum(dim=0)

    def masked_word_logits(
        self, masked_x: Tokens, y: Tokens | None, picked: Tensor, is_parallel: bool
    ) -> Tensor:
        """Return mlm(Fuse(masked x, y)) at the `picked` positions (n, L), as (picks, V).

        `masked_x` has to have been encoded with its masks in place. In the ablation TLM it holds
        both sentences, and there is no y.
        """
        fused = self._fuse(masked_x, y, is_parallel).values  # (n, L, W)
        return self.words(fused[picked])

    def _fuse(self, x: Tokens, y: Tokens | None, is_parallel: bool) -> Tokens:
        """Return Fuse(x, y), which is (n, L, W). With no y, cross-attention is skipped."""
        fusion = self.matcher.fusion
        stack = self.sentence_stack if is_parallel else fusion.stack
        if y is None:
            return stack(x)
        return stack(x, fusion.entrance.context(x, y))
