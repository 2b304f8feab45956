"""Tuning a tower gently: only its top, anchored to what it was, and blended back towards it."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import NonNegativeInt
from torch import Tensor, nn

from crossview.data.rows import Row
from crossview.errors import UsageError
from crossview.evaluation.items import Items
from crossview.models.encoder import Encoder
from crossview.models.folders import NewPart
from crossview.models.pictures import dead_leaves
from crossview.nn import ImageTower, TextTower
from crossview.training.inputs import DecodedPictures

# What is trained: nothing, everything, or the top so many blocks. 0 is the final projection alone.
Depth = Literal["frozen", "all"] | NonNegativeInt

ANCHOR_PICTURES = 16
STRENGTHS = (0.25, 0.5, 0.75, 1.0)


class TunedTower(nn.Module):
    """Inputs → unit vectors (B, D). With `cached`, the inputs are what the frozen layers put out."""

    def __init__(self, tower: ImageTower | TextTower, depth: Depth, cached: bool = False) -> None:
        super().__init__()
        self.tower, self.depth, self.cached = tower, depth, cached and depth != "all"
        self.cut = depth if isinstance(depth, int) else 0
        kind = "image" if isinstance(tower, ImageTower) else "text"
        if self.cut > tower.config.layers:
            raise UsageError(
                f"The {kind} tower has {tower.config.layers} blocks; set {kind}_depth to at most that, or to all."
            )
        for name, parameter in tower.named_parameters():
            parameter.requires_grad = depth == "all" or (
                depth != "frozen" and tower.config.is_above(name, self.cut)
            )
        if depth == 0 and not self.trained():
            raise UsageError(
                f"This {kind} tower has no projection to tune; set {kind}_depth to 1 or more."
            )
        self._start = self.snapshot()

    def forward(self, inputs: Tensor, *ends: Tensor) -> Tensor:
        """Text comes with the positions to read it at."""
        if self.depth == "frozen" and self.cached and not ends:
            return F.normalize(inputs.float(), dim=-1)  # finished vectors, such as the index holds
        if self.cached:
            inputs = inputs.to(self.tower.positions.dtype)
            return F.normalize(self.tower.upper(inputs, *ends, self.cut), dim=-1)  # type: ignore[arg-type, call-arg]
        return F.normalize(self.tower(inputs, *ends), dim=-1)

    @torch.no_grad()
    def vectors(self, *inputs: np.ndarray) -> np.ndarray:
        device = self.tower.positions.device
        chunks = zip(*(torch.tensor(array).split(64) for array in inputs))
        return torch.cat(
            [self(*(part.to(device) for part in chunk)).float().cpu() for chunk in chunks]
        ).numpy()

    def trained(self) -> dict[str, nn.Parameter]:
        return {
            name: parameter
            for name, parameter in self.tower.named_parameters()
            if parameter.requires_grad
        }

    def snapshot(self) -> dict[str, Tensor]:
        return {
            name: parameter.detach().to("cpu", copy=True)
            for name, parameter in self.trained().items()
        }

    @torch.no_grad()
    def blend(self, tuned: dict[str, Tensor], strength: float) -> None:
        """Set the weights between their start (0) and `tuned` (1), as in WiSE-FT (arXiv 2109.01903)."""
        for name, parameter in self.trained().items():
            parameter.copy_(torch.lerp(self._start[name], tuned[name], strength))

    def new_part(self, tokenizer_file: Path | None = None) -> NewPart:
        return NewPart(
            self.tower.config,
            {name: t.numpy() for name, t in self.snapshot().items()},
            tokenizer_file,
        )


class Anchor:
    """General inputs, and the vectors that the tower gave them before training."""

    def __init__(self, tower: TunedTower, inputs: Sequence[np.ndarray], per_step: int) -> None:
        self._tower, self._per_step = tower, per_step
        self._inputs = [torch.tensor(array) for array in inputs]
        self._targets = torch.tensor(tower.vectors(*inputs))

    def drift(self) -> Tensor:
        """One minus the cosine to the old vectors, on a random few."""
        rows, device = (
            torch.randperm(len(self._targets))[: self._per_step],
            self._tower.tower.positions.device,
        )
        vectors = self._tower(*(part[rows].to(device) for part in self._inputs))
        return (1 - (vectors * self._targets[rows].to(device)).sum(dim=1)).mean()


def picture_anchor(
    tower: TunedTower,
    encoder: Encoder | None,
    pictures: Items | DecodedPictures,
    rows: Sequence[Row],
) -> Anchor:
    """Some of the user's pictures, and as many generated ones, which stand for all the others."""
    assert isinstance(tower.tower, ImageTower)
    contents = list(dict.fromkeys(pictures.contents[row.media] for row in rows))[:ANCHOR_PICTURES]
    generated = np.stack(
        [dead_leaves(tower.tower.config.image_size, seed) for seed in range(ANCHOR_PICTURES)]
    )
    if encoder and tower.cached:
        generated = encoder.image_features(generated, tower.cut)
    return Anchor(
        tower,
        [np.stack([*generated, *(pictures[content].vectors[0] for content in contents)])],
        per_step=2,
    )


def anchor_texts() -> list[str]:
    """Everyday queries in many languages, written for this purpose."""
    return files("crossview.training").joinpath("anchors.txt").read_text("utf-8").splitlines()
