"""Stage 1: the masked autoencoder (He and others, arXiv 2111.06377).

Shapes: B pictures, N patches, K of them visible, P patch side, W width.
"""

import math

import torch
from torch import Tensor, nn

from crossview.nn import Block, ImageTower
from crossview.nn.towers import standardise


def split_patches(images: Tensor, side: int) -> Tensor:
    """(B, 3, S, S) → (B, N, P·P·3), row by row"""
    batch, channels, size, _ = images.shape
    grid = images.reshape(batch, channels, size // side, side, size // side, side)
    return grid.permute(0, 2, 4, 3, 5, 1).reshape(
        batch, (size // side) ** 2, side * side * channels
    )


def join_patches(patches: Tensor) -> Tensor:
    """(B, N, P·P·3) → (B, 3, S, S)"""
    batch, count, values = patches.shape
    across, side = math.isqrt(count), math.isqrt(values // 3)
    grid = patches.reshape(batch, across, across, side, side, 3)
    return grid.permute(0, 5, 1, 3, 2, 4).reshape(batch, 3, across * side, across * side)


def mae_loss(prediction: Tensor, target: Tensor, hidden: Tensor) -> Tensor:
    """Squared error over the hidden patches only: (B, N, ·), (B, N, ·), (B, N) → (B,)."""
    return ((prediction - target).square().mean(dim=2) * hidden).sum(dim=1) / hidden.sum(dim=1)


class MaskedAutoencoder(nn.Module):
    """The tower sees the visible patches only. A decoder, thrown away afterwards, fills in the rest."""

    def __init__(
        self,
        tower: ImageTower,
        mask_ratio: float = 0.75,
        width: int = 512,
        layers: int = 8,
        heads: int = 16,
        normalise_target: bool = True,
    ) -> None:
        super().__init__()
        self.tower, self.normalise_target = tower, normalise_target
        self.first_patch = int(tower.has_class)  # the class token, if there is one, is never hidden
        self.patch_count = len(tower.positions) - self.first_patch
        self.visible_count = max(1, int(self.patch_count * (1 - mask_ratio)))
        self.to_decoder = nn.Linear(tower.config.width, width)
        self.mask_token = nn.Parameter(torch.randn(width) * 0.02)
        self.positions = nn.Parameter(torch.randn(len(tower.positions), width) * 0.2)
        self.blocks = nn.Sequential(*(Block(width, heads, 4 * width) for _ in range(layers)))
        self.norm = nn.LayerNorm(width)
        self.to_pixels = nn.Linear(width, 3 * tower.config.patch_size**2)

    def forward(self, pixels: Tensor, order: Tensor) -> Tensor:
        """Each picture's loss (B,). order (B, N) permutes the patches, and the first K of it are visible."""
        return mae_loss(
            self.decode(self.encode(pixels, order), order), self.target(pixels), self.hidden(order)
        )

    def hidden(self, order: Tensor) -> Tensor:
        """(B, N), true for the patches that the tower does not see."""
        return order.argsort(dim=1) >= self.visible_count

    def encode(self, pixels: Tensor, order: Tensor) -> Tensor:
        """(B, S, S, 3) → the class token and the visible patches (B, 1 + K, W)"""
        tokens = self.tower.embed(pixels)  # the positions are in before any patch is dropped
        tokens = tokens.gather(1, self._kept(order, tokens.shape[2]))
        for block in self.tower.blocks:
            tokens = block(tokens)
        return self.tower.norm(tokens)

    def decode(self, encoded: Tensor, order: Tensor) -> Tensor:
        """→ every patch's pixels (B, N, P·P·3)"""
        seen = self.to_decoder(encoded)
        gaps = self.mask_token.to(seen.dtype).expand(len(seen), len(self.positions), -1)
        tokens = gaps.scatter(1, self._kept(order, seen.shape[2]), seen) + self.positions
        return self.to_pixels(self.norm(self.blocks(tokens)))[:, self.first_patch :]

    def target(self, pixels: Tensor) -> Tensor:
        patches, mean, deviation = self._patch_statistics(pixels)
        return (patches - mean) / deviation

    @torch.no_grad()
    def reconstruct(self, pixels: Tensor, order: Tensor) -> tuple[Tensor, Tensor]:
        """What the tower saw, and that with the gaps filled in: two of uint8 (B, S, S, 3).

        With normalised targets, a hidden patch's brightness and contrast are taken from the original.
        """
        patches, mean, deviation = self._patch_statistics(pixels)
        predicted = self.decode(self.encode(pixels, order), order) * deviation + mean
        hidden, config = self.hidden(order)[..., None], self.tower.config
        colour_mean, colour_std = (
            torch.tensor(v, device=pixels.device) for v in (config.mean, config.std)
        )
        masked, filled = (
            (
                (
                    join_patches(torch.where(hidden, fill, patches)).permute(0, 2, 3, 1)
                    * colour_std
                    + colour_mean
                )
                * 255
            )
            for fill in (torch.zeros_like(patches), predicted)
        )
        return masked.clamp(0, 255).byte(), filled.clamp(0, 255).byte()

    def _kept(self, order: Tensor, width: int) -> Tensor:
        """Where the tokens that the tower sees sit in the full sequence: (B, 1 + K, width)."""
        class_place = order.new_zeros(len(order), self.first_patch)
        places = torch.cat([class_place, order[:, : self.visible_count] + self.first_patch], dim=1)
        return places[..., None].expand(-1, -1, width)

    def _patch_statistics(self, pixels: Tensor) -> tuple[Tensor, Tensor | float, Tensor | float]:
        patches = split_patches(
            standardise(pixels, self.tower.config), self.tower.config.patch_size
        )
        if not self.normalise_target:
            return patches, 0.0, 1.0
        return (
            patches,
            patches.mean(dim=2, keepdim=True),
            (patches.var(dim=2, keepdim=True) + 1e-6).sqrt(),
        )
