"""The shapes of a model's further parts: rerankers, task heads and the lexicon."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from crossview.configs.stored import StoredConfig
from crossview.configs.towers import FinalTokens, Levels

Input = Literal["words", "regions", "other_regions", "frames", "sound", "sequence", "windows"]
PatternName = Literal[
    "summation",
    "concatenation",
    "multi-to-one",
    "one-to-multi",
    "cross-attention",
    "cross-to-concatenation",
]

RESERVED_WORDS = (
    "",
    "_____",
)  # the first of a vocabulary: for a sentence with no known word, and for a blank
BLANK_ID = 1


@dataclass(frozen=True, kw_only=True)
class LexiconConfig(StoredConfig):
    """A table of words and their English glosses."""

    design = "lexicon"
    stored_fields = ("languages",)

    languages: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class NetworkConfig(StoredConfig):
    """A network over a few sequences. It gives a score for the whole, or one for each of its labels."""

    stored_fields: ClassVar[tuple[str, ...]] = (
        "reads",
        "form",
        "picture_width",
        "word_width",
        "max_words",
        "regions",
        "vocabulary",
        "labels",
        "candidates",
        "weight",
    )

    reads: tuple[Input, ...]
    # "vectors": pictures as unit vectors, and a text as its own followed by its tokens' embeddings.
    # "states": the towers' last tokens. "own": features from the file, and ids in its own vocabulary.
    form: Literal["vectors", "states", "own"] = "vectors"
    picture_width: int
    word_width: int
    max_words: int = 32
    regions: int | None = None  # each way; None is every patch
    vocabulary: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()

    # As a reranker: how many of the first stage's best it reads, and the cosine that one standard deviation
    # of its scores is worth. With None, its own order replaces the first stage's.
    candidates: int = 20
    weight: float | None = 0.0

    @property
    def region_layer(self) -> FinalTokens:
        return FinalTokens(self.regions)


@dataclass(frozen=True, kw_only=True)
class CclmConfig(NetworkConfig):
    design = "cclm"
    stored_fields = (
        *NetworkConfig.stored_fields,
        "head",
        "width",
        "layers",
        "heads",
        "dropout",
        "answer_tokens",
    )

    head: Literal["matching", "xvnli", "xgqa", "marvl"] = "matching"
    width: int
    layers: int
    heads: int
    dropout: float
    answer_tokens: tuple[tuple[int, ...], ...] = ()  # of each label, numbered from 1


@dataclass(frozen=True, kw_only=True)
class FusionConfig(NetworkConfig):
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


@dataclass(frozen=True, kw_only=True)
class JsFusionConfig(NetworkConfig):
    design = "jsfusion"
    stored_fields = (
        *NetworkConfig.stored_fields,
        "task",
        "width",
        "filters",
        "decoder_width",
        "dropout",
        "attention",
        "gating",
        "audio",
        "frame_extractor",
        "sound_extractor",
    )

    task: Literal["retrieval", "multiple-choice", "fill-in-the-blank"]
    width: int
    filters: int
    decoder_width: int
    dropout: float
    attention: bool = True
    gating: bool = True
    audio: bool = False
    frame_extractor: str | None = None
    sound_extractor: str | None = None


@dataclass(frozen=True, kw_only=True)
class MultiLevelConfig(NetworkConfig):
    design = "multi-level"
    stored_fields = (
        *NetworkConfig.stored_fields,
        "backbone",
        "width",
        "blocks",
        "stem",
        "frames",
        "window_s",
        "size",
        "order_weight",
        "depths",
    )

    backbone: Literal["frozen", "resnet", "s3d"]
    width: int
    blocks: int
    stem: int
    frames: int
    window_s: float
    size: int
    order_weight: float
    depths: tuple[int, ...] = ()  # of the image tower's blocks that a frozen backbone reads after

    @property
    def levels(self) -> Levels:
        return Levels(self.depths)
