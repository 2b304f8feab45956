"""The shapes of the two towers, of their inputs, and of what can be read from them."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from crossview.configs.stored import StoredConfig

ACTIVATIONS = ("gelu", "gelu_pytorch_tanh", "quick_gelu")


@dataclass(frozen=True, kw_only=True)
class TowerConfig(StoredConfig):
    stored_fields: ClassVar[tuple[str, ...]] = (
        "width",
        "layers",
        "heads",
        "ffn_width",
        "output_width",
        "activation",
        "norm_eps",
    )

    width: int
    layers: int
    heads: int
    ffn_width: int
    output_width: int
    activation: str = "quick_gelu"
    norm_eps: float = 1e-5

    def __post_init__(self) -> None:
        if (
            min(self.width, self.layers, self.heads, self.ffn_width, self.output_width) < 1
            or self.width % self.heads
        ):
            raise ValueError("have sizes above zero, and a width that its heads divide")
        if self.activation not in ACTIVATIONS:
            raise ValueError(f"have one of the activations {', '.join(ACTIVATIONS)}")

    def is_above(self, tensor_name: str, depth: int) -> bool:
        """Whether a tensor lies above the cut that is `depth` blocks below the top."""
        module, _, rest = tensor_name.partition(".")
        if module == "blocks":
            return int(rest.partition(".")[0]) >= self.layers - depth
        return module == "projection" or (depth > 0 and module in ("norm", "pool"))


@dataclass(frozen=True, kw_only=True)
class ImageConfig(TowerConfig):
    """A Vision Transformer. The defaults are those of CLIP and KELIP."""

    design = "vit"
    stored_fields = (
        *TowerConfig.stored_fields,
        "image_size",
        "patch_size",
        "readout",
        "short_side",
        "resample",
        "mean",
        "std",
    )

    image_size: int = 224
    patch_size: int = 32
    # "class": read a class token and project it. "attention": SigLIP's learned probe over the patches.
    readout: Literal["class", "attention"] = "class"
    # The short side is resized to this and the centre is cut out; None squashes the whole picture.
    short_side: int | None = 224
    resample: int = 3  # Pillow's numbering: 2 is bilinear, 3 is bicubic
    mean: tuple[float, ...] = (0.48145466, 0.4578275, 0.40821073)
    std: tuple[float, ...] = (0.26862954, 0.26130258, 0.27577711)


@dataclass(frozen=True, kw_only=True)
class TextConfig(TowerConfig):
    """A text Transformer. The defaults are those of CLIP and KELIP."""

    design = "text"
    stored_fields = (*TowerConfig.stored_fields, "vocabulary", "length", "readout")

    vocabulary: int
    length: int = 77
    # "end": causal, read at the end-of-text token. "last": SigLIP's, unmasked, read at the last position.
    # "first": BERT's, post-norm, masked after the end-of-text token and read at the first position.
    readout: Literal["end", "last", "first"] = "end"

    @property
    def word_width(self) -> int:
        """Of a sequence that holds both a text's vector and its tokens' embeddings."""
        return max(self.width, self.output_width)


@dataclass(frozen=True, kw_only=True)
class SwinConfig(ImageConfig):
    """A Swin Transformer. width, heads and ffn_width are the last stage's; each earlier one has half of the next."""

    design = "swin"
    stored_fields = (*ImageConfig.stored_fields, "depths", "window")

    depths: tuple[int, ...] = (2, 2, 18, 2)
    window: int = 7


@dataclass(frozen=True)
class FinalTokens:
    """A tower's last tokens, before its projection. The first is the one that its vector is made from.

    With a side, a picture's other tokens are pooled to that many regions each way.
    """

    side: int | None = None

    def to_json(self) -> str:
        return f"FinalTokens(side={self.side})"


@dataclass(frozen=True)
class Levels:
    """The token that a picture's vector is made from, then its patches after each of some blocks, pooled to regions."""

    blocks: tuple[int, ...]
    side: int = 2

    def to_json(self) -> str:
        return f"Levels(blocks={self.blocks}, side={self.side})"


@dataclass(frozen=True)
class Merged:
    """Nearly the cut at depth 0, for less work: so many tokens are merged away before each block."""

    counts: tuple[int, ...]

    def to_json(self) -> str:
        return f"Merged(counts={self.counts})"


# Where a tower is read; a number is a cut that many blocks below the top.
# The text that `to_json` gives is part of users' fingerprints. It stays as it is, letter for letter,
# whatever the classes and their fields come to be called.
FeatureLayer = int | FinalTokens | Levels | Merged
