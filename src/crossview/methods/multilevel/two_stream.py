"""The backbone of the `default` preset: one stream for what is seen, and one for how it moves.

The appearance stream reads a frozen image tower's vectors of a few frames, and is the high level.
The motion stream reads the flow of many tiny frames (`flow.py`), and has the low and mid levels.
Before training, the descriptor is exactly the mean of the frames' vectors.

Shapes: B clips, T steps of time, D the width of a frame's vector, M remembered videos, K directions
that are scaled, G cells along a side, E the width of a clip's overall flow.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crossview.methods.multilevel.backbones import LevelMaps, conv_norm_relu, pooled
from crossview.methods.multilevel.config import MultiLevelConfig
from crossview.methods.multilevel.flow import CELLS, FLOW_WIDTH

_SCALED_DIRECTIONS = 64  # K
_OVERALL_CELLS = 4  # along a side
_OVERALL_FLOW_WIDTH = 2 * _OVERALL_CELLS**2  # E

# A shorter drift or flow is not stretched to unit length, so a still clip has next to none.
_FAINT_DRIFT = 0.05
_FAINT_FLOW = 0.1

# Multiples of the learning rate. These few numbers have to go much further than a weight does.
RATE_FACTORS = {"centring": 50.0, "log_scales": 10.0, "pull": 50.0, "order_shares": 50.0}


def neighbour_weights(clips: Tensor, videos: Tensor, count: int) -> Tensor:
    """Return how much each clip (B, D) is a neighbour of each video (M, D): (B, M).

    All are unit vectors. A video's radius reaches to the `count`-th nearest of the other videos,
    and a clip's weight is how far inside that radius it lies. So one that is like none of the
    videos has no neighbours. The nearest video counts only as much as the second, because it may
    be the clip itself.
    """
    rank = min(count + 1, len(videos))  # each video is the nearest to itself
    radii = (videos @ videos.T).topk(rank).values[:, -1]  # (M,), as cosines
    cosines = clips @ videos.T  # (B, M)
    second_best = cosines.topk(min(2, len(videos))).values[:, -1:]  # (B, 1)
    return (torch.minimum(cosines, second_best) - radii).relu()


class AppearanceStream(nn.Module):
    """Learns which differences between frames matter, and which videos belong together.

    `remember` fills the buffers from the training videos. They have no effect until the three
    parameters have moved away from zero.
    """

    centre: Tensor  # (D,): the mean vector of a frame
    directions: Tensor  # (D, K): those in which the frames of one window differ most
    videos: Tensor  # (M, D): the mean vector of a window of each remembered video

    def __init__(self, width: int, video_count: int, neighbours: int) -> None:
        super().__init__()
        self.neighbours = neighbours
        direction_count = min(width, _SCALED_DIRECTIONS)
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("directions", torch.zeros(width, direction_count))
        self.register_buffer("videos", torch.zeros(video_count, width))
        self.centring = nn.Parameter(torch.zeros(()))  # how much of the centre is taken away
        self.log_scales = nn.Parameter(torch.zeros(direction_count))
        self.pull = nn.Parameter(torch.zeros(()))  # of a clip towards its neighbours, from 0 to 1

    def remember(self, frames: Tensor, augmented_frames: Tensor) -> None:
        """Fill the buffers from a window (M, T, D) of each video, and from its second view."""
        self.videos = frames.mean(dim=1)
        self.centre = self.videos.mean(dim=0)
        all_frames = torch.cat([frames, augmented_frames], dim=1)
        differences = all_frames - all_frames.mean(dim=1, keepdim=True)
        differences = differences.flatten(0, 1)
        _, weakest_first = torch.linalg.eigh(differences.T @ differences)
        self.directions = weakest_first[:, -len(self.log_scales) :].contiguous()

    def forward(self, vectors: Tensor) -> Tensor:
        """Return vectors (…, D) centred, and shrunk or stretched along each of the directions."""
        centred = vectors - self.centring * self.centre
        changes = (centred @ self.directions) * self.log_scales.expm1()  # (…, K)
        return centred + changes @ self.directions.T

    def pulled(self, clips: Tensor) -> Tensor:
        """Return clips (B, D) that went through `forward`, moved towards their neighbours.

        The results have unit length. Only `pull` gets a gradient from them.
        """
        with torch.no_grad():
            clips = F.normalize(clips)
            videos = F.normalize(self(self.videos))
            towards_neighbours = neighbour_weights(clips, videos, self.neighbours) @ videos
        return F.normalize(clips + self.pull * towards_neighbours)


class MotionStream(nn.Module):
    """Two 3D convolutions over the flow, each of which halves the cells along a side."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.low = conv_norm_relu(2, width, kernel=(3, 3, 3), stride=(1, 2, 2))
        self.mid = conv_norm_relu(width, width, kernel=(3, 3, 3), stride=(1, 2, 2))
        mid_cells = (CELLS // 4) ** 2
        self.correction = nn.Linear(width * mid_cells, _OVERALL_FLOW_WIDTH, bias=False)
        nn.init.zeros_(self.correction.weight)

    def forward(self, flow: Tensor) -> tuple[Tensor, Tensor]:
        """Return the low and the mid level's maps for flow (B, 2, T, G, G)."""
        low = self.low(flow)
        return low, self.mid(low)

    def overall(self, flow: Tensor) -> Tensor:
        """Return the mean (B, E) of flow (B, 2, T, G, G), with a correction from the mid level.

        For the same clips played backwards, the result is exactly the opposite.
        """
        mean_flow = F.adaptive_avg_pool2d(flow.mean(dim=2), _OVERALL_CELLS).flatten(1)
        _, mid = self(torch.cat([flow, -flow.flip(2)]))
        forwards, backwards = mid.mean(dim=2).flatten(1).chunk(2)
        return mean_flow + self.correction(forwards - backwards)


class TwoStreams(nn.Module):
    """Both streams. Each step of a clip holds a frame's vector and then the step's flow."""

    def __init__(self, config: MultiLevelConfig) -> None:
        super().__init__()
        self.vector_width = config.picture_width
        self.order_weight = config.order_weight
        self.widths = (config.width, config.width, config.picture_width)
        self.appearance = AppearanceStream(
            config.picture_width, config.remembered_videos, config.neighbours
        )
        self.motion = MotionStream(config.width)
        # How much of `order_weight` the drift and the flow get, each from 0 to 1.
        self.order_shares = nn.Parameter(torch.zeros(2))

    def forward(self, clips: Tensor) -> LevelMaps:
        """Return the levels of clips (B, T, D + FLOW_WIDTH)."""
        vectors, flow = self.split(clips)
        low, mid = self.motion(flow)
        frames = self.appearance(vectors) * self.vector_width**0.5  # a mean square of about 1
        return LevelMaps(low, mid, high=frames.mT[..., None, None])

    def split(self, clips: Tensor) -> tuple[Tensor, Tensor]:
        """Return the clips' frame vectors (B, T, D) and their flow (B, 2, T, G, G)."""
        vectors, flow = clips.float().split([self.vector_width, FLOW_WIDTH], dim=2)
        return vectors, flow.unflatten(2, (2, CELLS, CELLS)).transpose(1, 2)

    def changes(self, clips: Tensor) -> tuple[Tensor, Tensor]:
        """Return the two things that tell clips from their reverse, each at most of unit length.

        The drift (B, D) leads from what the early frames show to what the late ones do. The other
        is the overall flow (B, E).
        """
        vectors, flow = self.split(clips)
        early_to_late = torch.linspace(-1, 1, vectors.shape[1]).to(vectors)
        drift = early_to_late @ vectors / early_to_late.abs().sum()
        overall_flow = self.motion.overall(flow)
        return F.normalize(drift, eps=_FAINT_DRIFT), F.normalize(overall_flow, eps=_FAINT_FLOW)

    def describe(self, clips: Tensor) -> Tensor:
        """Return the clips' unit descriptors (B, 2D + E): appearance, drift and overall flow."""
        appearance = self.appearance.pulled(pooled(self(clips).high))
        drift, flow = self.changes(clips)
        # A cosine multiplies two descriptors, so the roots make it linear in the shares.
        drift_weight, flow_weight = self.order_weight * self.order_shares.sqrt()
        joined = torch.cat([appearance, drift_weight * drift, flow_weight * flow], dim=1)
        return F.normalize(joined)

    def keep_in_bounds_(self) -> None:
        """Hold the pull and the shares between 0 and 1, as is due after each step."""
        self.appearance.pull.data.clamp_(0, 1)
        self.order_shares.data.clamp_(0, 1)
