"""CCLM's fusion model as the `default` preset's reranker: a correction to a pretrained cosine.

The paper learns from millions of pairs where words and regions meet. A pretrained model knows that
already, so here a token holds the model's own cosines, at its full width. A word's token says how
well the word and its phrase fit the photo and its best region, and a region's token how well it
fits the text. The paper's blocks and matching head read those:

    words ───┬─▶ x ─┐
             │      ├─▶ Fuse(x, y) ─▶ matching head ─┐
    regions ─┼─▶ y ─┘                                ├─▶ correction
             └─▶ realignment of the whole text and the whole photo ─┘

The fusion model never sees what a word or a region is, only how well they fit. So it cannot learn
the training photos by heart, and what it learns holds in every language.

Shapes: B pairs, L rows of a text, R rows of a picture, D the model's width, W the fusion model's.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crossview.methods.cclm.config import CclmConfig
from crossview.methods.cclm.fusion_model import stack_shape
from crossview.methods.cclm.networks import mlp_head
from crossview.nn import Encoder, Tokens
from crossview.nn.realignment import (
    COSINE_SCALE,
    NO_MATCH,
    SCORE_IN_COSINES,
    CorrectingReranker,
    phrase_cosines,
)

_WORD_FEATURES = 7
_REGION_FEATURES = 3


class AlignedMatcher(CorrectingReranker):
    """Reads "words" and "regions" as vectors. The first row of each stands for the whole."""

    def __init__(self, config: CclmConfig) -> None:
        super().__init__(config)
        self.word_entrance = nn.Linear(_WORD_FEATURES, config.width)
        self.text_entrance = nn.Linear(2 * _WORD_FEATURES, config.width)
        self.region_entrance = nn.Linear(_REGION_FEATURES, config.width)
        self.stack = Encoder(stack_shape(config), cross=True)
        self.head = mlp_head(config.width, class_count=1)
        nn.init.zeros_(self.head[-1].weight)  # type: ignore[arg-type]

    def summary(self, regions: Tokens) -> Tensor:
        """Return the unit vector (B, D) of each whole photo."""
        return regions.values[:, 0]

    def fused(self, words: Tokens, regions: Tokens) -> Tensor:
        """Return the part of the correction (B,) that the paper's modules give."""
        cosines = words.values @ regions.values.transpose(1, 2)  # (B, L, R)
        x = self._text_tokens(cosines, words, regions)
        y = self._picture_tokens(cosines, words, regions)
        fused_cls = self.stack(x, y).values[:, 0]  # (B, W)
        return SCORE_IN_COSINES * self.head(fused_cls)[:, 0]

    def _text_tokens(self, cosines: Tensor, words: Tokens, regions: Tokens) -> Tokens:
        """Return x (B, L, W). CLS has the whole text's features, beside the sum of its words'."""
        by_word = _fit_to_picture(cosines, regions)  # (B, L, 3)
        by_phrase = _fit_to_picture(phrase_cosines(cosines), regions)
        weights = words.values.norm(dim=2, keepdim=True)  # a word that tells more is longer
        features = torch.cat([by_word, by_phrase, weights], dim=2)  # (B, L, features)

        word_features = features[:, 1:] * words.valid[:, 1:, None]
        summed = word_features.sum(dim=1) / weights[:, 1:].sum(dim=1).clamp(min=1)
        cls_token = self.text_entrance(torch.cat([features[:, 0], summed], dim=1))  # (B, W)
        tokens = torch.cat([cls_token[:, None], self.word_entrance(word_features)], dim=1)
        return Tokens(tokens, words.valid)

    def _picture_tokens(self, cosines: Tensor, words: Tokens, regions: Tokens) -> Tokens:
        """Return y (B, R, W), which tells how much better than the whole each region fits."""
        advantages = cosines - cosines[:, :, :1]  # (B, L, R)
        by_text = advantages[:, 0]  # (B, R)
        by_best_word = F.relu(advantages).amax(dim=1)
        likeness_to_whole = (regions.values @ self.summary(regions)[:, :, None])[:, :, 0]
        features = torch.stack(
            [COSINE_SCALE * by_text, COSINE_SCALE * by_best_word, likeness_to_whole], dim=2
        )
        return Tokens(self.region_entrance(features), regions.valid)


def _fit_to_picture(cosines: Tensor, regions: Tokens) -> Tensor:
    """Reduce cosines (B, L, R) to how well each row fits the picture: (B, L, 3).

    That is its cosine with the whole, and how far the best region and the mean one lie above that.
    """
    with_whole = cosines[:, :, 0]
    is_region = regions.valid[:, None, 1:]  # (B, 1, R - 1)
    with_best = cosines[:, :, 1:].masked_fill(~is_region, NO_MATCH).amax(dim=2)
    with_mean = cosines[:, :, 1:].sum(dim=2) / is_region.sum(dim=2)  # padding is zeros
    features = torch.stack([with_whole, with_best - with_whole, with_mean - with_whole], dim=2)
    return COSINE_SCALE * features
