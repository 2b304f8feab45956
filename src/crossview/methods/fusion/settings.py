"""The settings and presets of the `fusion` recipe."""

from typing import Any, Literal

from pydantic import PositiveInt

from crossview.methods.fusion.config import PatternName
from crossview.training.settings import Settings, Share


class FusionSettings(Settings):
    """What `--set` takes in this recipe, besides the settings of every recipe."""

    pattern: PatternName = "concatenation"
    """The interaction pattern by which the modalities meet."""
    modalities: tuple[Literal["frames", "sound", "text"], ...] | None = None
    """Two or three of frames, sound and text.

    With none, a reranker reads frames and text, and a classifier frames and sound.
    """
    width: PositiveInt = 128
    """The width of a token. It is a multiple of 32, and attention has a head for each 32."""
    layers: PositiveInt = 1
    """The number of blocks in each of the pattern's stacks."""
    dropout: Share = 0.1
    """The dropout in every block."""
    negatives: PositiveInt = 3
    """For a reranker, how many other videos of its chunk each caption is scored against."""


PRESETS: dict[str, dict[str, Any]] = {
    "default": {
        "epochs": 10,
        "min_steps": 200,
        "batch_size": 32,
        "learning_rate": 5e-4,
        "weight_decay": 0.05,
    },
    # A survey has no settings of its own. This is the usual base size.
    "paper": {
        "width": 768,
        "layers": 12,
        "batch_size": 256,
        "chunk_size": 64,
        "weight_decay": 0.01,
        "holdout": 0,
    },
    "tiny": {
        "width": 32,
        "dropout": 0,
        "steps": 150,
        "batch_size": 32,
        "learning_rate": 3e-3,
    },
}
