"""The shapes of the parts that a model may have besides its towers.

`NetworkConfig` is also all that the product knows of a paper's network: a method subclasses it,
and overrides the hooks that it has something to say to.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from crossview.configs.stored import StoredConfig
from crossview.configs.towers import FinalTokens

# The inputs that the towers supply, and that an index holds or a query brings. A network may name
# others, which its method then reads from the file.
TOWER_INPUTS = ("words", "regions", "other_regions", "frames")


@dataclass(frozen=True, kw_only=True)
class LexiconConfig(StoredConfig):
    """A table of words and their English glosses."""

    design = "lexicon"
    stored_fields = ("languages",)

    languages: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class DictionaryConfig(StoredConfig):
    """A dictionary from many languages into English, with vectors for the English words."""

    design = "dictionary"
    stored_fields = ("languages",)

    languages: tuple[str, ...]  # English is the first


@dataclass(frozen=True, kw_only=True)
class NetworkConfig(StoredConfig):
    """A reranker, a task head or a clip descriptor: a network that reads a few sequences.

    A subclass has to override `build_module`. The other hooks below are optional. They import what
    they need inside their bodies, so that opening a model stays cheap, and `Any` in their
    signatures stands for a class of a higher layer, which the docstring names.
    """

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
    examples_per_batch: ClassVar[int] = 100  # when it is run, and not trained

    reads: tuple[str, ...]  # the names of its inputs, in the order that it takes them
    # What those inputs are made of.
    # "vectors": pictures as unit vectors; a text as its vector, then its tokens' embeddings.
    # "aligned": pictures likewise; a text as its vector, then its words' vectors in the same space.
    # "states": the towers' last tokens.
    # "own": features from the file, and ids in the network's own vocabulary.
    form: Literal["vectors", "aligned", "states", "own"] = "vectors"
    picture_width: int
    word_width: int
    max_words: int = 32
    regions: int | None = None  # along each side of a picture; None is every patch
    vocabulary: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()  # it gives a score for each; with none, one for the whole

    # As a reranker: how many of the first stage's best it reads.
    candidates: int = 20
    # As a reranker: whether its scores are cosines to add to the first stage's. Otherwise they have
    # no unit, as those of the papers' own networks.
    gives_corrections: bool = False
    # These two describe the training captions of such a reranker. `nn/realignment.py` uses them.
    bank_size: int = 0  # how many of them it keeps
    caption_words: int = 4  # from how many words on a query is as long as they were
    # As a reranker: the share of its corrections that is applied, or else the cosine that one
    # standard deviation of its scores is worth. With None, its order replaces the first stage's.
    weight: float | None = 0.0

    @property
    def region_layer(self) -> FinalTokens:
        """Where the image tower is read for the input "regions"."""
        return FinalTokens(self.regions)

    @property
    def file_inputs(self) -> tuple[str, ...]:
        """The inputs that no index holds, and that are read from the media file each time."""
        return tuple(name for name in self.reads if name not in TOWER_INPUTS)

    @property
    def reads_vectors(self) -> bool:
        """Whether its pictures, and its text as a whole, come as the towers' unit vectors."""
        return self.form in ("vectors", "aligned")

    @property
    def reads_image_tower(self) -> bool:
        """Whether the network would be lost if the image tower changed."""
        return "regions" in self.reads or "frames" in self.reads

    def inputs_class(self) -> Any:
        """Return the subclass of `models.inputs.Inputs` that makes this network's inputs.

        None means that `Inputs` itself does. The subclass's module must not import torch.
        """
        return None

    def alignment(self, encoder: Any, text: str, candidate: Any) -> Any:
        """Return what the `Encoder`'s video reranker attends to in a text and a `Candidate`.

        The result is a `models.alignment.Alignment`, or None if there is no attention to show.
        """
        return None

    def retrieval_sections(self, encoder: Any, rows: Sequence[Any]) -> list[Any]:
        """Return the `Section`s that the `Encoder`'s reranker adds to a report on these `Row`s."""
        return []

    def probe_sections(
        self, encoder: Any, training: Sequence[Any], tests: Sequence[Any]
    ) -> list[Any]:
        """Return the `Section`s that the `Encoder`'s clip descriptor adds to a probe's report.

        The probe learned from the `Row`s in `training`, and was measured on those in `tests`.
        """
        return []
