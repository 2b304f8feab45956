"""What a clip descriptor has learned, as far as that can be told without labels.

Shapes: Q held-out videos, V videos to find them among, D a descriptor's width, K prototypes.
"""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from crossview.data.rows import Row
from crossview.evaluation.comparison import MIN_GROUPS, AnswerRanks
from crossview.evaluation.measures import Measured
from crossview.evaluation.metrics import ranks, recall
from crossview.evaluation.report import Section, paragraph, picture_row
from crossview.evaluation.row_inputs import RowInputs
from crossview.methods.multilevel.backbones import pooled
from crossview.methods.multilevel.inputs import window_pictures
from crossview.methods.multilevel.networks import ClipNetwork
from crossview.methods.multilevel.prototypes import Prototypes
from crossview.training.judging import UNMEASURED, Judgement
from crossview.training.recipe import Verdict

_MAX_VIDEOS = 500  # of the held-out ones, and as many of those that were trained on
_SHOWN_PROTOTYPES = 40
_SHOWN_CLIPS = 6  # of each prototype
_STILL_SHORT_SIDE_PX = 96


def judge_descriptor(
    network: ClipNetwork, row_inputs: RowInputs, training: Sequence[Row], held_out: Sequence[Row]
) -> Judgement:
    """Measure whether the even frames of a held-out clip find its odd ones.

    They have to find them among those of all the videos, and to prefer them to their reverse.
    """
    if len(held_out) < MIN_GROUPS:
        return UNMEASURED
    queries = held_out[:_MAX_VIDEOS]
    gallery = [*queries, *training[:_MAX_VIDEOS]]
    descriptors = [_describe_halves(network, row_inputs, row) for row in gallery]
    even, odd, odd_reversed = torch.stack(descriptors, dim=1).numpy()  # each (V, D)

    query_count = len(queries)
    is_right = _is_same_footage(row_inputs, queries, gallery)
    right_ranks = ranks(even[:query_count] @ odd.T, is_right)  # (Q,)
    finds_itself_percent = recall(right_ranks).r1

    cosines_in_order = (even * odd).sum(axis=1)[:query_count]
    cosines_reversed = (even * odd_reversed).sum(axis=1)[:query_count]
    tells_reverse_share = float(np.mean(cosines_in_order > cosines_reversed))

    summary = (
        "From half of its frames, a held-out clip finds the other half among "
        f"{len(gallery):,} videos {finds_itself_percent:.0f}% of the time, "
        f"and prefers them to their reverse {tells_reverse_share:.0%}."
    )
    measurements = [
        _measurement("finds itself", query_count, finds_itself_percent),
        _measurement("tells its reverse", query_count, 100 * tells_reverse_share),
    ]
    verdict = _verdict(queries, len(gallery), right_ranks)
    return Judgement(1.0, verdict, summary, measurements, [])


def _describe_halves(network: ClipNetwork, row_inputs: RowInputs, row: Row) -> Tensor:
    """Return the descriptors (3, D) of a window's even frames, its odd ones, and those reversed."""
    clip = _first_window(network, row_inputs, row)
    even = clip[:, ::2]
    odd = clip[:, 1::2]
    return network.describe(torch.cat([even, odd, odd.flip(1)])).cpu()


def _is_same_footage(
    row_inputs: RowInputs, queries: Sequence[Row], gallery: Sequence[Row]
) -> np.ndarray:
    """Tell which pairs (Q, V) are the same span of one video, perhaps under two names."""

    def footage_of(row: Row) -> tuple[str, float | None, float | None]:
        return row_inputs.contents[row.media], row.start, row.end

    gallery_footage = [footage_of(row) for row in gallery]
    table = []
    for query in queries:
        query_footage = footage_of(query)
        table.append([footage == query_footage for footage in gallery_footage])
    return np.array(table)


def _measurement(name: str, count: int, percent: float) -> dict[str, object]:
    return {"group": name, "count": count, "after": round(percent, 2)}


def _verdict(queries: Sequence[Row], gallery_size: int, right_ranks: np.ndarray) -> Verdict:
    """Return "better" if the queries found themselves sooner than by chance."""
    video_of_query = np.arange(len(queries))
    measured = Measured("", len(queries), gallery_size, queries, video_of_query, right_ranks)
    if AnswerRanks.of({"": measured}).beats_chance():
        return "better"
    return "no gain"


def prototype_section(
    network: ClipNetwork, prototypes: Prototypes, row_inputs: RowInputs, rows: Sequence[Row]
) -> tuple[list[Section], list[dict[str, object]]]:
    """Return a section with the clips nearest to each prototype, and how evenly those are used.

    The most used prototype comes first. Without any prototypes, both lists are empty.
    """
    prototype_count = len(prototypes.vectors)
    if prototype_count == 0:
        return [], []
    rows = rows[:_MAX_VIDEOS]
    scores = _prototype_scores(network, prototypes, row_inputs, rows)
    nearest_prototype = scores.argmax(axis=1)  # of each video
    video_counts = np.bincount(nearest_prototype, minlength=prototype_count)  # (K,)
    used_count = int(np.count_nonzero(video_counts))

    html = paragraph(
        f"The first {len(rows):,} videos fall to {used_count} of {prototype_count} prototypes."
    )
    most_used_first = np.argsort(-video_counts, kind="stable")[:used_count]
    for prototype in most_used_first[:_SHOWN_PROTOTYPES]:
        closest_first = np.argsort(-scores[:, prototype])
        members = [rows[video] for video in closest_first if nearest_prototype[video] == prototype]
        stills = [(row.media.name, _still(row_inputs, row)) for row in members[:_SHOWN_CLIPS]]
        html += paragraph(f"{video_counts[prototype]} videos")
        html += picture_row(stills)

    usage = {
        "group": "prototypes",
        "used": used_count,
        "largest_share": float(video_counts.max() / len(rows)),
    }
    return [Section("A map of the footage", html)], [usage]


def _prototype_scores(
    network: ClipNetwork, prototypes: Prototypes, row_inputs: RowInputs, rows: Sequence[Row]
) -> np.ndarray:
    """Return the cosine (rows, K) of each row's first window to each prototype."""
    features = []
    for row in rows:
        levels = network.backbone(_first_window(network, row_inputs, row))
        features.append(pooled(levels.high))
    return prototypes(torch.cat(features)).cpu().numpy()


def _still(row_inputs: RowInputs, row: Row) -> Image.Image:
    """Return the frame in the middle of the row's first window."""
    span = row_inputs.first_window_span(row)
    (picture,) = window_pictures(row.media, span, count=1, short_side=_STILL_SHORT_SIDE_PX)
    return picture


def _first_window(network: ClipNetwork, row_inputs: RowInputs, row: Row) -> Tensor:
    """Return the row's first window as a batch of one clip, on the network's device."""
    device = next(network.parameters()).device
    return torch.tensor(row_inputs.first_window(row)[None], device=device)
