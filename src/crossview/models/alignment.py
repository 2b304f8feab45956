"""Which frames and words a JSFusion reranker attends to."""

from dataclasses import dataclass

import numpy as np

from crossview.configs.networks import JsFusionConfig
from crossview.models.encoder import Encoder
from crossview.models.inputs import Candidate, Inputs
from crossview.models.parts import Model, NetworkPart


@dataclass(frozen=True)
class Alignment:
    times: list[float]  # of the frames, in seconds
    words: list[str]
    attention: list[list[float]]  # from 0 to 1: a row for each word, a column for each frame


def aligning_part(model: Model) -> NetworkPart | None:
    part = model.reranker("video")
    return (
        part if part and isinstance(part.config, JsFusionConfig) and part.config.attention else None
    )


def alignment_of(encoder: Encoder, text: str, candidate: Candidate) -> Alignment | None:
    """Return None if the model has no video reranker with attention."""
    part = aligning_part(encoder.model)
    if part is None:
        return None
    return align(part, Inputs(encoder, part.config), text, candidate)


def align(part: NetworkPart, inputs: Inputs, text: str, candidate: Candidate) -> Alignment:
    """Frames are taken as evenly spread over the candidate's span, unless it has their times."""
    import torch

    from crossview.models.modules import load_module
    from crossview.nn import Tokens

    words, (frames,) = inputs.words(text), inputs.media(candidate).values()
    with torch.no_grad():
        streams = (
            Tokens(torch.tensor(each)[None], torch.ones(1, len(each), dtype=torch.bool))
            for each in (words, frames)
        )
        attention = load_module(part).alignment(*streams)[0].T  # (M, N)
    start_s = candidate.start_s or 0.0
    times = np.linspace(
        start_s, candidate.end_s or start_s + len(frames) / 5, len(frames), endpoint=False
    )
    times = (
        candidate.times_s
        if candidate.times_s is not None and len(candidate.times_s) == len(frames)
        else times
    )
    rows = [
        (word, row)
        for word, row in zip(inputs.word_names(text), attention.tolist())
        if word.strip()
    ]
    return Alignment(times.tolist(), [word for word, _ in rows], [row for _, row in rows])
