"""Modules that turn any modality into tokens (B, N, W).

Those that take `valid` (B, N), which is false on padding, pass a batch's padding on.

Shapes: B batch, N tokens, W width, F features, C channels, T frames, and Y and X for a picture's
height and width in pixels.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crossview.nn.tokens import Tokens

_BOX_FEATURES = 5  # left, top, right, bottom and area
_MIN_TOTAL_EDGE_WEIGHT = 1e-6  # so that a node without neighbours does not divide by zero


def _as_tokens(values: Tensor, valid: Tensor | None) -> Tokens:
    if valid is None:
        return Tokens.whole(values)
    return Tokens(values, valid)


class TextTokenizer(nn.Module):
    """A token for each word or sub-word, looked up in a table."""

    def __init__(self, vocabulary: int, width: int, padding_id: int = 0) -> None:
        super().__init__()
        self.table = nn.Embedding(vocabulary, width, padding_id)
        self.padding_id = padding_id

    def forward(self, ids: Tensor) -> Tokens:
        """Turn ids (B, N) into tokens."""
        return Tokens(self.table(ids), ids != self.padding_id)


class FeatureTokenizer(nn.Module):
    """A token for each thing that another network has described, such as a frame of a video."""

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(features, width)

    def forward(self, features: Tensor, valid: Tensor | None = None) -> Tokens:
        """Turn features (B, N, F) into tokens."""
        return _as_tokens(self.linear(features), valid)


class PatchTokenizer(nn.Module):
    """A token for each square patch of a picture or a spectrogram, row by row."""

    def __init__(self, width: int, patch_size: int = 16, channels: int = 3) -> None:
        super().__init__()
        self.linear = nn.Conv2d(channels, width, kernel_size=patch_size, stride=patch_size)

    def forward(self, pictures: Tensor) -> Tokens:
        """Turn pictures (B, C, Y, X) into Y X / patch_size² tokens."""
        grid = self.linear(pictures)  # (B, W, rows, columns)
        return Tokens.whole(grid.flatten(2).mT)


class RegionTokenizer(nn.Module):
    """A token for each detected region: what it looks like, plus where it is and how large."""

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.content = nn.Linear(features, width)
        self.place = nn.Linear(_BOX_FEATURES, width)

    def forward(self, features: Tensor, boxes: Tensor, valid: Tensor | None = None) -> Tokens:
        """Turn the regions' features (B, N, F) and boxes (B, N, 4) into tokens.

        A box is its left, top, right and bottom, as shares of the picture.
        """
        sides = boxes[..., 2:] - boxes[..., :2]  # (B, N, 2)
        area = sides.prod(dim=-1, keepdim=True)  # (B, N, 1)
        geometry = torch.cat([boxes, area], dim=-1)  # (B, N, 5)
        values = self.content(features) + self.place(geometry)
        return _as_tokens(values, valid)


class WindowTokenizer(nn.Module):
    """A token for each window of a clip's frames. The windows do not overlap.

    `network` is a 3D network that describes n windows: (n, C, window, Y, X) → (n, features).
    """

    def __init__(self, network: nn.Module, features: int, width: int, window: int = 16) -> None:
        super().__init__()
        self.network = network
        self.linear = nn.Linear(features, width)
        self.window = window

    def forward(self, clips: Tensor) -> Tokens:
        """Turn clips (B, C, T, Y, X) into T // window tokens."""
        windows = clips.unfold(2, self.window, self.window)  # (B, C, N, Y, X, window)
        windows = windows.permute(0, 2, 1, 5, 3, 4)  # (B, N, C, window, Y, X)
        features = self.network(windows.flatten(0, 1))  # (B N, F)
        values = self.linear(features).unflatten(0, windows.shape[:2])  # (B, N, W)
        return Tokens.whole(values)


class TubeTokenizer(nn.Module):
    """A token for each tube, which is a square patch that runs through several frames."""

    def __init__(
        self, width: int, frames: int = 2, patch_size: int = 16, channels: int = 3
    ) -> None:
        super().__init__()
        tube = (frames, patch_size, patch_size)
        self.linear = nn.Conv3d(channels, width, kernel_size=tube, stride=tube)

    def forward(self, clips: Tensor) -> Tokens:
        """Turn clips (B, C, T, Y, X) into T Y X / (frames patch_size²) tokens."""
        grid = self.linear(clips)  # (B, W, steps in time, rows, columns)
        return Tokens.whole(grid.flatten(2).mT)


class SoundTokenizer(nn.Module):
    """A token for every few neighbouring frames of a log-mel spectrogram.

    `crossview.media.spectra.log_mel` makes such spectrograms.
    """

    def __init__(self, width: int, bands: int = 64, frames: int = 4) -> None:
        super().__init__()
        self.linear = nn.Linear(frames * bands, width)
        self.frames = frames

    def forward(self, spectra: Tensor, valid: Tensor | None = None) -> Tokens:
        """Turn spectra (B, T, bands), with `valid` (B, T), into T / frames tokens, rounded up."""
        spectra, valid = _as_tokens(spectra, valid)
        spectra = spectra.masked_fill(~valid[..., None], 0)
        missing_frames = -spectra.shape[1] % self.frames  # to fill the last token
        spectra = F.pad(spectra, (0, 0, 0, missing_frames))
        batch_size = spectra.shape[0]
        stacked = spectra.reshape(batch_size, -1, self.linear.in_features)  # (B, N, frames bands)
        has_valid_first_frame = valid[:, :: self.frames]  # (B, N)
        return Tokens(self.linear(stacked), has_valid_first_frame)


class PointTokenizer(nn.Module):
    """A token for each point of a pose, a cloud or a sketch.

    Points are coordinates already, so their tokens need no positions.
    """

    def __init__(self, width: int, dimensions: int = 2, states: int = 0, strokes: int = 0) -> None:
        super().__init__()
        self.linear = nn.Linear(dimensions, width)
        self.states = nn.Embedding(states, width)
        self.strokes = nn.Embedding(strokes, width)

    def forward(
        self,
        points: Tensor,
        valid: Tensor | None = None,
        states: Tensor | None = None,
        strokes: Tensor | None = None,
    ) -> Tokens:
        """Turn points (B, N, dimensions) into tokens.

        `states` (B, N) numbers the pen's state or the joint, and `strokes` (B, N) the stroke.
        """
        values = self.linear(points)
        if states is not None:
            values = values + self.states(states)
        if strokes is not None:
            values = values + self.strokes(strokes)
        return _as_tokens(values, valid)


class GraphTokenizer(nn.Module):
    """A token for each node of a graph, after some rounds of messages from its neighbours."""

    def __init__(self, features: int, width: int, rounds: int = 2) -> None:
        super().__init__()
        self.linear = nn.Linear(features, width)
        self.rounds = nn.ModuleList(nn.Linear(width, width) for _ in range(rounds))

    def forward(self, nodes: Tensor, edges: Tensor, valid: Tensor | None = None) -> Tokens:
        """Turn nodes (B, N, F) into tokens.

        `edges` (B, N, N) has the weight that the row's node gives to messages from the column's.
        """
        values, valid = _as_tokens(self.linear(nodes), valid)
        edges = edges * valid[:, None, :]  # padding sends no messages
        total_weights = edges.sum(dim=-1, keepdim=True).clamp(min=_MIN_TOTAL_EDGE_WEIGHT)
        shares = edges / total_weights  # (B, N, N)
        for make_messages in self.rounds:
            received = shares @ make_messages(values)  # (B, N, W)
            values = values + F.gelu(received)
        return Tokens(values, valid)
