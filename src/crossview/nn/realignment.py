"""A correction to a pretrained model's cosine, which fits it to one collection.

It keeps the model's full width, and is exactly zero until it is trained:

    correction = (adapted(t) - t) · v + a × popularity(v)
    adapted(t) = unit(t + A (t - centre) + b)

The matrix A learns which differences between captions tell this collection's pictures apart. A
picture's *popularity* is its mean cosine with the captions that fit it best, among a bank of
training captions. Popular pictures, known as hubs, come first for many captions that do not
describe them, so the weight a turns out negative (Chowdhury and others, arXiv 2410.24114).

Shapes: B texts, K candidates for each, n pictures, C captions in the bank, D width.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crossview.configs import NetworkConfig
from crossview.nn.tokens import Tokens

# A network that reads cosines multiplies them by the first, so that they differ by about one. What
# it gives is multiplied by the second.
COSINE_SCALE = 20
SCORE_IN_COSINES = 0.01

_NEAREST_SHARE = 0.01  # of the bank's captions, by which a picture's popularity is measured
_FADING_WORDS = 3  # a query that is so much shorter than the captions gets no correction
NO_MATCH = -1.0  # the least that a cosine can be


class Realignment(nn.Module):
    """The part of a reranker that reads just one vector of the text, and one of the picture."""

    centre: Tensor  # (D,), of the captions
    bank: Tensor  # (C, D)

    def __init__(self, width: int, bank_size: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("bank", torch.zeros(bank_size, width))
        self.adapter = nn.Linear(width, width)  # A and b
        nn.init.zeros_(self.adapter.weight)
        nn.init.zeros_(self.adapter.bias)
        self.popularity_weight = nn.Parameter(torch.zeros(1))  # a

    def forward(self, texts: Tensor, pictures: Tensor, popularity: Tensor) -> Tensor:
        """Return the corrections (B, K) for unit vectors of texts (B, D) and pictures (B, K, D).

        `popularity` (B, K) is that of the pictures. It never changes, so training computes it once.
        """
        adapted = F.normalize(texts + self.adapter(texts - self.centre), dim=-1)
        change = adapted - F.normalize(texts, dim=-1)  # (B, D)
        by_adapter = (pictures @ change[:, :, None])[:, :, 0]
        return by_adapter + self.popularity_weight * popularity

    def popularity(self, pictures: Tensor, is_own: Tensor | None = None) -> Tensor:
        """Return the popularity (n,) of pictures (n, D).

        `is_own` (n, C) marks a training picture's own captions, which are left out. They would make
        it seem more popular than a new picture can.
        """
        cosines = pictures @ self.bank.T  # (n, C)
        if is_own is not None:
            cosines = cosines.masked_fill(is_own, NO_MATCH)
        nearest_count = max(1, round(_NEAREST_SHARE * len(self.bank)))
        return cosines.topk(nearest_count, dim=1).values.mean(dim=1)

    @torch.no_grad()
    def fill_bank_(self, captions: Tensor) -> None:
        """Take the vectors (C, D) of some training captions as the bank."""
        self.bank.copy_(captions)
        self.centre.copy_(captions.mean(dim=0))


class CorrectingReranker(nn.Module):
    """A reranker whose correction is a `Realignment`, plus what a paper's network adds.

    Its inputs are the text's rows, of which the first is the whole text's vector, then the frames
    or regions, and then any others. A subclass starts `fused` at zero.

    What was learned from sentences does harm to a query of a word or two. So the correction fades
    out for a query that is shorter than the training captions were.
    """

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.realignment = Realignment(config.picture_width, config.bank_size)
        self.caption_words = config.caption_words

    def forward(self, words: Tokens, pictures: Tokens, *others: Tokens) -> Tensor:
        """Return the correction (B,) to the cosine of each row's text and candidate."""
        texts = words.values[:, 0]  # (B, D)
        summaries = self.summary(pictures)  # (B, D)
        popularity = self.realignment.popularity(summaries)  # (B,)
        realigned = self.realignment(texts, summaries[:, None], popularity[:, None])[:, 0]
        correction = realigned + self.fused(words, pictures, *others)

        word_counts = words.valid[:, 1:].to(correction.dtype).sum(dim=1)  # (B,)
        missing_words = self.caption_words - word_counts
        return correction * (1 - missing_words / _FADING_WORDS).clamp(0, 1)

    def summary(self, pictures: Tokens) -> Tensor:
        """Return one unit vector (B, D) for each candidate."""
        raise NotImplementedError

    def fused(self, words: Tokens, pictures: Tokens, /) -> Tensor:
        """Return the part of the correction (B,) that the paper's modules give."""
        raise NotImplementedError


def phrase_cosines(by_word: Tensor) -> Tensor:
    """Add to each word's cosines (B, words, ·) those of its two neighbours, which makes a phrase.

    The first row is the whole text's, and is no word's neighbour. Padding has to be zeros.
    """
    padded = F.pad(by_word[:, 1:], (0, 0, 2, 1))
    return padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]
