"""The settings and presets of the `cross-view` recipe."""

from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from crossview.configs import ImageConfig, TextConfig
from crossview.methods.cclm.config import SwinConfig
from crossview.training.settings import Settings, Share
from crossview.training.towers import TINY_IMAGE, TINY_TEXT

Tau = Annotated[float, Field(ge=0.001, le=0.5)]


class CrossViewSettings(Settings):
    towers: Literal["frozen", "trained"] = "frozen"
    """frozen tunes only the text tower's projection, and leaves picture vectors as they are."""
    parallel: bool = True
    """Learn from the parallel text in the data."""
    lexicon: bool = True
    """With frozen towers, learn an English gloss for each word of the parallel text."""
    encoded_pairs: PositiveInt = 12_000
    """With frozen towers, at most this many pairs are encoded. The lexicon learns from all."""
    text_objective: Literal["cross-view", "tlm", "tlm+cl"] = "cross-view"
    """For parallel text: the same as for captions, or masked modelling of both sentences joined."""
    shared_cross_attention: bool = True
    """One cross-attention for both kinds of pair."""
    shared_ffn: bool = True
    """One feed-forward layer for both kinds of pair."""
    masked_words: bool = True
    """Use the conditional masked language model."""
    fusion_width: PositiveInt = 128
    """With frozen towers, and a multiple of 32. Otherwise it is the text tower's."""
    fusion_layers: PositiveInt = 1
    """Blocks in the fusion model."""
    fused_pairs: PositiveInt | None = 32
    """How many pairs of a chunk go through the fusion model; none is all."""
    regions: PositiveInt | None = 3
    """Each way, at most. none keeps every patch, which is more than an index stores."""
    candidates: PositiveInt = 20
    """How many of the first stage's best are reranked."""
    dropout: Share = 0.1
    """In the fusion model and a trained text tower."""
    temperature: Tau = 0.07
    """Where the learned temperature starts."""
    picture_temperature: Tau | None = 0.02
    """A second one for captions; none shares the first."""
    new_rate: PositiveFloat = 10
    """The learning rate of new weights, as a multiple."""
    anchor: NonNegativeFloat = 3.0
    """With frozen towers, the weight of keeping English and general texts where they were."""
    image_tower: SwinConfig | ImageConfig | None = None
    """The shape of a new image tower."""
    text_tower: TextConfig | None = None
    """The shape of a new text tower."""
    image_checkpoint: str | None = None
    """A Swin checkpoint for a new image tower to start from, with its sizes."""
    text_checkpoint: str | None = None
    """An XLM-R checkpoint for a new text tower and fusion model to start from, with its widths."""
    image_size: PositiveInt | None = None
    """Train a starting model's Swin tower at this side, in pixels."""


SWIN_B = SwinConfig(
    width=1024,
    layers=24,
    heads=32,
    ffn_width=4096,
    output_width=256,
    activation="gelu",
    patch_size=4,
    short_side=None,
)
XLM_R_HALF = TextConfig(
    width=1024,
    layers=6,
    heads=16,
    ffn_width=4096,
    output_width=256,
    activation="gelu",
    vocabulary=250_002,
    length=64,
    readout="first",
)

_TRAINED: dict[str, Any] = {
    "towers": "trained",
    "fused_pairs": None,
    "picture_temperature": None,
    "schedule": "linear",
}

PRESETS: dict[str, dict[str, Any]] = {
    "default": {"epochs": 20, "min_steps": 200, "batch_size": 256, "learning_rate": 1e-4},
    "paper": _TRAINED
    | {
        "image_tower": SWIN_B,
        "text_tower": XLM_R_HALF,
        "image_checkpoint": "microsoft/swin-base-patch4-window7-224",
        "text_checkpoint": "FacebookAI/xlm-roberta-large",
        "fusion_layers": 6,
        "regions": None,
        "candidates": 128,
        "epochs": 30,
        "batch_size": 1024,
        "chunk_size": 128,  # what each of the paper's eight devices held
        "learning_rate": 1e-4,
        "new_rate": 2,
        "warmup": 5000,  # 2,500 iterations of two steps
        "weight_decay": 0.01,
        "holdout": 0,
        "checkpoint_seconds": 900,
    },
    "tiny": _TRAINED
    | {
        "image_tower": TINY_IMAGE,
        "text_tower": replace(
            TINY_TEXT, width=64, heads=4, ffn_width=128, activation="gelu", readout="first"
        ),
        "regions": 2,
        "dropout": 0,
        "steps": 600,
        "batch_size": 32,
        "learning_rate": 2e-3,
        "new_rate": 1,
        "weight_decay": 0.01,
    },
}

# What --task changes in a preset.
FINE_TUNING: dict[str, dict[str, Any]] = {
    "default": {"batch_size": 64, "epochs": 10},
    "paper": {
        "image_size": 384,
        "learning_rate": 3e-5,
        "warmup": 0.1,
        "epochs": 10,
        "batch_size": 128,
    },
    "tiny": {"steps": 300, "learning_rate": 1e-3},
}
SHORTER_TASKS = ("xgqa", "wit")  # five epochs in the paper
