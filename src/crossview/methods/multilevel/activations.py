"""Class activation maps, which show where a clip network looks to tell a clip from its reverse.

As in the paper, the backbone is frozen, and a linear layer without a bias learns to tell the two
apart from the pooled high level. That layer is then applied to each cell of the high level's maps.
Two streams have neither cells nor order in their high level, so their low level takes its place.

Shapes: N clips, C channels, T steps of time, H × W a map's cells.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image, ImageOps
from torch import Tensor

from crossview.data.rows import Row
from crossview.evaluation.probes import fit_linear
from crossview.evaluation.report import Section, paragraph, picture_row
from crossview.evaluation.row_inputs import RowInputs
from crossview.methods.multilevel.backbones import pooled
from crossview.methods.multilevel.config import MultiLevelConfig
from crossview.methods.multilevel.inputs import MultiLevelInputs, window_pictures
from crossview.models.encoder import Encoder
from crossview.models.modules import load_module

_FITTED_CLIPS = 200
_SHOWN_CLIPS = 4
_SHOWN_FRAMES = 8
_SHOWN_SIDE_PX = 104
_HEAT_OPACITY = 0.4

# The two classes of the linear layer.
_FORWARDS = 0
_BACKWARDS = 1


def activation_section(
    encoder: Encoder, training: Sequence[Row], shown: Sequence[Row]
) -> list[Section]:
    """Return a report's section with the activation maps of the encoder's clip descriptor.

    The layer is fitted on the `training` rows, which are also shown if `shown` is empty.
    """
    part = encoder.model.network("clip_descriptor")
    network = load_module(part)
    row_inputs = RowInputs(encoder, part.config)
    inputs = row_inputs.inputs
    assert isinstance(inputs, MultiLevelInputs)

    @torch.no_grad()
    def level_maps(row: Row) -> Tensor:
        """Return the level (2, C, T, H, W) of the row's first window and of its reverse."""
        window = row_inputs.first_window(row)
        levels = network.backbone(torch.tensor(np.stack([window, inputs.backwards(window)])))
        if inputs.config.backbone == "two-stream":
            return levels.low
        return levels.high

    forwards_weights = _fit_direction(level_maps(row) for row in training[:_FITTED_CLIPS])
    html = paragraph(
        "Red is where the network sees most of time running forwards, in each frame by itself."
    )
    for row in (shown or training)[:_SHOWN_CLIPS]:
        heat_maps = _heat_maps(level_maps(row)[_FORWARDS], forwards_weights)
        frames = _square_frames(row_inputs, row)
        pictures = []
        for number, (frame, heat) in enumerate(zip(frames, heat_maps), 1):
            pictures.append((f"frame {number}", _overlaid(frame, heat)))
        html += paragraph(row.media.name)
        html += picture_row(pictures)
    return [Section("Activation maps", html)]


def _fit_direction(maps_both_ways: Iterable[Tensor]) -> Tensor:
    """Return each channel's weight (C,) for running forwards, from clips' maps (2, C, T, H, W)."""
    features = torch.stack([pooled(maps) for maps in maps_both_ways])  # (N, 2, C)
    # What the order changes is small beside what a clip shows, so only that change is kept.
    changes = features - features.mean(dim=1, keepdim=True)
    scale = features.std(dim=1).mean().clamp(min=1e-6)
    examples = changes.flatten(0, 1).numpy() / scale.item()  # (2N, C)
    classes = np.tile([_FORWARDS, _BACKWARDS], len(features))
    weights = fit_linear(examples, classes, bias=False)  # (C, 2)
    return torch.tensor(weights[:, _FORWARDS])


def _heat_maps(maps: Tensor, weights: Tensor) -> np.ndarray:
    """Weigh the channels of maps (C, T, H, W), and enlarge the result to the frames shown."""
    cells = torch.einsum("cthw,c->thw", maps, weights)
    shown_shape = (_SHOWN_FRAMES, _SHOWN_SIDE_PX, _SHOWN_SIDE_PX)
    enlarged = F.interpolate(cells[None, None], shown_shape, mode="trilinear")
    return enlarged[0, 0].numpy()


def _square_frames(row_inputs: RowInputs, row: Row) -> list[Image.Image]:
    """Return frames of the row's first window, squashed for a tower and cropped for the others."""
    config = row_inputs.config
    assert isinstance(config, MultiLevelConfig)
    span = row_inputs.first_window_span(row)
    frames = window_pictures(row.media, span, _SHOWN_FRAMES, _SHOWN_SIDE_PX)
    size = (_SHOWN_SIDE_PX, _SHOWN_SIDE_PX)
    if not config.reads_pixels:
        return [frame.resize(size) for frame in frames]
    return [ImageOps.fit(frame, size) for frame in frames]


def _overlaid(frame: Image.Image, heat: np.ndarray) -> Image.Image:
    """Tint a frame from blue, where its heat is lowest, through green to red."""
    heat = (heat - heat.min()) / max(np.ptp(heat), 1e-9)  # from 0 to 1
    red = heat
    green = 1 - np.abs(2 * heat - 1)
    blue = 1 - heat
    colours = 255 * np.stack([red, green, blue], axis=2)
    tint = Image.fromarray(colours.astype(np.uint8))
    return Image.blend(frame, tint, _HEAT_OPACITY)
