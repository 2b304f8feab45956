"""The state of a run in one safetensors file: trained weights, the optimiser, and where the run stands."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from accelerate import Accelerator
from accelerate.utils import broadcast_object_list
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from crossview.errors import system_errors
from crossview.storage import sync


@dataclass
class Position:
    step: int = 0
    progress: float = 0.0  # from 0 to 1, along the schedule


def trained_state(module: nn.Module) -> dict[str, Tensor]:
    """Frozen weights are left out: they come from the base again."""
    frozen = {
        name for name, p in module.named_parameters(remove_duplicate=False) if not p.requires_grad
    }
    return {name: tensor for name, tensor in module.state_dict().items() if name not in frozen}


def save_checkpoint(
    file: Path, module: nn.Module, optimizer: torch.optim.Optimizer, position: Position
) -> None:
    tensors = {f"module/{name}": tensor for name, tensor in trained_state(module).items()}
    for number, state in optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer/{number}/{key}": tensor for key, tensor in state.items()}
    draft = file.with_suffix(".tmp")  # one name, so that kills leave no pile of large drafts
    copies = {
        name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()
    }
    with system_errors():
        save_file(copies, draft, {"position": json.dumps(asdict(position))})
    sync(draft)
    draft.replace(file)


def load_checkpoint(
    file: Path, module: nn.Module, optimizer: torch.optim.Optimizer, accelerator: Accelerator
) -> Position:
    """Only the main process reads it, so machines need not share a disk. No file means step 0."""
    position, tensors = Position(), {}
    if accelerator.is_main_process and file.exists():
        with safe_open(file, "pt") as saved:
            position = Position(**json.loads(saved.metadata()["position"]))
            tensors = {name: saved.get_tensor(name) for name in saved.keys()}  # noqa: SIM118
    position, tensors = broadcast_object_list([position, tensors])
    weights, state = {}, optimizer.state_dict()
    for name, tensor in tensors.items():
        kind, _, rest = name.partition("/")
        if kind == "module":
            weights[rest] = tensor
        else:
            number, _, key = rest.partition("/")
            state["state"].setdefault(int(number), {})[key] = tensor.clone()
    module.load_state_dict(weights, strict=False)
    optimizer.load_state_dict(state)
    return position
