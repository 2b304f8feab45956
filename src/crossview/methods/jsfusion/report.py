"""Pictures of JSFusion's attention, for a report."""

from collections.abc import Sequence

from crossview.data.rows import Row
from crossview.evaluation.report import Section, heat_table, paragraph
from crossview.evaluation.row_inputs import RowInputs
from crossview.methods.jsfusion.alignment import align
from crossview.methods.jsfusion.config import JsFusionConfig
from crossview.models.encoder import Encoder

SHOWN_VIDEOS = 3


def alignment_section(
    encoder: Encoder, config: JsFusionConfig, rows: Sequence[Row]
) -> list[Section]:
    """Show the attention of the encoder's video reranker on a few videos, if it has attention."""
    if not config.attention or not rows:
        return []
    first_row_of_video = {row.media: row for row in reversed(rows)}
    shown = list(first_row_of_video.values())[-SHOWN_VIDEOS:]
    inputs = RowInputs(encoder, config)
    inputs.add(row.media for row in shown)
    inputs.prepare(shown)

    html = paragraph("The attention on each word at each second of the clip. Darker is more.")
    for row in inputs.usable(shown):
        text = row.text or ""
        candidate = inputs.candidate(row, inputs.vectors.get(text))
        alignment = align(inputs.inputs, text, candidate)
        times = [f"{time:.1f}" for time in alignment.times]
        html += paragraph(f"{row.media.name}: {text}")
        html += heat_table(times, alignment.words, alignment.attention)
    return [Section("Alignment", html)]
