"""Whether two videos that the index finds alike hold the same footage, and for how long."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image

from crossview.index.search.ranking import Item
from crossview.media.footage import Footage, Overlay, overlay
from crossview.models.encoder import unit
from crossview.models.sources import DESCRIPTOR_MODEL

PROBE_S = 3.0  # of one video is laid over the other

# benchmarks/copies.py --only calibrate shows what these lie between.
MIN_LIKENESS, MIN_LIKENESS_IN_MOTION = (
    0.6,
    0.45,
)  # of the sketches; below them no descriptor is computed
MIN_SIMILARITY, MIN_SIMILARITY_IN_MOTION, CLEAR_MOTION = 0.86, 0.75, 0.4
MIN_MOVING_S, MIN_MOTION = 0.9, 0.25  # more than a cut or two between cards would give
MIN_STIR, STIR_SHARE = 0.08, 0.6  # of faint motion, and the share of it that both have to have
SAME_FRAME_COSINE = 0.5  # around the library's mean
_LOOK_S = 2.0

Span = tuple[float, float]  # seconds
Reader = Callable[[float, float], Footage]


@dataclass(frozen=True)
class Verified:
    shift_s: float
    quality: float  # from 0 to 1
    moves: bool  # it is footage, and not a card or a still scene that both happen to show
    stirs: bool  # the little that changes, changes alike


def verify(probe: Footage, target: Footage) -> Verified | None:
    found = overlay(probe, target)
    if found is None or not _is_plausible(found):
        return None
    similarity = descriptor_similarity(found)
    if similarity < (MIN_SIMILARITY_IN_MOTION if found.motion >= CLEAR_MOTION else MIN_SIMILARITY):
        return None
    moves = found.moving_s >= MIN_MOVING_S and found.motion >= MIN_MOTION
    quality = (similarity + found.likeness + min(max(found.motion, 0), 1)) / 3
    return Verified(
        found.shift_s, quality, moves, found.motion >= max(MIN_STIR, STIR_SHARE * found.own_motion)
    )


def _is_plausible(found: Overlay) -> bool:
    """Another take from a fixed camera looks alike, and moves otherwise."""
    least = MIN_LIKENESS_IN_MOTION if found.motion >= CLEAR_MOTION else MIN_LIKENESS
    return found.likeness >= least and (
        found.own_motion < CLEAR_MOTION or found.motion >= found.own_motion / 4
    )


def confirmed(claimed: Span, sure: Span, shift_s: float, probe: Reader, target: Reader) -> Span:
    """Frames of one scene have like vectors whether or not they are the same, so each claimed end is looked at."""

    def holds(start_s: float) -> bool:
        own, other = (
            probe(start_s, start_s + _LOOK_S),
            target(start_s + shift_s - 0.25, start_s + shift_s + _LOOK_S + 0.25),
        )
        return (found := overlay(own, other)) is None or _is_plausible(found)

    def furthest(good_s: float, claimed_s: float) -> float:
        if abs(claimed_s - good_s) <= _LOOK_S or holds(claimed_s):
            return claimed_s
        while abs(claimed_s - good_s) > _LOOK_S / 2:
            middle_s = (good_s + claimed_s) / 2
            good_s, claimed_s = (middle_s, claimed_s) if holds(middle_s) else (good_s, middle_s)
        return good_s

    return furthest(sure[0], claimed[0]), furthest(
        sure[1] - _LOOK_S, claimed[1] - _LOOK_S
    ) + _LOOK_S


def descriptor_similarity(found: Overlay) -> float:
    """Chamfer similarity of L3-iMAC descriptors, both ways."""
    from crossview.methods.multilevel.imac import imac, video_similarity
    from crossview.models.transformers_models import resnet_stages

    pictures: list[Image.Image] = [picture for side in zip(*found.pairs) for picture in side]
    one, other = imac(resnet_stages(DESCRIPTOR_MODEL, pictures)).chunk(2)
    return float(video_similarity(one, other) + video_similarity(other, one)) / 2


def shared_span(
    probe: Item, target: Item, shift_s: float, sure: tuple[float, float], mean: np.ndarray
) -> tuple[float, float]:
    """In the probe's time: the span that is sure, drawn out for as long as their frames go on agreeing."""
    low, high = (
        max(probe.span[0], target.span[0] - shift_s),
        min(probe.span[1], target.span[1] - shift_s),
    )
    times, starts, ends = probe.spans.T
    after = np.searchsorted(target.spans[:, 0], times + shift_s)
    # Each was sampled at its own times, so either neighbour may be the one on the same side of a cut.
    near = np.stack([after - 1, after], axis=1).clip(0, len(target.spans) - 1)
    cosines = np.einsum(
        "td,tkd->tk", unit(probe.vectors - mean), unit(target.vectors[near] - mean)
    ).max(axis=1)
    differs = cosines < SAME_FRAME_COSINE
    start_s = max(ends[differs & (times < sure[0])], default=low)
    end_s = min(starts[differs & (times > sure[1])], default=high)
    return float(max(min(start_s, sure[0]), low)), float(min(max(end_s, sure[1]), high))
