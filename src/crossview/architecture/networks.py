"""The shapes of a model's further parts: rerankers, task heads and the lexicon."""

from dataclasses import dataclass
from typing import Literal

from crossview.architecture.towers import FinalTokens

Input = Literal["words", "regions", "other_regions", "frames", "sound"]
PatternName = Literal[
    "summation", "concatenation", "multi-to-one", "one-to-multi", "cross-attention", "cross-to-concatenation"
]


@dataclass(frozen=True, kw_only=True)
class LexiconConfig:
    """A table of words and their English glosses."""

    languages: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class NetworkConfig:
    """A network over a few sequences. It gives a score for the whole, or one for each of its labels."""

    reads: tuple[Input, ...]
    # "vectors": pictures as unit vectors, and a text as its own followed by its tokens' embeddings.
    # "states": the towers' last tokens.
    form: Literal["vectors", "states"] = "vectors"
    picture_width: int
    word_width: int
    max_words: int = 32
    regions: int | None = None  # each way; None is every patch
    labels: tuple[str, ...] = ()

    # As a reranker: how many of the first stage's best it reads, and the cosine that one standard deviation
    # of its scores is worth. With None, its own order replaces the first stage's.
    candidates: int = 20
    weight: float | None = 0.0

    @property
    def region_outlet(self) -> FinalTokens:
        return FinalTokens(self.regions)


@dataclass(frozen=True, kw_only=True)
class CclmConfig(NetworkConfig):
    head: Literal["matching", "xvnli", "xgqa", "marvl"] = "matching"
    width: int
    layers: int
    heads: int
    dropout: float
    answer_tokens: tuple[tuple[int, ...], ...] = ()  # of each label, numbered from 1


@dataclass(frozen=True, kw_only=True)
class FusionConfig(NetworkConfig):
    pattern: PatternName
    width: int
    layers: int
    heads: int
    dropout: float
