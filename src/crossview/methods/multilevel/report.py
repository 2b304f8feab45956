"""What a clip descriptor has learned, as far as that can be told without labels."""

from collections.abc import Sequence

import numpy as np
import torch

from crossview.data.rows import Row
from crossview.evaluation.comparison import MIN_GROUPS, AnswerRanks
from crossview.evaluation.measures import Measured
from crossview.evaluation.metrics import ranks, recall
from crossview.evaluation.report import Section, paragraph, picture_row
from crossview.evaluation.row_inputs import RowInputs
from crossview.methods.multilevel.inputs import window_pictures
from crossview.methods.multilevel.networks import ClipNetwork
from crossview.methods.multilevel.prototypes import Prototypes
from crossview.training.judging import UNMEASURED, Judgement

MOST_VIDEOS, SHOWN_PROTOTYPES, SHOWN_CLIPS = 500, 40, 6


def judge_descriptor(
    network: ClipNetwork, inputs: RowInputs, training: Sequence[Row], rows: Sequence[Row]
) -> Judgement:
    """A held-out clip's even frames have to find its odd ones: among all videos, and against their own reverse."""
    if len(rows) < MIN_GROUPS:
        return UNMEASURED
    rows, others = rows[:MOST_VIDEOS], training[:MOST_VIDEOS]
    clips = (_first_window(network, inputs, row) for row in [*rows, *others])
    described = [
        network.describe(torch.cat([c[:, ::2], c[:, 1::2], c[:, 1::2].flip(1)])).cpu()
        for c in clips
    ]
    even, odd, backwards = torch.stack(described, dim=1).numpy()  # each (videos, D)
    count = len(rows)
    # Copies of a video under other names are right answers as well.
    footage = [(inputs.contents[row.media], row.start, row.end) for row in [*rows, *others]]
    is_same = np.array([[asked == other for other in footage] for asked in footage[:count]])
    found = ranks(even[:count] @ odd.T, is_same)
    in_order = (even * odd).sum(axis=1)[:count] > (even * backwards).sum(axis=1)[:count]
    ranked = AnswerRanks.of({"": Measured("", count, len(odd), rows, np.arange(count), found)})
    shares = {"finds itself": recall(found).r1, "tells its reverse": 100 * float(in_order.mean())}
    summary = (
        f"From half of its frames, a held-out clip finds the other half among {len(odd):,} videos "
        f"{recall(found).r1:.0f}% of the time, and prefers them to their reverse {in_order.mean():.0%}."
    )
    lines: list[dict[str, object]] = [
        {"group": k, "count": count, "after": round(v, 2)} for k, v in shares.items()
    ]
    return Judgement(1.0, "better" if ranked.beats_chance() else "no gain", summary, lines, [])


def prototype_section(
    network: ClipNetwork, prototypes: Prototypes, inputs: RowInputs, rows: Sequence[Row]
) -> tuple[list[Section], list[dict[str, object]]]:
    """The clips nearest to each prototype, the most used first; and how evenly they are used."""
    if not len(prototypes.vectors):
        return [], []
    rows = rows[:MOST_VIDEOS]
    pooled = torch.cat(
        [
            network.backbone(_first_window(network, inputs, row))[2].mean(dim=(2, 3, 4))
            for row in rows
        ]
    )
    scores = prototypes(pooled).cpu().numpy()  # (videos, K)
    counts = np.bincount(nearest := scores.argmax(axis=1), minlength=scores.shape[1])
    html = paragraph(
        f"The first {len(rows):,} videos fall to {np.count_nonzero(counts)} of {len(counts)} prototypes."
    )
    for prototype in np.argsort(-counts, kind="stable")[
        : min(SHOWN_PROTOTYPES, np.count_nonzero(counts))
    ]:
        own = [rows[n] for n in np.argsort(-scores[:, prototype]) if nearest[n] == prototype][
            :SHOWN_CLIPS
        ]
        spans = (inputs.first_window_span(row) for row in own)
        stills = [
            (row.media.name, window_pictures(row.media, span, 1, 96)[0])
            for row, span in zip(own, spans)
        ]
        html += paragraph(f"{counts[prototype]} videos") + picture_row(stills)
    usage = {
        "group": "prototypes",
        "used": int(np.count_nonzero(counts)),
        "largest_share": float(counts.max() / len(rows)),
    }
    return [Section("A map of the footage", html)], [usage]


def _first_window(network: ClipNetwork, inputs: RowInputs, row: Row) -> torch.Tensor:
    return torch.tensor(inputs.first_window(row)[None], device=next(network.parameters()).device)
