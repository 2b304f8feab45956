"""The OpenVINO runtime: the fast path on a CPU. It runs graphs that `prepare` left in the cache."""

import os
import pickle
import shutil
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import openvino as ov

from crossview.configs import FeatureLayer
from crossview.errors import CrossviewError
from crossview.models.parts import ImagePart, NetworkPart, TextPart, Tower
from crossview.models.runtime.graph_cache import lock_of, read_choice, read_graph
from crossview.processes import start_module, usable_cores
from crossview.progress import Bar
from crossview.storage import cache_folder, cache_root, digest, replacing

GRAPH_VERSION = 3  # raise it when what is traced changes
PREPARATION_STEPS = 4

_opening: dict[Path, "Future[OpenVinoRuntime | None]"] = {}


class OpenVinoRuntime:
    def __init__(
        self,
        graph: np.ndarray | ov.Model,
        precision: str,
        part: Tower | NetworkPart,
        merges: bool = False,
    ) -> None:
        self.name = _name(precision, merges)
        settings = {
            # Stated in full, since some CPUs otherwise drop to a lower precision unasked. int8 is in the graph itself.
            "INFERENCE_PRECISION_HINT": "f32" if precision == "int8" else precision,
            "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0",
            # Pictures come in bulk, so each core takes its own. A query is waited for, so all cores share it.
            "PERFORMANCE_HINT": "THROUGHPUT" if isinstance(part, ImagePart) else "LATENCY",
            "ENABLE_CPU_PINNING": "NO",
        }
        if usable_cores() < (os.cpu_count() or 1):
            settings["INFERENCE_NUM_THREADS"] = str(usable_cores())
        if isinstance(graph, np.ndarray):  # the bytes of a compiled one
            self._mapped = graph  # the weights stay in it
            self._compiled = ov.Core().import_model(
                ov.Tensor(self._mapped, shared_memory=True), "CPU", settings
            )
        else:
            self._compiled = ov.Core().compile_model(graph, "CPU", settings)
        self._requests = ov.AsyncInferQueue(self._compiled)
        self._rows_per_request = 32 if isinstance(part, NetworkPart) else 1
        self._lock = threading.Lock()
        self.batch_size = 8 * len(self._requests)

    def save(self, file: Path) -> None:
        """As compiled, which opens in a third of the time that compiling takes."""
        with replacing(file) as draft:
            draft.write_bytes(self._compiled.export_model().getbuffer())

    def __call__(self, *inputs: np.ndarray) -> np.ndarray:
        step = self._rows_per_request
        outputs: dict[int, np.ndarray] = {}

        def keep(request: ov.InferRequest, start: int) -> None:
            outputs[start] = request.get_output_tensor().data.copy()

        with self._lock:
            self._requests.set_callback(keep)
            try:
                for start in range(0, len(inputs[0]), step):
                    self._requests.start_async(
                        [array[start : start + step] for array in inputs], start
                    )
            finally:  # after Ctrl-C too, nothing may still be running when the caller moves on
                self._requests.wait_all()
        return np.concatenate([outputs[start] for start in sorted(outputs)])


def open_prepared(part: Tower | NetworkPart, feature_layer: FeatureLayer) -> OpenVinoRuntime:
    """Open the part's graph for this CPU. If it is absent or damaged, it is prepared now."""
    folder = _folder_of(part, feature_layer)
    early = _opening.pop(folder, None)
    runtime = early.result() if early else _open_if_sound(part, folder)
    if runtime:
        return runtime
    cache_folder("graphs")
    with lock_of(folder):
        # Another process may have prepared it while we waited.
        runtime = _open_if_sound(part, folder)
        if runtime is None:
            _prepare(part, feature_layer, folder)
            runtime = _open_if_sound(part, folder)
    if runtime is None:
        raise CrossviewError(
            f"The graph in {folder} was damaged as soon as it was written; check that disk."
        )
    return runtime


def open_early(part: Tower) -> None:
    """Start on what `open_prepared` will be asked for. OpenVINO needs no interpreter for it, so imports can go on."""
    folder = _folder_of(part, 0)
    if read_choice(folder) and folder not in _opening:
        _opening[folder] = ThreadPoolExecutor(1).submit(_open_if_sound, part, folder)


def prepared_name(part: Tower, feature_layer: FeatureLayer) -> str:
    choice = read_choice(_folder_of(part, feature_layer))
    if not choice:
        return "openvino, at a precision that is chosen at its first use"
    return _name(choice["precision"], choice["merges"])


def cpu_description() -> str:
    name, capabilities = _cpu()
    return f"{name.strip()}, {usable_cores()} cores ({' '.join(capabilities)})"


def _name(precision: str, merges: bool) -> str:
    return f"openvino-{precision}" + "-merged" * merges


def _cpu() -> list[Any]:
    return [
        ov.Core().get_property("CPU", key)
        for key in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")
    ]


def _folder_of(part: Tower | NetworkPart, feature_layer: FeatureLayer) -> Path:
    fingerprint = (
        part.fingerprint if isinstance(part, NetworkPart) else part.fingerprint_below(feature_layer)
    )
    return cache_root() / "graphs" / digest(fingerprint, _cpu(), ov.__version__, GRAPH_VERSION)


def _open_if_sound(part: Tower | NetworkPart, folder: Path) -> OpenVinoRuntime | None:
    graph = read_graph(folder)
    if graph is None:
        return None
    return OpenVinoRuntime(graph.blob, graph.precision, part, graph.merges)


def _prepare(part: Tower | NetworkPart, feature_layer: FeatureLayer, folder: Path) -> None:
    """Runs in a process of its own, so that torch and its memory are gone before indexing starts."""
    shutil.rmtree(folder, ignore_errors=True)  # a damaged graph, or what a killed preparation left
    folder.mkdir()
    kind = {ImagePart: "image", TextPart: "text", NetworkPart: "second-stage"}[type(part)]
    log = folder / "prepare.log"
    with (
        log.open("w") as errors,
        Bar(
            desc=f"Preparing the {kind} model, once", total=PREPARATION_STEPS, unit="step", delay=0
        ) as bar,
        start_module("crossview.models.runtime.prepare", stderr=errors) as child,
    ):
        assert child.stdin and child.stdout
        try:
            pickle.dump((part, feature_layer, folder), child.stdin)
            child.stdin.close()
            for line in child.stdout:
                bar.update(line.strip() == b"step")
        except BaseException:
            child.kill()
            raise
    if child.returncode:
        last_line = [
            "the process was killed",
            *log.read_text(errors="replace").strip().splitlines(),
        ][-1]
        raise CrossviewError(
            f"Cannot prepare the {kind} model ({last_line}); the details are in {log}."
        )
