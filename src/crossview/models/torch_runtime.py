"""The torch runtime: the float32 reference, and the path for GPUs."""

from typing import overload

import numpy as np
import torch
from torch import Tensor, nn

from crossview.errors import CrossviewError
from crossview.models.parts import ImagePart, Part, TextPart
from crossview.nn import ImageTower, TextTower


def best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


@overload
def load_tower(part: ImagePart) -> ImageTower: ...
@overload
def load_tower(part: TextPart) -> TextTower: ...
def load_tower(part: Part) -> ImageTower | TextTower:
    with torch.device("meta"):
        tower = ImageTower(part.config) if isinstance(part, ImagePart) else TextTower(part.config)
    try:
        tower.load_state_dict({k: torch.from_numpy(t.read()) for k, t in part.weights.items()}, assign=True)
    except RuntimeError as error:
        detail = str(error).splitlines()[1].strip()[:200]
        raise CrossviewError(f"The model's weights do not fit its configuration: {detail}") from None
    return tower.eval()


class Graph(nn.Module):
    """What a runtime computes: the layers of a tower below a cut. At depth 0 that is all but its projection.

    Its inputs are pixels (B, S, S, 3), or embedded tokens (B, N, W) and the positions (B,) to read.
    """

    def __init__(self, part: Part, depth: int) -> None:
        super().__init__()
        self.tower, self.depth = load_tower(part), depth
        if isinstance(self.tower, TextTower):
            del self.tower.tokens  # most of the model's size, of which a query needs a few rows

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.tower.lower(*inputs, self.depth)  # type: ignore[arg-type, call-arg]


class TorchRuntime:
    batch_size = 32

    def __init__(self, part: Part, depth: int, device: str) -> None:
        self.name = f"torch-{device}-f32"
        self._device = device
        self._graph = Graph(part, depth).to(device)

    @torch.inference_mode()
    def __call__(self, *inputs: np.ndarray) -> np.ndarray:
        return self._graph(*(torch.tensor(array, device=self._device) for array in inputs)).cpu().numpy()
