"""The image and text towers of SigLIP, CLIP and KELIP, and the text tower of CCLM.

Shapes: B batch, N tokens, W width, D output width.

A tower can be cut `depth` blocks below its top: `upper(lower(x, depth), depth)` is the whole tower for
every depth. Depth 0 cuts just before the final projection.
"""

import math
from collections.abc import Sequence
from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crossview.configs import ImageConfig, TextConfig, TowerConfig
from crossview.nn.attention import Attention
from crossview.nn.blocks import Block, FeedForward, Norm
from crossview.nn.masks import causal_mask, padding_mask
from crossview.nn.merging import merge_tokens, size_mask
from crossview.nn.positions import resize_positions


class Tower(nn.Module):
    """What both towers share: a stack of blocks, a final norm and a projection."""

    projection: nn.Module

    def __init__(self, config: TowerConfig, norm: Norm = "pre") -> None:
        super().__init__()
        self.blocks = nn.ModuleList(
            Block(
                config.width,
                config.heads,
                config.ffn_width,
                config.activation,
                config.norm_eps,
                norm=norm,
            )
            for _ in range(config.layers)
        )
        self.norm = (
            nn.LayerNorm(config.width, eps=config.norm_eps) if norm == "pre" else nn.Identity()
        )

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

    def forward(self, tokens: Tensor, mask: Tensor | None = None) -> Tensor:
        """(B, N, W) → (B, 1, W); or once for each row of a mask (R, N) → (B, R, W)"""
        probes = self.probe.expand(tokens.shape[0], 1 if mask is None else mask.shape[-2], -1)
        pooled = self.attention(probes, tokens, mask)
        return pooled + self.ffn(self.ffn_norm(pooled))


def grid_regions(patches: Tensor, side: int) -> Tensor:
    """Which of a square grid's patches (B, N, W) lie in each of side² regions → (side², N)."""
    count = int(patches.shape[1])
    one_hot = torch.eye(count, device=patches.device).reshape(count, math.isqrt(count), -1)
    return F.adaptive_avg_pool2d(one_hot, side).flatten(1).T > 0


def with_regions(summary: Tensor, patches: Tensor, side: int | None) -> Tensor:
    """(B, 1, W) and (B, N, W) → the summary, then the mean of each region or, with no side, every patch."""
    if side is not None:
        regions = grid_regions(patches, side).to(patches.dtype)
        patches = regions / regions.sum(dim=1, keepdim=True) @ patches
    return torch.cat([summary, patches], dim=1)


def standardise(pixels: Tensor, config: ImageConfig) -> Tensor:
    """(B, S, S, 3) from 0 to 255 → (B, 3, S, S) around zero"""
    mean, std = (
        torch.tensor(values, device=pixels.device) * 255 for values in (config.mean, config.std)
    )
    return ((pixels.float() - mean) / std).permute(0, 3, 1, 2)


