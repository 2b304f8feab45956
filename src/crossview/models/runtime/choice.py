"""The interface of a runtime, and the choice among them."""

import ctypes.util
import os
import platform
import sys
from typing import Protocol

import numpy as np

from crossview.configs import FeatureLayer
from crossview.errors import UsageError
from crossview.models.parts import ImagePart, NetworkPart, Tower

RUNTIMES = ("auto", "openvino", "torch", "reference")


class Runtime(Protocol):
    """Runs a part's graph (see `torch_runtime.graph_of`) on a batch. Safe to call from several threads."""

    name: str
    batch_size: int  # enough rows to keep it busy

    def __call__(self, *inputs: np.ndarray) -> np.ndarray: ...


def runtime_choice(choice: str | None) -> str:
    choice = choice or os.environ.get("CROSSVIEW_RUNTIME") or "auto"
    if choice not in RUNTIMES:
        raise UsageError(f"There is no runtime {choice!r}; choose one of {', '.join(RUNTIMES)}.")
    return choice


def open_runtime(part: Tower | NetworkPart, choice: str, feature_layer: FeatureLayer) -> Runtime:
    if device := _torch_device(part, choice):
        from crossview.models.runtime.torch_runtime import TorchRuntime

        return TorchRuntime(part, feature_layer, device)
    from crossview.models.runtime.openvino_runtime import open_prepared

    return open_prepared(part, feature_layer)


def runtime_name(part: Tower, choice: str, feature_layer: FeatureLayer) -> str:
    """Of what `open_runtime` gives, without preparing anything."""
    if _torch_device(part, choice):
        return open_runtime(part, choice, feature_layer).name
    from crossview.models.runtime.openvino_runtime import prepared_name

    return prepared_name(part, feature_layer)


def _torch_device(part: Tower | NetworkPart, choice: str) -> str | None:
    """Left to us, only pictures go to a GPU: a query is answered on the CPU sooner than torch is imported."""
    try_gpu = choice == "auto" and isinstance(part, ImagePart) and _may_have_gpu()
    if not try_gpu and choice not in ("torch", "reference"):
        return None
    from crossview.models.runtime.torch_runtime import best_device

    device = "cpu" if choice == "reference" else best_device()
    return None if try_gpu and device == "cpu" else device


def _may_have_gpu() -> bool:
    """Whether asking torch is worth its import."""
    if sys.platform == "darwin":
        return platform.machine() == "arm64"
    if sys.platform == "win32":
        return ctypes.util.find_library("nvcuda") is not None
    return any(map(os.path.exists, ("/dev/nvidiactl", "/dev/dxg", "/dev/kfd")))  # NVIDIA, WSL, AMD
