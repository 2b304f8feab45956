"""A map of the footage for a run's report: the clips that are nearest to each prototype.

Shapes: K prototypes.
"""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from crossview.data.rows import Row
from crossview.evaluation.report import Section, paragraph, picture_row
from crossview.evaluation.row_inputs import RowInputs
from crossview.methods.multilevel.backbones import pooled
from crossview.methods.multilevel.inputs import window_pictures
from crossview.methods.multilevel.networks import ClipNetwork
from crossview.methods.multilevel.prototypes import Prototypes

_MAX_VIDEOS = 500
_SHOWN_PROTOTYPES = 40
_SHOWN_CLIPS = 6  # of each prototype
_STILL_SHORT_SIDE_PX = 96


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
    return torch.tensor(row_inputs.first_window(row)[None], device=network.device)
