"""Which frames and words a video reranker attends to, for showing beside a hit."""

from dataclasses import dataclass

from crossview.models.encoder import Encoder
from crossview.models.inputs import Candidate


@dataclass(frozen=True)
class Alignment:
    """The attention on each pair of a word and a frame."""

    times: list[float]  # of the frames, in seconds
    words: list[str]
    attention: list[list[float]]  # from 0 to 1: a row for each word, a column for each frame


def alignment_of(encoder: Encoder, text: str, candidate: Candidate) -> Alignment | None:
    """Return how the model's video reranker aligns a text with a clip, or None if it does not."""
    reranker = encoder.model.reranker("video")
    if reranker is None:
        return None
    return reranker.config.alignment(encoder, text, candidate)
