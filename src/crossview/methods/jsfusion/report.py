"""Pictures of JSFusion's attention, for a report."""

from collections.abc import Sequence

from crossview.data.rows import Row
from crossview.evaluation.report import Section, heat_table, paragraph
from crossview.evaluation.row_inputs import RowInputs
from crossview.models.alignment import align, aligning_part
from crossview.models.encoder import Encoder

SHOWN = 3


def alignment_section(encoder: Encoder, rows: Sequence[Row]) -> list[Section]:
    """For the first few videos; no section if the model's reranker has no such attention."""
    if not (part := aligning_part(encoder.model)) or not rows:
        return []
    inputs, html = RowInputs(encoder, part.config), ""
    rows = list({row.media: row for row in reversed(rows)}.values())[-SHOWN:]
    inputs.add(row.media for row in rows)
    inputs.prepare(rows)
    for row in inputs.usable(rows):
        text = row.text or ""
        found = align(part, inputs.inputs, text, inputs.candidate(row, inputs.vectors.get(text)))
        html += paragraph(f"{row.media.name}: {text}")
        html += heat_table([f"{time:.1f}" for time in found.times], found.words, found.attention)
    explanation = paragraph(
        "The attention on each word at each second of the clip. Darker is more."
    )
    return [Section("Alignment", explanation + html)]
