"""What is kept after training: a backbone that describes clips, or with labels, classifies them."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crossview.methods.multilevel.backbones import OverFrozenLevels, ResNet3d, S3d
from crossview.methods.multilevel.config import MultiLevelConfig
from crossview.methods.multilevel.heads import LevelHeads
from crossview.nn import Tokens


class ClipNetwork(nn.Module):
    def __init__(self, config: MultiLevelConfig) -> None:
        super().__init__()
        self.config = config
        self.backbone: OverFrozenLevels | ResNet3d | S3d
        if config.backbone == "frozen":
            self.backbone = OverFrozenLevels(config.picture_width, config.width)
        else:
            self.backbone = (
                S3d()
                if config.backbone == "s3d"
                else ResNet3d(config.width, config.blocks, config.stem)
            )
        self.heads = [
            LevelHeads(width, excited=level < 2) for level, width in enumerate(self.backbone.widths)
        ]
        self.all_heads = nn.ModuleList(
            self.heads
        )  # registers them; the plain list keeps their type
        self.classifier = (
            nn.Linear(self.backbone.widths[2], len(config.labels)) if config.labels else None
        )

    def forward(self, windows: Tokens) -> Tensor:
        """Each video's windows (B, N, T, …) → its unit descriptor (B, D), or its labels' log-probabilities."""
        clips = windows.values[windows.valid]
        each = self.logits(clips).softmax(dim=1) if self.classifier else self.describe(clips)
        spread = each.new_zeros(*windows.valid.shape, each.shape[1]).index_put(
            (windows.valid,), each
        )
        mean = Tokens(spread, windows.valid).mean()
        return mean.log() if self.classifier else F.normalize(mean)

    def logits(self, clips: Tensor) -> Tensor:
        assert self.classifier is not None
        return self.classifier(
            F.dropout(self.backbone(clips)[2].mean(dim=(2, 3, 4)), 0.5, self.training)
        )

    def describe(self, clips: Tensor) -> Tensor:
        """The pooled high level, as published; and with an order_weight, the trend of the timing heads' features."""
        maps = self.backbone(clips)
        pooled = F.normalize(maps[2].mean(dim=(2, 3, 4)))
        if not self.config.order_weight:
            return pooled
        steps = (
            F.normalize(heads.timing(heads(level)), dim=2) for heads, level in zip(self.heads, maps)
        )  # (B, T, D)
        trend = torch.stack(
            [torch.linspace(-1, 1, each.shape[1]).to(each) @ each for each in steps]
        ).sum(dim=0)
        return F.normalize(
            torch.cat([pooled, self.config.order_weight * F.normalize(trend, eps=0.1)], dim=1)
        )
