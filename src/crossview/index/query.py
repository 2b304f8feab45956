"""From what a user asks to a vector, and the score from which a hit is confident."""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from crossview.errors import UsageError
from crossview.index.hits import Hit
from crossview.index.ranking import PICTURE_SCALE, TEXT_SCALE, Scale
from crossview.index.snapshot import Snapshot
from crossview.media.files import media_kind
from crossview.models.encoder import Encoder, unit
from crossview.models.text import clean_text
from crossview.storage import PathLike, absolute

MAX_QUERY_CHARACTERS = 10_000

# Cosines between pictures spread about three times as wide as those between words and pictures.
PICTURE_WEIGHT = 0.3
CONFIDENT_LOGIT = -5.0  # benchmarks/calibrate.py
CONFIDENT_CLIP_COSINE = 0.25  # for models without SigLIP's bias, whose logits mean nothing on their own
CONFIDENT_PICTURE_COSINE = 0.75

Like = PathLike | Image.Image | Hit


@dataclass(frozen=True)
class Query:
    vector: np.ndarray  # (D,)
    scale: Scale
    confident_from: float


def check_query(text: str | None, like: Like | None, k: int = 1) -> None:
    """Refuse what cannot be searched for, before any work is done."""
    if k < 1:
        raise UsageError("Ask for at least one result.")
    if text and len(text) > MAX_QUERY_CHARACTERS:
        raise UsageError(f"The query is longer than {MAX_QUERY_CHARACTERS:,} characters.")
    if like is None and not clean_text(text or ""):
        raise UsageError("The query is empty; give some words, or a picture to search by.")
    if like is not None and not isinstance(like, Image.Image | Hit) and not absolute(like).is_file():
        raise UsageError(f"There is no file {like}.")


def encode_query(encoder: Encoder, snapshot: Snapshot, text: str | None, like: Like | None) -> Query:
    model, words = encoder.model, clean_text(text or "")
    if model.logit_bias is None:
        threshold = CONFIDENT_CLIP_COSINE
    else:
        threshold = (CONFIDENT_LOGIT - model.logit_bias) / np.exp(model.logit_scale)
    if like is None:
        return Query(_text_vector(encoder, words), TEXT_SCALE, threshold)
    picture = _picture_vector(encoder, snapshot, like)
    if not words:
        return Query(picture, PICTURE_SCALE, CONFIDENT_PICTURE_COSINE)
    both = _text_vector(encoder, words) + PICTURE_WEIGHT * picture
    threshold = (threshold + PICTURE_WEIGHT * CONFIDENT_PICTURE_COSINE) / np.linalg.norm(both)
    return Query(unit(both), PICTURE_SCALE, float(threshold))


@functools.lru_cache(16)  # scrolling, filtering and marking all ask the same words again
def _text_vector(encoder: Encoder, words: str) -> np.ndarray:
    return encoder.encode_text([words])[0]


def _picture_vector(encoder: Encoder, snapshot: Snapshot, like: Like) -> np.ndarray:
    if isinstance(like, Hit):
        if like.kind == "audio":
            raise UsageError("An audio file has no picture to search by.")
        return snapshot.gallery.vectors[snapshot.row_at(snapshot.item_of(like.content_id), like.time)]
    if not isinstance(like, Image.Image) and media_kind(Path(like)) == "video":
        return encoder.encode_videos([like])[0]
    return encoder.encode_images([like])[0]
