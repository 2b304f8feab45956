"""The shape of JSFusion's networks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from crossview.configs import NetworkConfig
from crossview.errors import require_extra

if TYPE_CHECKING:
    from torch import nn

    from crossview.data.rows import Row
    from crossview.evaluation.report import Section
    from crossview.models.alignment import Alignment
    from crossview.models.encoder import Encoder
    from crossview.models.inputs import Candidate, Inputs

# A vocabulary begins with a word for a sentence that has no known word, and one for a blank.
RESERVED_WORDS = ("", "_____")
BLANK_ID = 1


@dataclass(frozen=True, kw_only=True)
class JsFusionConfig(NetworkConfig):
    """A reranker of videos, or a head for one of the paper's two other tasks.

    It reads "words" and either the towers' "frames" or, as published, a "sequence" of features
    that the two extractors make from the file. In the form "aligned" it may read "sound" as well.
    """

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
    # The rest mean what the settings of the same names do, in `settings.py`.
    width: int
    filters: int
    decoder_width: int
    dropout: float
    attention: bool = True
    gating: bool = True
    audio: bool = False
    frame_extractor: str | None = None
    sound_extractor: str | None = None

    def build_module(self) -> "nn.Module":
        """Return a new network for the task."""
        from crossview.methods.jsfusion.aligned import AlignedJsFusion
        from crossview.methods.jsfusion.networks import build_jsfusion

        if self.form == "aligned":
            return AlignedJsFusion(self)
        return build_jsfusion(self)

    def inputs_class(self) -> "type[Inputs]":
        """Return the class that reads sentences and clips for this network."""
        from crossview.methods.jsfusion.inputs import JsFusionInputs

        return JsFusionInputs

    def alignment(
        self, encoder: "Encoder", text: str, candidate: "Candidate"
    ) -> "Alignment | None":
        """Return the attention on each word and frame, or None for a network without any."""
        if not self.attention:
            return None
        require_extra("torch", "Showing what the reranker attends to")
        from crossview.methods.jsfusion.alignment import align
        from crossview.models.inputs import inputs_for

        return align(inputs_for(encoder, self), text, candidate)

    def retrieval_sections(self, encoder: "Encoder", rows: "Sequence[Row]") -> "list[Section]":
        """Return the report's pictures of the attention on a few of these rows."""
        from crossview.methods.jsfusion.report import alignment_section

        return alignment_section(encoder, self, rows)
