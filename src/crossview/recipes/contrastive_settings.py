"""The settings and presets of the `contrastive` recipe."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from crossview.configs import ImageConfig, TextConfig
from crossview.method_registry import CONTRASTIVE_PAPER_PRESET, load_from_method
from crossview.training.settings import Settings
from crossview.training.towers import TINY_IMAGE, TINY_TEXT
from crossview.training.tuning import Depth


class ContrastiveSettings(Settings):
    """The settings that `contrastive` has besides those of every recipe."""

    text_depth: Depth = 0
    """What is tuned of the text tower: frozen, 0 (the projection), that many top blocks, or all."""
    image_depth: Depth = "frozen"
    """The same for the image tower. Unless it is frozen, `use` has to encode the library again."""
    cache_frozen: bool = True
    """Whether frozen layers are computed once. Pictures are then neither cropped nor augmented."""
    loss: Literal["infonce", "sigmoid"] = "infonce"
    """infonce is the loss of CLIP and KELIP, and sigmoid that of SigLIP."""
    temperature: Annotated[float, Field(ge=0.01)] | None = None
    """Where the learned temperature starts. With none, it is the starting model's."""
    augmentation: Literal["none", "gentle", "simclr"] = "gentle"
    """gentle only crops; simclr also flips, blurs and changes colours."""
    small_crops: NonNegativeInt = 2
    """The number of low-resolution crops of each picture, besides the full-size one."""
    small_crop_size: PositiveInt = 96
    """The side of a small crop, in pixels."""
    anchor: NonNegativeFloat = 3.0
    """The weight of the loss that keeps general texts and pictures where they were."""
    library_negatives: NonNegativeInt = 2048
    """With a frozen image tower, how many other pictures of your index serve as negatives."""
    blend: bool = True
    """Whether the held-out rows choose how much of the change is saved, which may be nothing."""
    label_names: str | None = None
    """A table of the labels' names in other languages, to learn those too."""
    image_tower: ImageConfig | None = None
    """The shape of a new image tower, if there is no --from. none tunes the default model."""
    text_tower: TextConfig | None = None
    """The shape of a new text tower, when the starting model has none."""

    @model_validator(mode="after")
    def _something_is_trained(self) -> Self:
        if self.text_depth == self.image_depth == "frozen":
            raise ValueError("Both towers are frozen; set text_depth or image_depth.")
        return self


class _PaperPreset(Mapping[str, Any]):
    """KELIP's settings, which are fetched from that method only when they are read.

    So the other presets still work when that method's folder is deleted.
    """

    def __getitem__(self, key: str) -> Any:
        return self._settings()[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._settings())

    def __len__(self) -> int:
        return len(self._settings())

    def _settings(self) -> Mapping[str, Any]:
        return load_from_method(CONTRASTIVE_PAPER_PRESET, "The paper preset of contrastive")


# What a preset needs that trains new towers, with nothing to stay close to.
FROM_NOTHING: dict[str, Any] = {
    "text_depth": "all",
    "image_depth": "all",
    "anchor": 0,
    "blend": False,
}

PRESETS: dict[str, Mapping[str, Any]] = {
    "default": {
        "epochs": 20,
        "min_steps": 150,
        "batch_size": 512,
        "chunk_size": 512,
        "learning_rate": 1e-4,
    },
    "paper": _PaperPreset(),
    "tiny": {
        **FROM_NOTHING,
        "image_tower": TINY_IMAGE,
        "text_tower": TINY_TEXT,
        "small_crop_size": 16,
        "steps": 300,
        "batch_size": 64,
        "learning_rate": 3e-3,
        "weight_decay": 0.05,
    },
}
