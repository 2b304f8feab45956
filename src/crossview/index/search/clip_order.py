"""Ordering the videos that are like a clip by their descriptors, which also see motion."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crossview.hits import Hit
from crossview.index.extract.clip_descriptors import ClipDescriptorExtractor
from crossview.index.extract.extractor import Row
from crossview.index.search.query import Example
from crossview.index.snapshot.snapshot import Snapshot
from crossview.models.rerankers import corrected

CLIP_DEPTH = 100  # of the first stage's best


class _ScoredWindow(NamedTuple):
    """A window of a video, and its cosine with the clip."""

    score: float
    start_s: float
    end_s: float


def ordered_by_descriptors(
    hits: list[Hit], snapshot: Snapshot, clip: Example, descriptors: ClipDescriptorExtractor
) -> list[Hit]:
    """Order the videos among some hits by their best window, and point each at that window.

    The videos trade their scores among themselves, so photos stay where they were.
    """
    assert clip.path is not None
    rows = descriptors.read([hit.content_id for hit in hits if hit.kind == "video"])
    if not rows:
        return hits
    best_windows = _best_windows(rows, descriptors.describe(clip.path, clip.frames.span))

    window_scores = np.full(len(hits), np.nan)
    for position, hit in enumerate(hits):
        if hit.content_id in best_windows:
            window_scores[position] = best_windows[hit.content_id].score
    scores = corrected(np.array([hit.score for hit in hits]), window_scores, None)
    confidences = corrected(np.array([hit.confident for hit in hits]), window_scores, None)

    reordered = []
    for hit, score, confident in zip(hits, scores.tolist(), confidences):
        if hit.content_id in best_windows:
            hit = _pointed_at(hit, best_windows[hit.content_id], snapshot)
            hit = replace(hit, score=score, confident=bool(confident))
        reordered.append(hit)
    return sorted(reordered, key=lambda hit: -hit.score)


def _best_windows(rows: list[Row], clip_vector: np.ndarray) -> dict[str, _ScoredWindow]:
    """Return each video's window that is most like the clip. Of equal ones, the last wins."""
    best: dict[str, _ScoredWindow] = {}
    for row in rows:
        window = _ScoredWindow(float(clip_vector @ row["vector"]), row["start_s"], row["end_s"])
        content = row["content"]
        if content not in best or window > best[content]:
            best[content] = window
    return best


def _pointed_at(hit: Hit, window: _ScoredWindow, snapshot: Snapshot) -> Hit:
    """Return the hit with the window as its span, at the indexed frame in the window's middle."""
    middle_s = (window.start_s + window.end_s) / 2
    row = snapshot.gallery.row_at(snapshot.items[hit.content_id], middle_s)
    frame_time_s = float(snapshot.gallery.spans[row, 0])
    return replace(hit, start=window.start_s, end=window.end_s, time=frame_time_s, moments=())
