"""The torch runtime: the float32 reference, and the path for GPUs."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from crossview.architecture import FinalTokens, Levels, Outlet
from crossview.models.modules import load_module
from crossview.models.parts import NetworkPart, Tower
from crossview.nn import TextTower, Tokens


def best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


class TowerGraph(nn.Module):
    """The layers of a tower below an outlet. At depth 0 that is all but its projection.

    Its inputs are pixels (B, S, S, 3), or embedded tokens (B, N, W) and the positions (B,) where they end.
    """

    def __init__(self, part: Tower, outlet: Outlet) -> None:
        super().__init__()
        self.tower: Any = load_module(part)
        self.outlet = outlet
        if isinstance(self.tower, TextTower):
            del self.tower.tokens  # most of the model's size, of which a query needs a few rows

    def forward(self, *inputs: Tensor) -> Tensor:
        if isinstance(self.outlet, FinalTokens):
            return self.tower.final_tokens(*inputs, *filter(None, [self.outlet.side]))
        if isinstance(self.outlet, Levels):
            return self.tower.levels(*inputs, self.outlet.blocks, self.outlet.side)
        return self.tower.lower(*inputs, self.outlet)


class NetworkGraph(nn.Module):
    """Its inputs are, for each sequence that it reads, the values (B, N, F) and which are valid (B, N)."""

    def __init__(self, part: NetworkPart) -> None:
        super().__init__()
        self.network = load_module(part)

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.network(*map(Tokens, inputs[::2], inputs[1::2]))


def graph_of(part: Tower | NetworkPart, outlet: Outlet) -> nn.Module:
    """What a runtime computes."""
    return (NetworkGraph(part) if isinstance(part, NetworkPart) else TowerGraph(part, outlet)).eval()


class TorchRuntime:
    batch_size = 32

    def __init__(self, part: Tower | NetworkPart, outlet: Outlet, device: str) -> None:
        self.name = f"torch-{device}-f32"
        self._device = device
        self._graph = graph_of(part, outlet).to(device)

    @torch.inference_mode()
    def __call__(self, *inputs: np.ndarray) -> np.ndarray:
        return self._graph(*(torch.tensor(array, device=self._device) for array in inputs)).cpu().numpy()
