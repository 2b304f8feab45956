"""A model as data: named parts, each with its configuration, weights and fingerprint."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import cast

import numpy as np

from crossview.configs import (
    FeatureLayer,
    FinalTokens,
    ImageConfig,
    LexiconConfig,
    NetworkConfig,
    TextConfig,
)
from crossview.errors import CrossviewError
from crossview.models.lexicon import Lexicon
from crossview.models.weights import Weights, hash_weights
from crossview.storage import digest

MAX_TOKEN_BYTES = 15_800  # for a photo; 16 KB with the row around them


class _Tower:
    config: ImageConfig | TextConfig
    weights: Weights

    @cached_property
    def fingerprint(self) -> str:
        """Names the weights and the preprocessing. Vectors are comparable only under one fingerprint."""
        return self._fingerprint(self.weights)

    def fingerprint_below(self, feature_layer: FeatureLayer) -> str:
        """The same for what lies below an outlet. A model tuned above it shares graphs and cached features."""
        if not isinstance(feature_layer, int):
            return digest(self.fingerprint_below(0), feature_layer.to_json())
        below = {
            name: tensor
            for name, tensor in self.weights.items()
            if not self.config.is_above(name, feature_layer)
        }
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
        return digest(self.config.to_json(), hash_weights(weights))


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
        return digest(
            super()._fingerprint(weights),
            hashlib.sha256(self.tokenizer_file.read_bytes()).hexdigest(),
        )


@dataclass(frozen=True)
class AddedPart:
    """Any part but a tower. It works only with towers that give it what it was trained on."""

    config: LexiconConfig | NetworkConfig
    weights: Weights
    trained_against: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.config.to_json(), hash_weights(self.weights))

    def depends_on(self, parts: Mapping[str, "Part"]) -> dict[str, str]:
        """The fingerprints of just those layers of the towers that matter to it."""
        return {}

    def fits(self, parts: Mapping[str, "Part"]) -> bool:
        return (
            parts.keys() >= self.trained_against.keys()
            and self.depends_on(parts) == self.trained_against
        )


@dataclass(frozen=True)
class LexiconPart(AddedPart):
    config: LexiconConfig

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon.read({key: stored.read() for key, stored in self.weights.items()})

    def depends_on(self, parts: Mapping[str, "Part"]) -> dict[str, str]:
        is_corrected = any(key.startswith("correction/") for key in self.weights)
        return {"text": cast(TextPart, parts["text"]).fingerprint_below(0)} if is_corrected else {}

    def after(self, earlier: "LexiconPart") -> "LexiconPart":
        """With the earlier one's other languages."""
        kept = {
            key: t
            for key, t in earlier.weights.items()
            if key.partition("/")[2] not in self.config.languages
        }
        config = LexiconConfig(
            languages=tuple(sorted({*earlier.config.languages, *self.config.languages}))
        )
        return LexiconPart(
            config, kept | self.weights, {**earlier.trained_against, **self.trained_against}
        )


@dataclass(frozen=True)
class NetworkPart(AddedPart):
    config: NetworkConfig

    def depends_on(self, parts: Mapping[str, "Part"]) -> dict[str, str]:
        needs = {}
        if {"regions", "frames"} & set(self.config.reads) or getattr(self.config, "depths", None):
            needs["image"] = parts["image"].fingerprint
        if "words" in self.config.reads and self.config.form != "own":
            # A tuned text tower still puts its vectors among the same pictures, so then only the embeddings count.
            text = cast(TextPart, parts["text"])
            needs["text"] = text.fingerprint_below(
                text.config.layers if self.config.form == "vectors" else 0
            )
        return needs


def largest_regions(config: ImageConfig) -> int:
    """The most regions each way whose float16 tokens, with the whole picture's, an index will keep."""
    return math.isqrt(MAX_TOKEN_BYTES // (2 * config.width) - 1)


Tower = ImagePart | TextPart
Part = Tower | AddedPart

# The command that makes each part that a model may lack.
_MADE_BY = {
    "image": "contrastive",
    "text": "contrastive",
    "xvnli": "cross-view --task xvnli",
    "xgqa": "cross-view --task xgqa",
    "marvl": "cross-view --task marvl",
    "multiple_choice": "sequence-fusion --task multiple-choice",
    "fill_in_the_blank": "sequence-fusion --task fill-in-the-blank",
    "clip_descriptor": "multi-level",
    "classifier": "fusion --task classification",
}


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
        return cast(ImagePart, self._part("image"))

    @property
    def text(self) -> TextPart:
        return cast(TextPart, self._part("text"))

    @property
    def lexicon(self) -> Lexicon | None:
        return cast(LexiconPart, self.parts["lexicon"]).lexicon if "lexicon" in self.parts else None

    def network(self, name: str) -> NetworkPart:
        return cast(NetworkPart, self._part(name))

    def reranker(self, kind: str) -> NetworkPart | None:
        """For "photo" or "video"."""
        return cast(NetworkPart | None, self.parts.get(f"{kind}_reranker"))

    @property
    def kept_tokens(self) -> FinalTokens | None:
        """What an index keeps of each photo for the reranker, if that is in use and they are small enough."""
        config = part.config if (part := self.reranker("photo")) else None
        if not config or config.weight == 0 or config.regions is None:
            return None
        return config.region_layer if config.regions <= largest_regions(self.image.config) else None

    def _part(self, name: str) -> Part:
        if name not in self.parts:
            raise CrossviewError(
                f"{self.name} has no {name} part; `crossview train {_MADE_BY[name]} DATA --from` this model makes one."
            )
        return self.parts[name]
