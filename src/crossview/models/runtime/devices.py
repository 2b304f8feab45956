"""Computing on a GPU: which one, by how many threads, and what happens when it fails."""

import contextlib
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

from crossview.progress import say

Loaded = TypeVar("Loaded")
Result = TypeVar("Result")

# torch has no one class for a GPU's faults. A full or unsupported card raises RuntimeError, a build
# without its driver AssertionError, and Apple's GPU TypeError for a dtype that it lacks.
_GPU_ERRORS = (RuntimeError, AssertionError, TypeError)

_mps_lock = threading.RLock()


def best_device() -> str:
    """Return torch's name for the GPU, or "cpu" if it can use none."""
    import torch

    if torch.cuda.is_available():
        return "cuda"
    if torch.backends.mps.is_available():
        return "mps"
    return "cpu"


def turn_on(device: str) -> contextlib.AbstractContextManager[object]:
    """Return what a thread has to hold while it computes on a device.

    Apple's GPU ("mps") aborts the process if two threads use it at once, even for two networks.
    """
    if device == "mps":
        return _mps_lock
    return contextlib.nullcontext()


class OnDevice(Generic[Loaded]):
    """A network on a device, which moves to the CPU for good if the GPU fails.

    `load` is given the device's name, and returns the network. It is called anew for the CPU,
    because a GPU that has failed may not hand the weights back.
    """

    def __init__(self, device: str, load: Callable[[str], Loaded]) -> None:
        self._load = load
        self._device = device
        self._moving_lock = threading.Lock()
        try:
            with turn_on(device):
                self.network = load(device)
        except _GPU_ERRORS as error:
            if device == "cpu":
                raise
            self._move_to_cpu(error)

    def run(self, compute: Callable[[Loaded], Result]) -> Result:
        """Return what `compute` makes with the network. It may be called twice.

        Its result has to be off the GPU, which reports a fault only when a result is fetched.
        """
        with self._moving_lock:
            device = self._device
            network = self.network
        try:
            with turn_on(device):
                return compute(network)
        except _GPU_ERRORS as error:
            if device == "cpu":
                raise
            self._move_to_cpu(error)
        return compute(self.network)

    def _move_to_cpu(self, error: Exception) -> None:
        with self._moving_lock:
            if self._device == "cpu":  # another thread met the fault first
                return
            say(f"The GPU failed ({_first_sentence(error)}); going on with the CPU.")
            self.network = self._load("cpu")
            self._device = "cpu"


def _first_sentence(error: Exception) -> str:
    """Return the cause of an error, without the paragraphs of advice that torch adds."""
    first_line = str(error).partition("\n")[0]
    return first_line.partition(". ")[0].rstrip(".")
