"""A model as data: named parts, each with its configuration, weights and fingerprint."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import cast

import numpy as np

from crossview.architecture import ImageConfig, TextConfig
from crossview.errors import CrossviewError
from crossview.models.weights import Weights, hash_weights
from crossview.storage import digest


class _Tower:
    config: ImageConfig | TextConfig
    weights: Weights

    @cached_property
    def fingerprint(self) -> str:
        """Names the weights and the preprocessing. Vectors are comparable only under one fingerprint."""
        return self._fingerprint(self.weights)

    def fingerprint_below(self, depth: int) -> str:
        """The same for what lies below a cut. A model tuned above it shares graphs and cached features."""
        below = {name: tensor for name, tensor in self.weights.items() if not self.config.is_above(name, depth)}
        return self._fingerprint(below)

    def project(self, features: np.ndarray) -> np.ndarray:
        """The tower's last step, from the cut at depth 0: (B, W) → (B, D)."""
        weight, bias = self._projection
        return (features if weight is None else np.einsum("bw,dw->bd", features, weight)) + bias

    @cached_property
    def _projection(self) -> tuple[np.ndarray | None, np.ndarray | float]:
        weight, bias = (self.weights.get(f"projection.{name}") for name in ("weight", "bias"))
        return weight.read() if weight else None, bias.read() if bias else 0.0

    def _fingerprint(self, weights: Weights) -> str:
        return digest(asdict(self.config), hash_weights(weights))


@dataclass(frozen=True)
class ImagePart(_Tower):
    config: ImageConfig
    weights: Weights


@dataclass(frozen=True)
class TextPart(_Tower):
    config: TextConfig
    weights: Weights
    tokenizer_file: Path

    def _fingerprint(self, weights: Weights) -> str:
        return digest(super()._fingerprint(weights), hashlib.sha256(self.tokenizer_file.read_bytes()).hexdigest())


Part = ImagePart | TextPart


@dataclass(frozen=True)
class Model:
    name: str  # finds this very model again: a hub name with its revision, or an absolute folder
    parts: Mapping[str, Part]
    # A pair's logit is exp(logit_scale) * cosine + logit_bias; only sigmoid-trained models have a bias.
    logit_scale: float
    logit_bias: float | None
    base: "Model | None" = None  # the checkpoint that supplies every tensor that was not trained
    is_checkpoint: bool = False  # in transformers' layout, and not one of our folders

    @property
    def image(self) -> ImagePart:
        return cast(ImagePart, self.parts["image"])

    @property
    def text(self) -> TextPart:
        if "text" not in self.parts:
            raise CrossviewError(
                f"{self.name} has no text part; `crossview train contrastive --from` with this model makes one."
            )
        return cast(TextPart, self.parts["text"])
