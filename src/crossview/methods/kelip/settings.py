"""The settings and presets of `mae`, and the preset that makes `contrastive` the second stage."""

from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt

from crossview.configs import ImageConfig
from crossview.methods.kelip.config import IMAGE_CONFIG, TEXT_CONFIG
from crossview.recipes import contrastive_settings
from crossview.training.settings import Settings
from crossview.training.towers import TINY_IMAGE


class MaeSettings(Settings):
    image_depth: PositiveInt | Literal["all"] = 2
    """What is tuned of a starting model: that many top blocks, or all."""
    mask_ratio: Annotated[float, Field(gt=0, lt=1)] = 0.75
    """The share of patches that is hidden."""
    augmentation: Literal["none", "gentle"] = "gentle"
    """gentle crops and flips."""
    normalise_target: bool = True
    """Predict each patch without its own mean and contrast."""
    decoder_width: Annotated[int, Field(gt=0, multiple_of=32)] = 128
    """It has a head for each 32."""
    decoder_layers: PositiveInt = 2
    """Blocks in the decoder."""
    anchor: NonNegativeFloat = 10.0
    """The weight of keeping picture vectors where they were, when the model has a text tower to stay with."""
    image_tower: ImageConfig | None = None
    """The shape of a new tower, when there is no --from; none starts from the default model."""


_FROM_NOTHING: dict[str, Any] = {
    "image_depth": "all",
    "anchor": 0,
    "betas": (0.9, 0.95),
    "weight_decay": 0.05,
}

PRESETS: dict[str, dict[str, Any]] = {
    "default": {"steps": 200, "batch_size": 16, "learning_rate": 2e-4},
    "paper": _FROM_NOTHING
    | {
        "image_tower": IMAGE_CONFIG,
        "decoder_width": 512,
        "decoder_layers": 8,
        "epochs": 800,
        "warmup": 40 / 800,
        "batch_size": 4096,
        "chunk_size": 64,
        "learning_rate": 1.5e-4 * 4096 / 256,
        "holdout": 0,
        "checkpoint_seconds": 900,
    },
    "tiny": _FROM_NOTHING
    | {
        "image_tower": TINY_IMAGE,
        "decoder_width": 64,
        "decoder_layers": 1,
        "steps": 300,
        "batch_size": 64,
        "learning_rate": 3e-3,
    },
}

# The paper does not give the settings of its second stage's optimiser, so these are CLIP's.
CONTRASTIVE_PAPER_PRESET: dict[str, Any] = {
    **contrastive_settings.FROM_NOTHING,
    "image_tower": IMAGE_CONFIG,
    "text_tower": TEXT_CONFIG,
    "epochs": 32,
    "batch_size": 32_768,
    "chunk_size": 64,
    "learning_rate": 5e-4,
    "warmup": 2000,
    "weight_decay": 0.2,
    "holdout": 0,
    "checkpoint_seconds": 900,
}
