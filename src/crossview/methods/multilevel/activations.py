"""Class activation maps: where a clip network looks to tell a clip from its reverse."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image, ImageOps

from crossview.data.rows import Row
from crossview.evaluation.probes import fit_linear
from crossview.evaluation.report import Section, paragraph, picture_row
from crossview.evaluation.row_inputs import RowInputs
from crossview.methods.multilevel.config import MultiLevelConfig
from crossview.methods.multilevel.inputs import window_pictures
from crossview.models.encoder import Encoder
from crossview.models.modules import load_module

FITTED_ON, SHOWN_CLIPS, SHOWN_FRAMES, SIDE = 200, 4, 8, 104


def activation_section(
    encoder: Encoder, training: Sequence[Row], shown: Sequence[Row]
) -> list[Section]:
    """The layer is fitted on the training rows, which are also shown if there are no others."""
    part = encoder.model.network("clip_descriptor")
    config, network, inputs = part.config, load_module(part), RowInputs(encoder, part.config)
    assert isinstance(config, MultiLevelConfig)

    @torch.no_grad()
    def high_maps(row: Row) -> torch.Tensor:
        """Forwards and backwards: (2, C, T, H, W)."""
        clip = torch.tensor(inputs.first_window(row))
        return network.backbone(torch.stack([clip, clip.flip(0)]))[2]

    pooled = torch.stack(
        [high_maps(row).mean(dim=(2, 3, 4)) for row in training[:FITTED_ON]]
    )  # (n, 2, C)
    scale = (
        pooled.std(dim=1).mean().clamp(min=1e-6)
    )  # what order changes is small beside what a clip shows
    weights = fit_linear(
        (pooled - pooled.mean(dim=1, keepdim=True)).flatten(0, 1).numpy() / scale.item(),
        np.arange(2 * len(pooled)) % 2,
        bias=False,
    )
    html = paragraph(
        "Red is where the high level sees most of time running forwards, in each frame by itself."
    )
    for row in (shown or training)[:SHOWN_CLIPS]:
        cells = torch.einsum("cthw,c->thw", high_maps(row)[0], torch.tensor(weights[:, 0]))
        heat = torch.nn.functional.interpolate(
            cells[None, None], (SHOWN_FRAMES, SIDE, SIDE), mode="trilinear"
        )[0, 0]
        frames = window_pictures(row.media, inputs.first_window_span(row), SHOWN_FRAMES, SIDE)
        squares = (
            f.resize((SIDE, SIDE)) if config.backbone == "frozen" else ImageOps.fit(f, (SIDE, SIDE))
            for f in frames
        )
        overlays = map(_overlaid, squares, heat.numpy())
        html += paragraph(row.media.name) + picture_row(
            (f"frame {n}", each) for n, each in enumerate(overlays, 1)
        )
    return [Section("Activation maps", html)]


def _overlaid(frame: Image.Image, heat: np.ndarray) -> Image.Image:
    heat = (heat - heat.min()) / max(np.ptp(heat), 1e-9)
    colours = np.stack([heat, 1 - np.abs(2 * heat - 1), 1 - heat], axis=2)
    return Image.blend(frame, Image.fromarray((255 * colours).astype(np.uint8)), 0.4)
