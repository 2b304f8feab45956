"""Frames, sound and words → tokens → one interaction pattern → a score, or a logit for each label."""

import torch
from torch import Tensor, nn

from crossview.media.spectra import BANDS
from crossview.methods.fusion.config import FusionConfig
from crossview.nn import PATTERNS, Embeddings, FeatureTokenizer, Shape, SoundTokenizer, Tokens
from crossview.nn.shared_space import SharedSpace

SUMMED_LENGTH = 8


class FusionNetwork(nn.Module):
    def __init__(self, config: FusionConfig) -> None:
        super().__init__()
        self.config, width, streams = config, config.width, len(config.reads)
        if {"frames", "words"} & set(config.reads):
            self.space = SharedSpace(config.picture_width, width)
        if "words" in config.reads:
            self.words = FeatureTokenizer(config.word_width, width)
        if "sound" in config.reads:
            self.sound = SoundTokenizer(width, BANDS, frames=4)
        self.embeddings = Embeddings(width, streams)
        shape = Shape(width, config.layers, config.heads, dropout=config.dropout)
        self.pattern = PATTERNS[config.pattern](shape, streams)
        self.head = nn.Linear(width, len(config.labels) or 1)

    def forward(self, *inputs: Tokens) -> Tensor:
        """A stream for each of the configuration's `reads` → (B, labels), or (B,) with none."""
        streams = [
            self._tokenize(name, stream)
            for name, stream in zip(self.config.reads, inputs, strict=True)
        ]
        if self.config.pattern == "summation":
            streams = [_resampled(stream, SUMMED_LENGTH) for stream in streams]
        outputs = self.pattern(self.embeddings(streams))
        scores = self.head(torch.stack([stream.mean() for stream in outputs]).mean(dim=0))
        return scores if self.config.labels else scores[:, 0]

    def _tokenize(self, name: str, stream: Tokens) -> Tokens:
        values, valid = stream
        if name == "frames":
            return Tokens(self.space.pictures(values), valid)
        if name == "sound":
            return self.sound(values / 4, valid)  # loud bands reach about 8
        # Each word also carries the vector of its whole text, which comes first.
        sentence = self.space.texts(values[:, :1, : self.config.picture_width])
        return Tokens(sentence + self.words(values).values, valid)


def _resampled(stream: Tokens, length: int) -> Tokens:
    """Each row's valid tokens, stretched or averaged to one length, so that streams can be summed."""
    values, valid = stream
    counts = valid.sum(dim=1)[:, None, None]  # (B, 1, 1)
    places, slots = (
        valid.cumsum(dim=1)[:, None, :] - 1,
        torch.arange(length, device=valid.device)[:, None],
    )
    covers = (
        valid[:, None, :]
        & (places * length < (slots + 1) * counts)
        & ((places + 1) * length > slots * counts)
    )
    shares = covers.to(values.dtype) / covers.sum(dim=2, keepdim=True).clamp(
        min=1
    )  # (B, length, N)
    return Tokens.whole(shares @ values)
