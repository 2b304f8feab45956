"""The Swin Transformer (arXiv 2103.14030), as an image tower. Shapes: B batch, G patches a side, W width."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from crossview.methods.cclm.config import SwinConfig
from crossview.nn.blocks import Block
from crossview.nn.positions import resize_positions
from crossview.nn.towers import standardise, with_regions


class WindowBlock(nn.Module):
    """A block that attends within square windows. Shifted ones straddle the borders of the unshifted."""

    def __init__(self, width: int, heads: int, window: int, shift: int) -> None:
        super().__init__()
        self.window, self.shift = window, shift
        self.block = Block(width, heads, 4 * width)
        self.offset_bias = nn.Parameter(torch.zeros((2 * window - 1) ** 2, heads))

    def forward(self, grid: Tensor) -> Tensor:
        """(B, G, G, W) → (B, G, G, W)"""
        side, window, shift = int(grid.shape[1]), self.window, self.shift
        windows = self._windows(grid.roll((-shift, -shift), (1, 2)))  # (B, windows, window², W)
        mask = self._mask(side).repeat(grid.shape[0], 1, 1, 1) if shift else self._bias()
        mixed = self.block(windows.flatten(0, 1), mask)
        mixed = mixed.reshape(
            -1, side // window, side // window, window, window, int(grid.shape[3])
        )
        return mixed.transpose(2, 3).reshape(grid.shape).roll((shift, shift), (1, 2))

    def _windows(self, grid: Tensor) -> Tensor:
        count, width = int(grid.shape[1]) // self.window, int(grid.shape[3])
        split = grid.reshape(-1, count, self.window, count, self.window, width).transpose(2, 3)
        return split.reshape(-1, count**2, self.window**2, width)

    def _bias(self) -> Tensor:
        """A learned logit for each offset between two patches → (1, heads, window², window²)."""
        places = torch.arange(self.window**2, device=self.offset_bias.device)
        down, across = (
            axis[:, None] - axis + self.window - 1
            for axis in (places // self.window, places % self.window)
        )
        return self.offset_bias[down * (2 * self.window - 1) + across].permute(2, 0, 1)[None]

    def _mask(self, side: int) -> Tensor:
        """Patches that the roll brought round from the far edge are no neighbours → (windows, heads, N, N)."""
        wrapped = (torch.arange(side, device=self.offset_bias.device) >= side - self.shift).long()
        zones = self._windows((2 * wrapped[:, None] + wrapped)[None, :, :, None])[
            0
        ]  # (windows, N, 1)
        return self._bias() + torch.where(zones == zones.mT, 0.0, -torch.inf)[:, None]


class Merge(nn.Module):
    """Four patches become one of twice the width."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.linear = (
            nn.LayerNorm(4 * width),
            nn.Linear(4 * width, 2 * width, bias=False),
        )

    def forward(self, grid: Tensor) -> Tensor:
        corners = [grid[:, row::2, column::2] for column in (0, 1) for row in (0, 1)]
        return self.linear(self.norm(torch.cat(corners, dim=-1)))


class SwinTower(nn.Module):
    """It has only the cut at depth 0."""

    def __init__(self, config: SwinConfig) -> None:
        super().__init__()
        self.config, shrink = config, 2 ** (len(config.depths) - 1)
        width, heads, side = (
            config.width // shrink,
            config.heads // shrink,
            config.image_size // config.patch_size,
        )
        self.patches = nn.Conv2d(3, width, config.patch_size, config.patch_size)
        self.input_norm = nn.LayerNorm(width)
        self.stages = nn.Sequential()
        for number, depth in enumerate(config.depths):
            shift = config.window // 2 if side > config.window else 0
            stage = nn.Sequential(
                *(WindowBlock(width, heads, config.window, shift * (n % 2)) for n in range(depth))
            )
            if number < len(config.depths) - 1:
                stage.add_module("merge", Merge(width))
                width, heads, side = 2 * width, 2 * heads, side // 2
            self.stages.append(stage)
        self.norm = nn.LayerNorm(width)
        self.projection = nn.Linear(width, config.output_width)

    def forward(self, pixels: Tensor) -> Tensor:
        """(B, S, S, 3) with values from 0 to 255 → (B, D), not normalised."""
        return self.projection(self.lower(pixels, 0))

    def lower(self, pixels: Tensor, depth: int) -> Tensor:
        return self.final_tokens(pixels)[:, 0]

    def final_tokens(self, pixels: Tensor, side: int | None = None) -> Tensor:
        """(B, S, S, 3) → (B, 1 + N, W): the mean patch, then the patches or their regions."""
        grid = self.input_norm(self.patches(standardise(pixels, self.config)).permute(0, 2, 3, 1))
        patches = self.norm(self.stages(grid)).flatten(1, 2)
        return with_regions(patches.mean(dim=1, keepdim=True), patches, side)


def resized_swin(tower: SwinTower, image_size: int) -> SwinTower:
    """The same tower for pictures of another size. Its windows grow with them, as from 7 at 224 to 12 at 384."""
    window = max(1, round(tower.config.window * image_size / tower.config.image_size))
    config = replace(
        tower.config,
        image_size=tower.config.image_size * window // tower.config.window,
        window=window,
    )
    state = tower.state_dict()
    state |= {
        key: resize_positions(bias, 2 * window - 1)
        for key, bias in state.items()
        if "offset_bias" in key
    }
    (resized := SwinTower(config)).load_state_dict(state)
    return resized
