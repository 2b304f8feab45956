"""The image and text towers of SigLIP, CLIP and KELIP. Shapes: B batch, N tokens, W width, D output width.

A tower can be cut `depth` blocks below its top: `upper(lower(x, depth), depth)` is the whole tower for
every depth. Depth 0 cuts just before the final projection.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from crossview.architecture import ImageConfig, TextConfig, TowerConfig
from crossview.nn.attention import Attention
from crossview.nn.blocks import Block, FeedForward
from crossview.nn.masks import causal_mask, padding_mask
from crossview.nn.positions import resize_positions


class Tower(nn.Module):
    """What both towers share: a stack of blocks, a final norm and a projection."""

    projection: nn.Module

    def __init__(self, config: TowerConfig) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(
            Block(config.width, config.heads, config.ffn_width, config.activation, config.norm_eps)
            for _ in range(config.layers)
        )
        self.norm = nn.LayerNorm(config.width, eps=config.norm_eps)

    def split(self, depth: int) -> tuple[Sequence[nn.Module], Sequence[nn.Module]]:
        """The blocks below and above the cut."""
        blocks = list(self.blocks)
        return blocks[: len(blocks) - depth], blocks[len(blocks) - depth :]


class AttentionPool(nn.Module):
    """SigLIP's read-out: one learned query attends to all patches."""

    def __init__(self, config: TowerConfig) -> None:
        super().__init__()
        self.probe = nn.Parameter(torch.randn(1, 1, config.width))
        self.attention = Attention(config.width, config.heads)
        self.ffn_norm = nn.LayerNorm(config.width, eps=config.norm_eps)
        self.ffn = FeedForward(config.width, config.ffn_width, config.activation)

    def forward(self, tokens: Tensor) -> Tensor:
        """(B, N, W) → (B, W)"""
        pooled = self.attention(self.probe.expand(tokens.shape[0], -1, -1), tokens)
        return (pooled + self.ffn(self.ffn_norm(pooled)))[:, 0]


class ImageTower(Tower):
    def __init__(self, config: ImageConfig) -> None:
        super().__init__(config)
        self.config = config
        width, self.has_class = config.width, config.readout == "class"
        count = (config.image_size // config.patch_size) ** 2 + self.has_class
        self.patches = nn.Conv2d(3, width, config.patch_size, config.patch_size, bias=not self.has_class)
        self.positions = nn.Parameter(torch.randn(count, width) * width**-0.5)
        if self.has_class:
            self.class_token = nn.Parameter(torch.randn(width) * width**-0.5)
            self.input_norm = nn.LayerNorm(width, eps=config.norm_eps)
            self.projection = nn.Linear(width, config.output_width, bias=False)
        else:
            self.pool = AttentionPool(config)
            self.projection = nn.Identity()

    def forward(self, pixels: Tensor) -> Tensor:
        """Square pictures (B, S, S, 3) with values from 0 to 255 → (B, D), not normalised."""
        return self.upper(self.lower(pixels, 0), 0)

    def standardise(self, pixels: Tensor) -> Tensor:
        """(B, S, S, 3) from 0 to 255 → (B, 3, S, S) around zero"""
        mean, std = (torch.tensor(v, device=pixels.device) * 255 for v in (self.config.mean, self.config.std))
        return ((pixels.float() - mean) / std).permute(0, 3, 1, 2)

    def embed(self, pixels: Tensor) -> Tensor:
        """(B, S, S, 3) → (B, N, W), the class token first. Any S works: the positions are resized."""
        patches = self.patches(self.standardise(pixels).to(self.positions.dtype))  # (B, W, side, side)
        grid = resize_positions(self.positions[int(self.has_class) :], int(patches.shape[2]))
        tokens = patches.flatten(2).transpose(1, 2) + grid
        if not self.has_class:
            return tokens
        first = (self.class_token + self.positions[0]).expand(tokens.shape[0], 1, -1)
        return self.input_norm(torch.cat([first, tokens], dim=1))

    def lower(self, pixels: Tensor, depth: int) -> Tensor:
        """(B, S, S, 3) → (B, N, W), or (B, W) at depth 0"""
        tokens = self.embed(pixels)
        for block in self.split(depth)[0]:
            tokens = block(tokens)
        return tokens if depth else self._read(tokens)

    def upper(self, features: Tensor, depth: int) -> Tensor:
        """What `lower` returned → (B, D)"""
        for block in self.split(depth)[1]:
            features = block(features)
        return self.projection(self._read(features) if depth else features)

    def _read(self, tokens: Tensor) -> Tensor:
        return self.norm(tokens[:, 0]) if self.has_class else self.pool(self.norm(tokens))


class TextTower(Tower):
    def __init__(self, config: TextConfig) -> None:
        super().__init__(config)
        self.config = config
        self.causal = config.readout == "end"
        self.tokens = nn.Parameter(torch.randn(config.vocabulary, config.width) * 0.02)
        self.positions = nn.Parameter(torch.randn(config.length, config.width) * 0.01)
        self.projection = nn.Linear(config.width, config.output_width, bias=not self.causal)

    def forward(self, ids: Tensor, ends: Tensor) -> Tensor:
        """Token ids (B, N), each row read at its position in ends (B,) → (B, D), not normalised."""
        return self.upper(self.lower(self.embed(ids), ends, 0), ends, 0)

    def embed(self, ids: Tensor) -> Tensor:
        """(B, N) → (B, N, W). Apart from `lower`, as the fast runtime looks rows up straight from disk."""
        return nn.functional.embedding(ids, self.tokens)

    def lower(self, embedded: Tensor, ends: Tensor, depth: int) -> Tensor:
        """(B, N, W) → (B, N, W), or (B, W) at depth 0"""
        tokens = embedded + self.positions[: embedded.shape[1]]
        blocks = self.split(depth)[0]
        return self._run(blocks, tokens) if depth else self._read(blocks, tokens, ends)

    def upper(self, features: Tensor, ends: Tensor, depth: int) -> Tensor:
        """What `lower` returned → (B, D)"""
        return self.projection(self._read(self.split(depth)[1], features, ends) if depth else features)

    def _run(self, blocks: Sequence[nn.Module], tokens: Tensor) -> Tensor:
        mask = causal_mask(int(tokens.shape[1]), tokens.device) if self.causal else None
        for block in blocks:
            tokens = block(tokens, mask)
        return tokens

    def _read(self, blocks: Sequence[nn.Module], tokens: Tensor, ends: Tensor) -> Tensor:
        tokens = self._run(blocks[:-1], tokens)
        places = torch.arange(tokens.shape[1], device=tokens.device)
        mask = padding_mask(places <= ends[:, None]) if self.causal else None
        return self.norm(blocks[-1](tokens, mask, only=ends)[:, 0])
