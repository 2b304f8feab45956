"""The shape of a network that joins two or three modalities by one of the survey's patterns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from crossview.configs import NetworkConfig

if TYPE_CHECKING:
    from torch import nn

    from crossview.models.inputs import Inputs

PatternName = Literal[
    "summation",
    "concatenation",
    "multi-to-one",
    "one-to-multi",
    "cross-attention",
    "cross-to-concatenation",
]


@dataclass(frozen=True, kw_only=True)
class FusionConfig(NetworkConfig):
    """A reranker or a classifier of videos. It reads some of "words", "frames" and "sound"."""

    design = "fusion"
    stored_fields = (
        *NetworkConfig.stored_fields,
        "pattern",
        "width",
        "layers",
        "heads",
        "dropout",
    )

    pattern: PatternName
    width: int
    layers: int
    heads: int
    dropout: float

    def build_module(self) -> "nn.Module":
        """Return a new network of this shape."""
        from crossview.methods.fusion.networks import FusionNetwork

        return FusionNetwork(self)

    def inputs_class(self) -> "type[Inputs]":
        """Return the class that reads a clip's sound, besides what the towers supply."""
        from crossview.methods.fusion.inputs import FusionInputs

        return FusionInputs
