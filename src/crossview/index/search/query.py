"""From what a user asks to a vector, and the score from which a hit is confident."""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from crossview.checksums import stamp_of
from crossview.errors import UsageError
from crossview.hits import Hit
from crossview.index.copies.verification import PROBE_S, Span
from crossview.index.search.ranking import PICTURE_SCALE, TEXT_SCALE, Item, Scale
from crossview.index.snapshot.snapshot import Snapshot
from crossview.media.files import is_video
from crossview.media.footage import Footage
from crossview.media.photos import as_shown, read_photo
from crossview.media.sampling import BLACK_LEVEL, INTERVAL_S, MIN_SAMPLES
from crossview.media.videos import Video
from crossview.models.encoder import Encoder, unit
from crossview.models.text import clean_text
from crossview.storage import PathLike, absolute

MAX_QUERY_CHARACTERS = 10_000

# Cosines between pictures spread about three times as wide as those between words and pictures.
PICTURE_WEIGHT = 0.3
CONFIDENT_LOGIT = -5.0  # benchmarks/calibrate.py
CONFIDENT_CLIP_COSINE = (
    0.25  # for models without SigLIP's bias, whose logits mean nothing on their own
)
CONFIDENT_PICTURE_COSINE = 0.75

MAX_EXAMPLE_FRAMES = 32

Like = PathLike | Image.Image | Hit


@dataclass(frozen=True)
class Example:
    """What is searched by: a still, or a span of a video."""

    frames: Item
    still: Image.Image | None = None
    path: Path | None = None  # of the video
    length_s: float = 0.0

    def footage(self, around_s: float) -> Footage:
        """What is laid over a candidate."""
        if self.path is None:
            return Footage(0.0, [self.still] if self.still else [])
        first_s, last_s = self.frames.span
        start_s = max(first_s, min(around_s - PROBE_S / 2, last_s - PROBE_S))
        return Footage.read(self.path, start_s, min(start_s + PROBE_S, last_s), self.length_s)


@dataclass(frozen=True)
class Query:
    vector: np.ndarray  # (D,)
    scale: Scale
    confident_from: float
    example: Example | None = None  # if the query is nothing but that


def check_query(text: str | None, like: Like | None, k: int = 1, span: Span | None = None) -> None:
    """Refuse what cannot be searched for, before any work is done."""
    if k < 1:
        raise UsageError("Ask for at least one result.")
    if text and len(text) > MAX_QUERY_CHARACTERS:
        raise UsageError(f"The query is longer than {MAX_QUERY_CHARACTERS:,} characters.")
    if like is None and not clean_text(text or ""):
        raise UsageError("The query is empty; give some words, or a picture to search by.")
    if (
        like is not None
        and not isinstance(like, Image.Image | Hit)
        and not absolute(like).is_file()
    ):
        raise UsageError(f"There is no file {like}.")
    if span is not None and not _is_video(like):
        raise UsageError("A span needs a video to search by.")
    if span is not None and not 0 <= span[0] < span[1]:
        raise UsageError("The span has to end after it starts.")


def _is_video(like: Like | None) -> bool:
    if isinstance(like, Hit):
        return like.kind == "video"
    return like is not None and not isinstance(like, Image.Image) and is_video(absolute(like))


def encode_query(
    encoder: Encoder,
    snapshot: Snapshot,
    text: str | None,
    like: Like | None,
    span: Span | None = None,
) -> Query:
    model, words = encoder.model, clean_text(text or "")
    if model.logit_bias is None:
        threshold = CONFIDENT_CLIP_COSINE
    else:
        threshold = (CONFIDENT_LOGIT - model.logit_bias) / np.exp(model.logit_scale)
    if like is None:
        return Query(_text_vector(encoder, words), TEXT_SCALE, threshold)
    example = _example(encoder, snapshot, like, span)
    picture = unit(example.frames.vectors.mean(axis=0))
    if not words:
        return Query(
            picture,
            PICTURE_SCALE,
            CONFIDENT_PICTURE_COSINE,
            example if example.path or example.still else None,
        )
    both = _text_vector(encoder, words) + PICTURE_WEIGHT * picture
    threshold = (threshold + PICTURE_WEIGHT * CONFIDENT_PICTURE_COSINE) / np.linalg.norm(both)
    return Query(unit(both), PICTURE_SCALE, float(threshold))


@functools.lru_cache(16)  # scrolling, filtering and marking all ask the same words again
def _text_vector(encoder: Encoder, words: str) -> np.ndarray:
    return encoder.encode_text([words])[0]


def _example(encoder: Encoder, snapshot: Snapshot, like: Like, span: Span | None) -> Example:
    if isinstance(like, Hit):
        if like.kind == "audio":
            raise UsageError("An audio file has no picture to search by.")
        item = snapshot.item_of(like.content_id)
        if span and like.online:
            return _clip(encoder, like.path, span, like.content_id)
        row = snapshot.gallery.row_at(item, sum(span) / 2 if span else like.time)
        return Example(Item(snapshot.gallery.vectors[[row]], snapshot.gallery.spans[[row]]))
    if isinstance(like, Image.Image) or not _is_video(like):
        side = encoder.decode_side
        still = (
            as_shown(like, side)
            if isinstance(like, Image.Image)
            else read_photo(absolute(like), side).picture
        )
        return Example(Item(encoder.encode_images([still]), np.zeros((1, 3))), still)
    return _clip(encoder, absolute(like), span or (0.0, np.inf), stamp_of(absolute(like)))


@functools.lru_cache(4)
def _clip(encoder: Encoder, path: Path, span: Span, version: object) -> Example:
    """version changes with the file, so that an edited one is not answered from memory."""
    with Video(path) as video:
        length_s = video.length_s()
        if span[0] >= length_s:
            raise UsageError(
                f"The span starts after the end of {path}, which is {length_s:.1f} s long."
            )
        end_s = min(span[1], length_s)
        count = int(np.clip((end_s - span[0]) / INTERVAL_S, MIN_SAMPLES, MAX_EXAMPLE_FRAMES))
        edges = np.linspace(span[0], end_s, count + 1)
        spans = np.stack([(edges[1:] + edges[:-1]) / 2, edges[:-1], edges[1:]], axis=1)
        pictures = list(video.pictures_at(spans[:, 0], encoder.decode_side))
    # An index holds no black frames.
    shown = [
        row for row, picture in enumerate(pictures) if np.asarray(picture).max() > 2 * BLACK_LEVEL
    ] or [0]
    return Example(
        Item(encoder.encode_images([pictures[row] for row in shown]), spans[shown]),
        None,
        path,
        length_s,
    )