class ImageTower(Tower):
    def __init__(self, config: ImageConfig) -> None:
        super().__init__(config)
        self.config = config
        width, self.has_class = config.width, config.readout == "class"
        count = (config.image_size // config.patch_size) ** 2 + self.has_class
        self.patches = nn.Conv2d(
            3, width, config.patch_size, config.patch_size, bias=not self.has_class
        )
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

    def embed(self, pixels: Tensor) -> Tensor:
        """(B, S, S, 3) → (B, N, W), the class token first. Any S works: the positions are resized."""
        patches = self.patches(
            standardise(pixels, self.config).to(self.positions.dtype)
        )  # (B, W, side, side)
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

    def merging(self, pixels: Tensor, counts: Sequence[int]) -> Tensor:
        """Nearly `lower` at depth 0, with so many tokens merged away before each block. For SigLIP's read-out."""
        tokens, mask = self.embed(pixels), None
        sizes = torch.ones_like(tokens[..., :1], dtype=torch.float32)
        for block, count in zip(cast(Sequence[Block], self.blocks), counts):
            if count:
                tokens, sizes = merge_tokens(
                    tokens, sizes, block.attention.key(block.attention_norm(tokens)), count
                )
                mask = size_mask(sizes)
            tokens = block(tokens, mask)
        return self.pool(self.norm(tokens), mask)[:, 0]

    def final_tokens(self, pixels: Tensor, side: int | None = None) -> Tensor:
        """(B, S, S, 3) → (B, 1 + side², W): the whole picture as `lower` reads it, then its regions."""
        tokens = self.embed(pixels)
        for block in self.blocks:
            tokens = block(tokens)
        tokens = self.norm(tokens)
        if self.has_class:
            return with_regions(tokens[:, :1], tokens[:, 1:], side)
        if side is None:
            return with_regions(self.pool(tokens), tokens, None)
        # Read by the probe, regions land in the space that pictures share with texts.
        regions = torch.cat([grid_regions(tokens, 1), grid_regions(tokens, side)])
        return self.pool(tokens, torch.where(regions, 0.0, -torch.inf))

    def levels(self, pixels: Tensor, blocks: Sequence[int], side: int) -> Tensor:
        """(B, S, S, 3) → (B, 1 + len(blocks) side², W): what `lower` reads, then regions after so many blocks."""
        states = [self.embed(pixels)]
        for block in self.blocks:
            states.append(block(states[-1]))
        levels = self._read(states[-1])[:, None]
        for count in blocks:
            patches = states[count][:, int(self.has_class) :]
            levels = with_regions(
                levels, F.layer_norm(patches, (self.config.width,)), side
            )  # some are huge
        return levels

    def _read(self, tokens: Tensor) -> Tensor:
        return self.norm(tokens[:, 0]) if self.has_class else self.pool(self.norm(tokens))[:, 0]


class TextTower(Tower):
    def __init__(self, config: TextConfig) -> None:
        is_bert = config.readout == "first"
        super().__init__(config, "post" if is_bert else "pre")
        self.config = config
        self.tokens = nn.Parameter(torch.randn(config.vocabulary, config.width) * 0.02)
        # BERT's kind may be given two texts end to end.
        self.positions = nn.Parameter(
            torch.randn(config.length * (1 + is_bert), config.width) * 0.01
        )
        self.input_norm = (
            nn.LayerNorm(config.width, eps=config.norm_eps) if is_bert else nn.Identity()
        )
        self.projection = nn.Linear(config.width, config.output_width, bias=config.readout != "end")

    def forward(self, ids: Tensor, ends: Tensor) -> Tensor:
        """Token ids (B, N), each row ending at its position in ends (B,) → (B, D), not normalised."""
        return self.upper(self.lower(self.embed(ids), ends, 0), ends, 0)

    def embed(self, ids: Tensor) -> Tensor:
        """(B, N) → (B, N, W). Apart from `lower`, as the fast runtime looks rows up straight from disk."""
        return nn.functional.embedding(ids, self.tokens)

    def lower(self, embedded: Tensor, ends: Tensor, depth: int) -> Tensor:
        """(B, N, W) → (B, N, W), or (B, W) at depth 0"""
        tokens, blocks = self._place(embedded), self.split(depth)[0]
        return self._run(blocks, tokens, ends) if depth else self._read(blocks, tokens, ends)

    def upper(self, features: Tensor, ends: Tensor, depth: int) -> Tensor:
        """What `lower` returned → (B, D)"""
        return self.projection(
            self._read(self.split(depth)[1], features, ends) if depth else features
        )

    def final_tokens(self, embedded: Tensor, ends: Tensor) -> Tensor:
        """(B, N, W) → (B, N, W)"""
        return self.norm(self._run(list(self.blocks), self._place(embedded), ends))

    def _place(self, embedded: Tensor) -> Tensor:
        return self.input_norm(embedded + self.positions[: embedded.shape[1]])

    def _run(self, blocks: Sequence[nn.Module], tokens: Tensor, ends: Tensor) -> Tensor:
        is_causal = self.config.readout == "end"
        mask = (
            causal_mask(int(tokens.shape[1]), tokens.device)
            if is_causal
            else self._padding(tokens, ends)
        )
        for block in blocks:
            tokens = block(tokens, mask)
        return tokens

    def _read(self, blocks: Sequence[nn.Module], tokens: Tensor, ends: Tensor) -> Tensor:
        tokens = self._run(blocks[:-1], tokens, ends)
        read_at = torch.zeros_like(ends) if self.config.readout == "first" else ends
        return self.norm(blocks[-1](tokens, self._padding(tokens, ends), only=read_at)[:, 0])

    def _padding(self, tokens: Tensor, ends: Tensor) -> Tensor | None:
        if self.config.readout == "last":
            return None
        return padding_mask(torch.arange(tokens.shape[1], device=tokens.device) <= ends[:, None])
