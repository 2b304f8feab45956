"""Reading JSFusion's attention over the grid of frames and words."""

import numpy as np
import torch

from crossview.methods.jsfusion.sequences import FPS
from crossview.models.alignment import Alignment
from crossview.models.inputs import Candidate, Inputs
from crossview.models.modules import load_module
from crossview.nn import Tokens


def align(inputs: Inputs, text: str, candidate: Candidate) -> Alignment:
    """Return what the video reranker attends to. `inputs` are that reranker's."""
    words = inputs.words(text)
    frames, *sound = inputs.media(candidate).values()
    sequences = [_batch_of_one(sequence) for sequence in (words, frames, *sound)]
    network = load_module(inputs.encoder.model.network("video_reranker"))
    with torch.no_grad():
        by_frame = network.alignment(*sequences)[0]
    by_word = by_frame.T.tolist()  # (words, frames)

    shown_words = []
    attention = []
    for word, row in zip(inputs.word_names(text), by_word):
        if word.strip():  # special tokens have no name
            shown_words.append(word)
            attention.append(row)
    return Alignment(_frame_times(candidate, len(frames)).tolist(), shown_words, attention)


def _batch_of_one(sequence: np.ndarray) -> Tokens:
    valid = torch.ones(1, len(sequence), dtype=torch.bool)
    return Tokens(torch.tensor(sequence)[None], valid)


def _frame_times(candidate: Candidate, frame_count: int) -> np.ndarray:
    """Return the candidate's own times if they fit, and else spread the frames over its span."""
    if candidate.times_s is not None and len(candidate.times_s) == frame_count:
        return candidate.times_s
    start_s = candidate.start_s or 0.0
    end_s = candidate.end_s or start_s + frame_count / FPS
    return np.linspace(start_s, end_s, frame_count, endpoint=False)
