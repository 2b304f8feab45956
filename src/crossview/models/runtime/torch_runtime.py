"""The torch runtime: the float32 reference, and the path for GPUs."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from crossview.configs import FeatureLayer, FinalTokens, Levels, Merged
from crossview.models.modules import load_module
from crossview.models.parts import ImagePart, NetworkPart, Tower
from crossview.models.pictures import dead_leaves
from crossview.nn import TextTower, Tokens

MIN_HALF_COSINE = 0.995


def best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


class TowerGraph(nn.Module):
    """The layers of a tower below an outlet. At depth 0 that is all but its projection.

    Its inputs are pixels (B, S, S, 3), or embedded tokens (B, N, W) and the positions (B,) where they end.
    """

    def __init__(self, part: Tower, feature_layer: FeatureLayer) -> None:
        super().__init__()
        self.tower: Any = load_module(part)
        self.feature_layer = feature_layer
        if isinstance(self.tower, TextTower):
            del self.tower.tokens  # most of the model's size, of which a query needs a few rows

    def forward(self, *inputs: Tensor) -> Tensor:
        if isinstance(self.feature_layer, FinalTokens):
            return self.tower.final_tokens(*inputs, *filter(None, [self.feature_layer.side]))
        if isinstance(self.feature_layer, Levels):
            return self.tower.levels(*inputs, self.feature_layer.blocks, self.feature_layer.side)
        if isinstance(self.feature_layer, Merged):
            return self.tower.merging(*inputs, self.feature_layer.counts)
        return self.tower.lower(*inputs, self.feature_layer)


class NetworkGraph(nn.Module):
    """Its inputs are, for each sequence that it reads, the values (B, N, F) and which are valid (B, N)."""

    def __init__(self, part: NetworkPart) -> None:
        super().__init__()
        self.network = load_module(part)

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.network(*map(Tokens, inputs[::2], inputs[1::2]))


def graph_of(part: Tower | NetworkPart, feature_layer: FeatureLayer) -> nn.Module:
    """What a runtime computes."""
    return (
        NetworkGraph(part) if isinstance(part, NetworkPart) else TowerGraph(part, feature_layer)
    ).eval()


class TorchRuntime:
    """On a GPU, pictures go in half precision if a few probes come out right that way."""

    def __init__(self, part: Tower | NetworkPart, feature_layer: FeatureLayer, device: str) -> None:
        self._device, self._graph = device, graph_of(part, feature_layer).to(device)
        self.batch_size = 128 if device == "cuda" else 32
        self._is_half = False
        if device != "cpu" and isinstance(part, ImagePart):
            probes = np.stack([dead_leaves(part.config.image_size, seed) for seed in range(4)])
            exact, half = (self._run([probes], is_half).flatten(1) for is_half in (False, True))
            self._is_half = bool(torch.cosine_similarity(exact, half).mean() >= MIN_HALF_COSINE)
        self.name = f"torch-{device}-{'f16' if self._is_half else 'f32'}"

    def __call__(self, *inputs: np.ndarray) -> np.ndarray:
        return self._run(inputs, self._is_half).numpy()

    @torch.inference_mode()
    def _run(self, inputs: Sequence[np.ndarray], is_half: bool) -> Tensor:
        tensors = [torch.tensor(array) for array in inputs]
        if self._device == "cuda":
            tensors = [tensor.pin_memory().cuda(non_blocking=True) for tensor in tensors]
        with torch.autocast(self._device, torch.float16) if is_half else contextlib.nullcontext():
            return self._graph(*(tensor.to(self._device) for tensor in tensors)).float().cpu()
