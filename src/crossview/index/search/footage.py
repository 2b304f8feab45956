"""Searching by a clip or a still: the index proposes videos, and those that hold that very footage come first."""

import contextlib
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from crossview.errors import UnreadableError
from crossview.hits import Hit, Moment
from crossview.index.copies.verification import PROBE_S, confirmed, shared_span, verify
from crossview.index.search.query import Example
from crossview.index.search.shortlist import nearest_rows
from crossview.index.snapshot.hit_maker import HitMaker
from crossview.index.snapshot.inverted_index import ranges
from crossview.index.snapshot.snapshot import Snapshot
from crossview.media.footage import Footage
from crossview.models.encoder import unit

VIDEOS_TRIED, PLACES_TRIED = 8, 4  # at least; in each video
FRAMES_PROPOSED = 256
REACH_S = 3.0  # on each side, within which the index's guess is corrected
STILL_S = 1.0  # on each side of a still's place in moving footage
FAR_BEHIND = (
    0.25  # a video whose frames are this much less alike than a verified one's is not tried
)
VERIFIED_SCORE = 0.95  # the quality of the match adds the rest up to 1


def same_footage(
    snapshot: Snapshot, example: Example, allowed: np.ndarray, maker: HitMaker, k: int
) -> list[Hit]:
    gallery, frames = snapshot.gallery, example.frames
    videos = np.flatnonzero(are_videos := allowed & snapshot.of_kind("video"))
    if not len(videos):
        return []
    mean = snapshot.typical_vector
    own, items = unit(frames.vectors - mean), np.arange(len(allowed))
    if snapshot.codes:  # only the videos that hold one of the nearest frames
        rows = np.concatenate(
            [
                nearest_rows(snapshot, vector, are_videos, FRAMES_PROPOSED // len(own))
                for vector in own
            ]
        )
        items, gallery = gallery.part(ranges(gallery.bounds, np.unique(gallery.owners[rows])))
        videos = np.arange(len(items))
    # The cosines around the mean, without a second copy of the library: (Q, R).
    along = np.einsum("rd,d->r", gallery.vectors, mean)
    cosines = (own @ gallery.vectors.T - (own @ mean)[:, None]) / np.sqrt(
        1 - 2 * along + mean @ mean
    )
    best = np.maximum.reduceat(cosines, gallery.bounds[:-1], axis=1)[:, videos]  # (Q, videos)
    chamfers = (
        best.mean(axis=0) + best.max(axis=0)
    ) / 2  # a video may hold only a part of the clip

    hits: list[Hit] = []
    level, failures = -np.inf, 0
    for number in np.argsort(-chamfers, kind="stable"):
        if failures == VIDEOS_TRIED or len(hits) == k or chamfers[number] < level - FAR_BEHIND:
            break
        item, moments = items[videos[number]], []
        if (whole := maker.whole(item)) and whole.online:
            with contextlib.suppress(UnreadableError):
                its_cosines = cosines[
                    :, slice(*gallery.bounds[videos[number] : videos[number] + 2])
                ]
                moments = _moments(snapshot, item, whole.path, example, its_cosines, mean)
        if moments and (hit := maker.hit(item, moments[0], tuple(moments[1:]))):
            hits.append(hit)
            level = max(level, chamfers[number])
        else:
            failures += 1
    return sorted(hits, key=lambda hit: -hit.score)


def _moments(
    snapshot: Snapshot,
    item: int,
    path: Path,
    example: Example,
    cosines: np.ndarray,
    mean: np.ndarray,
) -> list[Moment]:
    """Best first. cosines (Q, T) are the example's frames against the video's."""
    video, length_s, found = snapshot.gallery.item(item), float(snapshot.durations[item]), []
    tried: list[tuple[float, float]] = []
    for row in np.argsort(-cosines.max(axis=0), kind="stable"):
        time_s, start_s, end_s = video.spans[row]
        if len(tried) == PLACES_TRIED or cosines[:, row].max() < cosines.max() - FAR_BEHIND / 2:
            break
        if any(low <= time_s <= high for low, high in tried):
            continue
        probe = example.footage(example.frames.spans[cosines[:, row].argmax(), 0])
        tried.append((max(start_s, time_s - 30) - REACH_S, min(end_s, time_s + 30) + REACH_S))
        target = Footage.read(path, tried[-1][0] - 1, tried[-1][1] + 1, length_s)
        if not (match := verify(probe, target)):
            continue
        if example.path is None:
            span = target.held_around(match.shift_s)
            if span[1] - span[0] < STILL_S:
                span = max(0.0, match.shift_s - STILL_S), min(length_s, match.shift_s + STILL_S)
        else:
            sure = probe.start_s, probe.start_s + PROBE_S
            readers = (
                partial(Footage.read, example.path, length_s=example.length_s),
                partial(Footage.read, path, length_s=length_s),
            )
            own = confirmed(
                shared_span(example.frames, video, match.shift_s, sure, mean),
                sure,
                match.shift_s,
                *readers,
            )
            span = max(0.0, own[0] + match.shift_s), own[1] + match.shift_s
            tried.append(span)
        shown_s = snapshot.gallery.spans[snapshot.gallery.row_at(item, sum(span) / 2), 0]
        score = VERIFIED_SCORE + (1 - VERIFIED_SCORE) * match.quality
        found.append((match.moves, Moment(*span, float(shown_s), score, found_by="footage")))
    moments: list[Moment] = []
    for moves, moment in sorted(found, key=lambda entry: -entry[1].score):
        # A still scene agrees with itself at any time, so only its best place is told.
        if not moments or (
            moves and all(moment.end <= m.start or m.end <= moment.start for m in moments)
        ):
            moments.append(moment)
    return moments


def ahead_of(found: list[Hit], others: list[Hit]) -> list[Hit]:
    """One list. Only a photo that is all but the same comes before verified footage."""
    known = {hit.content_id for hit in found}
    rest = [hit for hit in others if hit.content_id not in known]
    rest = [
        replace(h, score=min(h.score, VERIFIED_SCORE)) if found and h.kind != "photo" else h
        for h in rest
    ]
    return sorted(found + rest, key=lambda hit: -hit.score)
