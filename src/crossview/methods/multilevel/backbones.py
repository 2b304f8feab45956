"""Three backbones. Each maps clips to three levels of maps (B, C, T, H, W): low, middle and high."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

Triple = tuple[int, int, int]


def _convolution(
    inputs: int, outputs: int, kernel: Triple, stride: Triple = (1, 1, 1)
) -> nn.Sequential:
    padding = (kernel[0] // 2, kernel[1] // 2, kernel[2] // 2)
    return nn.Sequential(
        nn.Conv3d(inputs, outputs, kernel, stride, padding, bias=False), nn.BatchNorm3d(outputs)
    )


def _unit(
    inputs: int, outputs: int, kernel: Triple = (1, 1, 1), stride: Triple = (1, 1, 1)
) -> nn.Sequential:
    return _convolution(inputs, outputs, kernel, stride).append(nn.ReLU())


class PixelBackbone(nn.Module):
    widths: Triple
    stem: nn.Module
    stages: nn.ModuleList

    def forward(self, clips: Tensor) -> list[Tensor]:
        """(B, T, S, S, 3) with values from 0 to 255"""
        maps = [self.stem((clips.float().permute(0, 4, 1, 2, 3) - 114) / 58)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return maps[-3:]


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = (1, 1, 1) if inputs == outputs else (2, 2, 2)
        self.change = nn.Sequential(
            _unit(inputs, outputs, (3, 3, 3), stride), _convolution(outputs, outputs, (3, 3, 3))
        )
        self.skip = (
            nn.Identity() if inputs == outputs else _convolution(inputs, outputs, (1, 1, 1), stride)
        )

    def forward(self, maps: Tensor) -> Tensor:
        return (self.change(maps) + self.skip(maps)).relu()


class ResNet3d(PixelBackbone):
    """3D ResNet-18 has a width of 64, two blocks a stage and a stem of 7."""

    def __init__(self, width: int, blocks: int, stem: int) -> None:
        super().__init__()
        self.widths = (2 * width, 4 * width, 8 * width)
        self.stem = _unit(3, width, (stem,) * 3, (1, 2, 2)).append(
            nn.MaxPool3d((1, 3, 3), (1, 2, 2), (0, 1, 1))
        )
        self.stages = nn.ModuleList(
            nn.Sequential(
                *(Residual(outputs if block else inputs, outputs) for block in range(blocks))
            )
            for inputs, outputs in zip((width, width, *self.widths), (width, *self.widths))
        )


def _separable(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    """Over space, and then over time."""
    return nn.Sequential(
        _unit(inputs, outputs, (1, kernel, kernel), (1, stride, stride)),
        _unit(outputs, outputs, (kernel, 1, 1)),
    )


class Inception(nn.Module):
    def __init__(self, inputs: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        plain, first_in, first, second_in, second, pooled = widths
        self.width = plain + first + second + pooled
        branches = [
            _unit(inputs, plain),
            _unit(inputs, first_in).append(_separable(first_in, first)),
        ]
        branches.append(_unit(inputs, second_in).append(_separable(second_in, second)))
        self.branches = nn.ModuleList(
            [*branches, nn.Sequential(nn.MaxPool3d(3, 1, 1), _unit(inputs, pooled))]
        )

    def forward(self, maps: Tensor) -> Tensor:
        return torch.cat([branch(maps) for branch in self.branches], dim=1)


class S3d(PixelBackbone):
    """arXiv 1712.04851. Each stage halves time, as in the ResNet, and the stem does not."""

    _STAGES = (
        [(64, 96, 128, 16, 32, 32), (128, 128, 192, 32, 96, 64)],
        [
            (192, 96, 208, 16, 48, 64),
            (160, 112, 224, 24, 64, 64),
            (128, 128, 256, 24, 64, 64),
            (112, 144, 288, 32, 64, 64),
            (256, 160, 320, 32, 128, 128),
        ],
        [(256, 160, 320, 32, 128, 128), (384, 192, 384, 48, 128, 128)],
    )

    def __init__(self) -> None:
        super().__init__()
        pool = nn.MaxPool3d((1, 3, 3), (1, 2, 2), (0, 1, 1))
        self.stem = nn.Sequential(_separable(3, 64, 7, 2), pool, _unit(64, 64), _separable(64, 192))
        self.widths, self.stages, width = (480, 832, 1024), nn.ModuleList(), 192
        for blocks in self._STAGES:
            self.stages.append(stage := nn.Sequential(nn.MaxPool3d(3, 2, 1)))
            for widths in blocks:
                stage.append(block := Inception(width, widths))
                width = block.width


class OverFrozenLevels(nn.Module):
    """A small temporal network over an image tower's levels. Its high level starts as the frames' own vectors."""

    centre: Tensor

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.widths = (width, width, features)
        self.register_buffer("centre", torch.zeros(features))  # of the footage that it learns from
        self.entrances = nn.ModuleList(nn.BatchNorm3d(features, affine=False) for _ in range(2))
        self.narrow = nn.ModuleList(_convolution(features, width, (1, 1, 1)) for _ in range(2))
        self.over_time = nn.ModuleList(_unit(width, width, (3, 1, 1)) for _ in range(2))
        self.widen = nn.Conv3d(width, features, 1)
        for parameter in self.widen.parameters():
            nn.init.zeros_(parameter)

    def forward(self, levels: Tensor) -> list[Tensor]:
        """(B, T, 1 + 2 n², W): for each frame its whole state, and then n × n regions of two lower levels"""
        side, maps = math.isqrt(levels.shape[2] // 2), [levels.new_zeros(())]
        grids = (
            levels[:, :, 1:].float().unflatten(2, (2, side, side)).permute(2, 0, 5, 1, 3, 4)
        )  # (2, B, W, T, n, n)
        for grid, norm, narrow, over_time in zip(
            grids, self.entrances, self.narrow, self.over_time
        ):
            joined = narrow(norm(grid)) + maps[-1]
            maps.append(joined + over_time(joined))
        frames = (
            F.normalize(F.normalize(levels[:, :, 0].float(), dim=2) - self.centre, dim=2)
            * len(self.centre) ** 0.5
        )
        return [*maps[1:], frames.mT[..., None, None] + 0.1 * self.widen(maps[-1])]
