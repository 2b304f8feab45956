"""What sits on each level: motion excitation, and the three heads. Maps are (B, C, T, H, W)."""

import torch.nn.functional as F
from torch import Tensor, nn

EMBEDDING = 128


class MotionExcitation(nn.Module):
    """Scales each channel at each step by 0.5 to 1.5, by how it changes towards the next step."""

    def __init__(self, width: int) -> None:
        super().__init__()
        narrow = max(width // 16, 2)
        self.squeeze = nn.Sequential(
            nn.Conv3d(width, narrow, 1, bias=False), nn.BatchNorm3d(narrow)
        )
        self.shift = nn.Conv3d(
            narrow, narrow, (1, 3, 3), padding=(0, 1, 1), groups=narrow, bias=False
        )
        self.expand = nn.Sequential(nn.Conv3d(narrow, width, 1, bias=False), nn.BatchNorm3d(width))

    def forward(self, maps: Tensor) -> Tensor:
        squeezed = self.squeeze(maps)
        changes = F.pad(self.shift(squeezed)[:, :, 1:] - squeezed[:, :, :-1], (0, 0, 0, 0, 0, 1))
        return maps * (0.5 + self.expand(changes.mean(dim=(3, 4), keepdim=True)).sigmoid())


class LevelHeads(nn.Module):
    def __init__(self, width: int, excited: bool) -> None:
        super().__init__()
        self.excitation = MotionExcitation(width) if excited else nn.Identity()
        self.contrast, self.graph, self.timing = (
            nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, EMBEDDING))
            for _ in range(3)
        )

    def forward(self, maps: Tensor) -> Tensor:
        """What each head takes: (B, T, C). The excited maps do not go on to the next stage."""
        return self.excitation(maps).mean(dim=(3, 4)).mT
