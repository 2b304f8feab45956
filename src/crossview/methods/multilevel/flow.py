"""The input of the motion stream: how each part of the picture moves, from many tiny frames.

An image tower is too slow to read more than a frame a second, and sees no motion in one frame.
The *dense* frames here come eight times as often, but in grey and at 32 × 32 pixels.

Shapes: N dense frames, S the side of one, T steps of a window, G cells along a side.
"""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from crossview.methods.multilevel.crops import cropped

PICTURES_PER_STEP = 16  # are decoded. A window reads half of them, and its second view the rest
DECODE_SIDE_PX = 64
CELLS = 8  # G
FLOW_WIDTH = 2 * CELLS**2  # the numbers in one step's flow

_SIDE_PX = 32  # S
_FAINT_TEXTURE = 1e-3  # a squared slope of brightness. In flatter cells, the flow fades to zero


def window_flow(pictures: Sequence[Image.Image], crop: np.ndarray | None = None) -> np.ndarray:
    """Return how many pixels each cell moves right and down in each step: (T, FLOW_WIDTH).

    Args:
        pictures: PICTURES_PER_STEP for each step, evenly spread over the window.
        crop: the box of the window's second view. That view shares no frame with the window
            itself, so the two agree only where something really moves.
    """
    positions = _positions_of_new_frames(pictures)
    if crop is None:
        positions = positions[::2]
        chosen = [pictures[position] for position in positions]
    else:
        positions = positions[1::2]
        chosen = [cropped(pictures[position], crop) for position in positions]

    step_count = len(pictures) // PICTURES_PER_STEP
    by_step = np.zeros((step_count, 2, CELLS, CELLS), np.float32)
    if len(chosen) > 1:
        frames = np.stack([_dense_frame(picture) for picture in chosen])
        middles = (positions[:-1] + positions[1:]) // 2
        np.add.at(by_step, middles // PICTURES_PER_STEP, normal_flow(frames))
    return by_step.reshape(step_count, FLOW_WIDTH)


def normal_flow(frames: np.ndarray) -> np.ndarray:
    """Return the cells' motion (N - 1, 2, G, G) from each of some frames (N, S, S) to the next.

    It is the motion across a cell's edges, and changes its sign if the frames are reversed:

        flow = -mean(change × slope) / (mean(|slope|²) + a small constant)
    """
    changes = np.diff(frames, axis=0)  # (N - 1, S, S)
    halfway = (frames[:-1] + frames[1:]) / 2
    slope_down, slope_right = np.gradient(halfway, axis=(1, 2))
    texture = _cell_means(slope_right**2 + slope_down**2) + _FAINT_TEXTURE
    right = -_cell_means(changes * slope_right) / texture
    down = -_cell_means(changes * slope_down) / texture
    return np.stack([right, down], axis=1)


def _positions_of_new_frames(pictures: Sequence[Image.Image]) -> np.ndarray:
    """Leave out each picture that repeats the one before, as many do in a short clip."""
    positions = [0]
    for position in range(1, len(pictures)):
        if pictures[position] != pictures[position - 1]:
            positions.append(position)
    return np.array(positions)


def _dense_frame(picture: Image.Image) -> np.ndarray:
    """Return the picture's brightness (S, S), from 0 to 1."""
    small = picture.convert("L").resize((_SIDE_PX, _SIDE_PX), Image.Resampling.BILINEAR)
    return np.asarray(small, np.float32) / 255


def _cell_means(values: np.ndarray) -> np.ndarray:
    """Average values (N, S, S) over each cell: (N, G, G)."""
    cell_side = _SIDE_PX // CELLS
    by_cell = values.reshape(-1, CELLS, cell_side, CELLS, cell_side)
    return by_cell.mean(axis=(2, 4))
