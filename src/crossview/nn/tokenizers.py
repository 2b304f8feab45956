"""Any modality as tokens (B, N, W). Those that take `valid` pass a batch's padding on."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crossview.nn.tokens import Tokens


def _tokens(values: Tensor, valid: Tensor | None) -> Tokens:
    return Tokens.whole(values) if valid is None else Tokens(values, valid)


class TextTokenizer(nn.Module):
    """Words or sub-words, from a table."""

    def __init__(self, vocabulary: int, width: int, padding_id: int = 0) -> None:
        super().__init__()
        self.table, self.padding_id = nn.Embedding(vocabulary, width, padding_id), padding_id

    def forward(self, ids: Tensor) -> Tokens:
        """(B, N)"""
        return Tokens(self.table(ids), ids != self.padding_id)


class FeatureTokenizer(nn.Module):
    """Tokens that another network has described, such as the frames of a video."""

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(features, width)

    def forward(self, features: Tensor, valid: Tensor | None = None) -> Tokens:
        """(B, N, F)"""
        return _tokens(self.linear(features), valid)


class PatchTokenizer(nn.Module):
    """Square patches of a picture or a spectrogram, row by row."""

    def __init__(self, width: int, patch_size: int = 16, channels: int = 3) -> None:
        super().__init__()
        self.linear = nn.Conv2d(channels, width, patch_size, patch_size)

    def forward(self, pictures: Tensor) -> Tokens:
        """(B, C, H, W) → HW / P² tokens"""
        return Tokens.whole(self.linear(pictures).flatten(2).mT)


class RegionTokenizer(nn.Module):
    """Detected regions: what each looks like, plus where it is and how large."""

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.content, self.place = nn.Linear(features, width), nn.Linear(5, width)

    def forward(self, features: Tensor, boxes: Tensor, valid: Tensor | None = None) -> Tokens:
        """(B, N, F), and (B, N, 4): left, top, right and bottom as shares of the picture"""
        area = (boxes[..., 2:] - boxes[..., :2]).prod(dim=-1, keepdim=True)
        return _tokens(self.content(features) + self.place(torch.cat([boxes, area], dim=-1)), valid)


class WindowTokenizer(nn.Module):
    """Windows of frames that do not overlap, each through a 3D network: (n, C, window, H, W) → (n, features)."""

    def __init__(self, network: nn.Module, features: int, width: int, window: int = 16) -> None:
        super().__init__()
        self.network, self.linear, self.window = network, nn.Linear(features, width), window

    def forward(self, clips: Tensor) -> Tokens:
        """(B, C, T, H, W) → T // window tokens"""
        windows = clips.unfold(2, self.window, self.window).permute(
            0, 2, 1, 5, 3, 4
        )  # (B, N, C, window, H, W)
        return Tokens.whole(
            self.linear(self.network(windows.flatten(0, 1))).unflatten(0, windows.shape[:2])
        )


class TubeTokenizer(nn.Module):
    """Patches that run through several frames."""

    def __init__(
        self, width: int, frames: int = 2, patch_size: int = 16, channels: int = 3
    ) -> None:
        super().__init__()
        tube = (frames, patch_size, patch_size)
        self.linear = nn.Conv3d(channels, width, tube, tube)

    def forward(self, clips: Tensor) -> Tokens:
        """(B, C, T, H, W) → THW / (t P²) tokens"""
        return Tokens.whole(self.linear(clips).flatten(2).mT)


class SoundTokenizer(nn.Module):
    """A few neighbouring frames of a log-mel spectrogram, such as `crossview.media.spectra.log_mel` makes."""

    def __init__(self, width: int, bands: int = 64, frames: int = 4) -> None:
        super().__init__()
        self.linear, self.frames = nn.Linear(frames * bands, width), frames

    def forward(self, spectra: Tensor, valid: Tensor | None = None) -> Tokens:
        """(B, T, bands) → T / frames tokens, rounded up"""
        spectra, valid = _tokens(spectra, valid)
        spectra = F.pad(
            spectra.masked_fill(~valid[..., None], 0), (0, 0, 0, -spectra.shape[1] % self.frames)
        )
        stacked = spectra.reshape(spectra.shape[0], -1, self.linear.in_features)
        return Tokens(self.linear(stacked), valid[:, :: self.frames])


class PointTokenizer(nn.Module):
    """The points of a pose, a cloud or a sketch. They are coordinates already, so they need no positions."""

    def __init__(self, width: int, dimensions: int = 2, states: int = 0, strokes: int = 0) -> None:
        super().__init__()
        self.linear = nn.Linear(dimensions, width)
        self.states, self.strokes = nn.Embedding(states, width), nn.Embedding(strokes, width)

    def forward(
        self,
        points: Tensor,
        valid: Tensor | None = None,
        states: Tensor | None = None,
        strokes: Tensor | None = None,
    ) -> Tokens:
        """(B, N, dimensions). states (B, N) name the pen's state or the joint, and strokes (B, N) the stroke."""
        values = self.linear(points)
        for table, ids in [(self.states, states), (self.strokes, strokes)]:
            values = values if ids is None else values + table(ids)
        return _tokens(values, valid)


class GraphTokenizer(nn.Module):
    """The nodes of a graph, after some rounds of hearing from their neighbours."""

    def __init__(self, features: int, width: int, rounds: int = 2) -> None:
        super().__init__()
        self.linear = nn.Linear(features, width)
        self.rounds = nn.ModuleList(nn.Linear(width, width) for _ in range(rounds))

    def forward(self, nodes: Tensor, edges: Tensor, valid: Tensor | None = None) -> Tokens:
        """(B, N, F), and (B, N, N): the weight with which the row's node hears the column's"""
        values, valid = _tokens(self.linear(nodes), valid)
        edges = edges * valid[:, None, :]
        shares = edges / edges.sum(dim=-1, keepdim=True).clamp(min=1e-6)
        for message in self.rounds:
            values = values + F.gelu(shares @ message(values))
        return Tokens(values, valid)
