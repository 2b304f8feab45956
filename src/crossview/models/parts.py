"""A model as data: named parts, each with its configuration, weights and fingerprint."""

import hashlib
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

from crossview.architecture import ImageConfig, TextConfig
from crossview.models.weights import Weights, hash_weights
from crossview.storage import digest


@dataclass(frozen=True)
class ImagePart:
    config: ImageConfig
    weights: Weights

    @cached_property
    def fingerprint(self) -> str:
        """Names the weights and the preprocessing. Vectors are comparable only under one fingerprint."""
        return digest(asdict(self.config), hash_weights(self.weights))


@dataclass(frozen=True)
class TextPart:
    config: TextConfig
    weights: Weights
    tokenizer_file: Path

    @cached_property
    def fingerprint(self) -> str:
        vocabulary = hashlib.sha256(self.tokenizer_file.read_bytes()).hexdigest()
        return digest(asdict(self.config), hash_weights(self.weights), vocabulary)


Part = ImagePart | TextPart


@dataclass(frozen=True)
class Model:
    name: str  # finds this very model again: a hub name with its revision, or an absolute folder
    image: ImagePart
    text: TextPart
    # A pair's logit is exp(logit_scale) * cosine + logit_bias; only sigmoid-trained models have a bias.
    logit_scale: float
    logit_bias: float | None
