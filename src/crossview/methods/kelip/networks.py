"""KELIP's first stage: the masked autoencoder, or MAE (He and others, arXiv 2111.06377).

A picture is split into patches, and most of them are hidden. The image tower encodes the rest, and
a small decoder has to predict the pixels of the hidden ones.

Shapes: B pictures, S pixels along a picture's side, P pixels along a patch's side, G patches along
a picture's side, N = G² patches, K of them visible, W the tower's width, Wd the decoder's.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from crossview.nn import Block, ImageTower
from crossview.nn.towers import standardise

_COLOUR_CHANNELS = 3
_VARIANCE_EPSILON = 1e-6  # keeps a patch of one flat colour from being divided by zero
_MASK_TOKEN_STD = 0.02
_DECODER_POSITION_STD = 0.2


def split_patches(images: Tensor, patch_size: int) -> Tensor:
    """Split images (B, 3, S, S) into patches (B, N, P·P·3), row by row."""
    batch_size, channels, image_size, _ = images.shape
    grid_side = image_size // patch_size
    grid = images.reshape(batch_size, channels, grid_side, patch_size, grid_side, patch_size)
    grid = grid.permute(0, 2, 4, 3, 5, 1)  # (B, G, G, P, P, 3)
    return grid.reshape(batch_size, grid_side**2, patch_size**2 * channels)


def join_patches(patches: Tensor) -> Tensor:
    """Join patches (B, N, P·P·3) into images (B, 3, S, S). This undoes `split_patches`."""
    batch_size, patch_count, values_per_patch = patches.shape
    grid_side = math.isqrt(patch_count)
    patch_size = math.isqrt(values_per_patch // _COLOUR_CHANNELS)
    image_size = grid_side * patch_size
    grid = patches.reshape(batch_size, grid_side, grid_side, patch_size, patch_size, -1)
    grid = grid.permute(0, 5, 1, 3, 2, 4)  # (B, 3, G, P, G, P)
    return grid.reshape(batch_size, _COLOUR_CHANNELS, image_size, image_size)


def mae_loss(prediction: Tensor, target: Tensor, hidden: Tensor) -> Tensor:
    """Return each picture's loss (B,), which counts only its hidden patches.

        L_mae = mean over hidden patches of mean over pixels of (prediction - target)²

    `prediction` and `target` are (B, N, P·P·3), and `hidden` is (B, N).
    """
    patch_errors = (prediction - target).square().mean(dim=2)  # (B, N)
    hidden_error = (patch_errors * hidden).sum(dim=1)  # (B,)
    return hidden_error / hidden.sum(dim=1)


class _Patches(NamedTuple):
    """A batch's patches, with the mean and the deviation by which each one's target is scaled."""

    values: Tensor  # (B, N, P·P·3)
    mean: Tensor | float  # (B, N, 1)
    deviation: Tensor | float  # (B, N, 1)


class MaskedAutoencoder(nn.Module):
    """An image tower that sees only the visible patches, and a decoder that fills in the rest.

    The decoder is thrown away after training. `width`, `layers` and `heads` are its sizes.

    The methods take pictures as `pixels` (B, S, S, 3), with values from 0 to 255. The mask is given
    as `order` (B, N), a permutation of each picture's patches, of which the first K are visible.
    """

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
        self.tower = tower
        self.normalise_target = normalise_target

        token_count = len(tower.positions)
        # A tower has one class token or none. It comes before the patches, and is never hidden.
        self.class_token_count = int(tower.has_class)
        self.patch_count = token_count - self.class_token_count  # N
        self.visible_count = max(1, int(self.patch_count * (1 - mask_ratio)))  # K

        self.to_decoder = nn.Linear(tower.config.width, width)
        self.mask_token = nn.Parameter(torch.randn(width) * _MASK_TOKEN_STD)
        self.positions = nn.Parameter(torch.randn(token_count, width) * _DECODER_POSITION_STD)
        blocks = [Block(width, heads, ffn_width=4 * width) for _ in range(layers)]
        self.blocks = nn.Sequential(*blocks)
        self.norm = nn.LayerNorm(width)
        self.to_pixels = nn.Linear(width, _COLOUR_CHANNELS * tower.config.patch_size**2)

    def forward(self, pixels: Tensor, order: Tensor) -> Tensor:
        """Return L_mae for each picture: (B,)."""
        encoded = self.encode(pixels, order)
        prediction = self.decode(encoded, order)
        return mae_loss(prediction, self.target(pixels), self.hidden(order))

    def hidden(self, order: Tensor) -> Tensor:
        """Return which patches the tower does not see: (B, N)."""
        position_in_order = order.argsort(dim=1)  # (B, N)
        return position_in_order >= self.visible_count

    def encode(self, pixels: Tensor, order: Tensor) -> Tensor:
        """Return the tower's states for the class token and the visible patches: (B, 1 + K, W)."""
        # The positions are added here, before any patch is dropped.
        all_tokens = self.tower.embed(pixels)  # (B, 1 + N, W)
        visible = self._visible_indices(order, width=all_tokens.shape[2])
        tokens = all_tokens.gather(1, visible)  # (B, 1 + K, W)
        for block in self.tower.blocks:
            tokens = block(tokens)
        return self.tower.norm(tokens)

    def decode(self, encoded: Tensor, order: Tensor) -> Tensor:
        """Predict every patch (B, N, P·P·3) from what `encode` returned."""
        visible_tokens = self.to_decoder(encoded)  # (B, 1 + K, Wd)
        batch_size, _, width = visible_tokens.shape

        # Start from the mask token everywhere, and put each visible token back where it was.
        mask_token = self.mask_token.to(visible_tokens.dtype)
        mask_tokens = mask_token.expand(batch_size, len(self.positions), -1)  # (B, 1 + N, Wd)
        tokens = mask_tokens.scatter(1, self._visible_indices(order, width), visible_tokens)

        states = self.norm(self.blocks(tokens + self.positions))  # (B, 1 + N, Wd)
        predictions = self.to_pixels(states)  # (B, 1 + N, P·P·3)
        return predictions[:, self.class_token_count :]

    def target(self, pixels: Tensor) -> Tensor:
        """Return what the decoder should predict for every patch: (B, N, P·P·3).

        With `normalise_target`, that is (patch - its mean) / sqrt(its variance + 1e-6).
        """
        patches = self._patches_of(pixels)
        return (patches.values - patches.mean) / patches.deviation

    @torch.no_grad()
    def reconstruct(self, pixels: Tensor, order: Tensor) -> tuple[Tensor, Tensor]:
        """Return what the tower saw, and the same with the gaps filled in: bytes (B, S, S, 3) each.

        With normalised targets, a hidden patch has its brightness and contrast from the original.
        """
        patches = self._patches_of(pixels)
        prediction = self.decode(self.encode(pixels, order), order)
        predicted_patches = prediction * patches.deviation + patches.mean
        blank_patches = torch.zeros_like(patches.values)

        is_hidden = self.hidden(order)[..., None]  # (B, N, 1)
        with_gaps = torch.where(is_hidden, blank_patches, patches.values)
        filled_in = torch.where(is_hidden, predicted_patches, patches.values)
        return self._as_pictures(with_gaps), self._as_pictures(filled_in)

    def _visible_indices(self, order: Tensor, width: int) -> Tensor:
        """Return where the visible tokens sit among all tokens, for `gather`: (B, 1 + K, width)."""
        class_index = order.new_zeros(len(order), self.class_token_count)  # (B, 1) or (B, 0)
        patch_indices = order[:, : self.visible_count] + self.class_token_count  # (B, K)
        indices = torch.cat([class_index, patch_indices], dim=1)
        return indices[..., None].expand(-1, -1, width)

    def _patches_of(self, pixels: Tensor) -> _Patches:
        config = self.tower.config
        values = split_patches(standardise(pixels, config), config.patch_size)
        if not self.normalise_target:
            return _Patches(values, mean=0.0, deviation=1.0)
        mean = values.mean(dim=2, keepdim=True)
        variance = values.var(dim=2, keepdim=True)
        return _Patches(values, mean, deviation=(variance + _VARIANCE_EPSILON).sqrt())

    def _as_pictures(self, patches: Tensor) -> Tensor:
        """Join patches (B, N, P·P·3) and undo `standardise`, which gives bytes (B, S, S, 3)."""
        colour_mean = torch.tensor(self.tower.config.mean, device=patches.device)
        colour_std = torch.tensor(self.tower.config.std, device=patches.device)
        standardised = join_patches(patches).permute(0, 2, 3, 1)  # (B, S, S, 3)
        pixels = (standardised * colour_std + colour_mean) * 255
        return pixels.clamp(0, 255).byte()
