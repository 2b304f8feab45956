"""From a stored part to its torch module, and back."""

from collections.abc import Callable
from typing import Any, overload

import torch
from torch import nn

from crossview.configs import (
    CclmConfig,
    FusionConfig,
    ImageConfig,
    JsFusionConfig,
    MultiLevelConfig,
    NetworkConfig,
    PartConfig,
    SwinConfig,
    TextConfig,
)
from crossview.errors import CrossviewError
from crossview.methods.cclm.networks import build_cclm
from crossview.methods.cclm.swin import SwinTower
from crossview.methods.fusion.networks import FusionNetwork
from crossview.methods.jsfusion.networks import build_jsfusion
from crossview.methods.multilevel.networks import ClipNetwork
from crossview.models.folders import NewPart
from crossview.models.parts import ImagePart, NetworkPart, TextPart
from crossview.nn import ImageTower, TextTower

_MODULES: dict[type, Callable[[Any], nn.Module]] = {
    ImageConfig: ImageTower,
    SwinConfig: SwinTower,
    TextConfig: TextTower,
    CclmConfig: build_cclm,
    FusionConfig: FusionNetwork,
    JsFusionConfig: build_jsfusion,
    MultiLevelConfig: ClipNetwork,
}


def new_module(config: PartConfig) -> Any:
    return _MODULES[type(config)](config)


@overload
def load_module(part: ImagePart) -> ImageTower | SwinTower: ...
@overload
def load_module(part: TextPart) -> TextTower: ...
@overload
def load_module(part: NetworkPart) -> Any: ...
def load_module(part: ImagePart | TextPart | NetworkPart) -> Any:
    with torch.device(
        "cpu" if isinstance(part, NetworkPart) else "meta"
    ):  # a tower is not worth drawing at random
        module = new_module(part.config)
    try:
        tensors = {
            key: torch.from_numpy(stored.read()).reshape(stored.shape)
            for key, stored in part.weights.items()
        }
        module.load_state_dict(tensors, assign=not isinstance(part, NetworkPart))
    except RuntimeError as error:
        detail = str(error).splitlines()[1].strip()[:200]
        raise CrossviewError(
            f"The model's weights do not fit its configuration: {detail}"
        ) from None
    return module.eval()


def whole_part(module: nn.Module, config: ImageConfig | TextConfig | NetworkConfig) -> NewPart:
    return NewPart(
        config, {key: tensor.float().cpu().numpy() for key, tensor in module.state_dict().items()}
    )
