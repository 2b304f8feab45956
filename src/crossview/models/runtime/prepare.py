"""Convert a part to OpenVINO, in the fastest form that this CPU runs accurately."""

import pickle
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import openvino as ov
import torch

from crossview.configs import FeatureLayer, Merged
from crossview.models.encoder import unit
from crossview.models.inputs import stand_in
from crossview.models.networks import padded
from crossview.models.parts import ImagePart, NetworkPart, TextPart, Tower
from crossview.models.pictures import dead_leaves
from crossview.models.runtime.graph_cache import GRAPH_FILE, record_choice
from crossview.models.runtime.merge_schedules import default_merging
from crossview.models.runtime.openvino_runtime import OpenVinoRuntime
from crossview.models.runtime.quantization import in_integers
from crossview.models.runtime.torch_runtime import graph_of
from crossview.models.text import Tokenizer

MIN_MEAN_COSINE, MIN_COSINE = 0.99, 0.98  # on the probes, as a share of float32's
MIN_GAIN = 1.15  # a lower precision has to be this much faster to be worth its error
SMALL_GRAPH_WEIGHTS = 5_000_000  # below this, timings are noise and float32 is fast enough

PROBE_TEXTS = [
    "a dog",
    "two children building a sandcastle at sunset",
    "ein rotes fahrrad vor einer alten kirche",
    "une femme qui lit dans le train",
    "눈 덮인 산 위의 등산객",
    "夜晚的城市街道",
    "babička peče koláč",
    "सड़क पर रंगीन बाज़ार",
]


def prepare(part: Tower | NetworkPart, feature_layer: FeatureLayer, folder: Path) -> Iterator[None]:
    """Write graph.blob, then choice.json. Yields after each of its steps."""
    probes = probe_inputs(part)
    feature_layer, reference, attainable = _target(part, feature_layer, probes)
    graph = graph_of(part, feature_layer)
    yield

    candidates = {"f32": _converted(graph, part, probes)}
    yield
    is_large = sum(weight.numel() for weight in graph.parameters()) > SMALL_GRAPH_WEIGHTS
    if is_large and not isinstance(
        part, NetworkPart
    ):  # noise, which is all we have to probe a network, proves little
        capabilities = ov.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        candidates |= {
            name: candidates["f32"]
            for name, flag in [("bf16", "BF16"), ("f16", "FP16")]
            if flag in capabilities
        }
        candidates["int8"] = _converted(in_integers(graph), part, probes)
    yield

    runtimes, trials = {}, {}
    for precision, model in candidates.items():
        try:
            runtimes[precision] = OpenVinoRuntime(model, precision, part)
            trials[precision] = trial(runtimes[precision], part, probes, reference)
            trials[precision] |= {
                name: trials[precision][name] / best for name, best in attainable.items()
            }
        except RuntimeError:  # this CPU has no kernels for it
            if precision == "f32":
                raise
    precision = choose_precision(trials)
    runtimes[precision].save(folder / GRAPH_FILE)
    record_choice(
        folder,
        {"precision": precision, "merges": isinstance(feature_layer, Merged), "trials": trials},
    )
    yield


def _target(
    part: Tower | NetworkPart, feature_layer: FeatureLayer, probes: tuple[np.ndarray, ...]
) -> tuple[FeatureLayer, np.ndarray, dict[str, float]]:
    """What to compute, the exact result on the probes, and how near to it float32 comes.

    Rounding decides between merges that are equally good, so a graph that merges is held against one that does not.
    """
    is_asked_for = isinstance(feature_layer, Merged)
    exact = _computed(graph_of(part, 0 if is_asked_for else feature_layer), probes)
    merged = (
        default_merging(part.config)
        if feature_layer == 0 and isinstance(part, ImagePart)
        else feature_layer
    )
    if isinstance(merged, Merged):
        likeness = _likeness(_computed(graph_of(part, merged), probes), exact)
        if is_asked_for or _is_accurate(likeness):
            return merged, exact, likeness
    return feature_layer, exact, {"mean_cosine": 1.0, "min_cosine": 1.0}


@torch.no_grad()
def _computed(graph: torch.nn.Module, probes: tuple[np.ndarray, ...]) -> np.ndarray:
    return graph(*map(torch.tensor, probes)).numpy()


@torch.no_grad()
def _converted(
    graph: torch.nn.Module, part: Tower | NetworkPart, probes: tuple[np.ndarray, ...]
) -> ov.Model:
    """A tower takes one row at a time, as fixed shapes fuse best. A network's sequences have any length."""
    is_network = isinstance(part, NetworkPart)
    shapes = [
        ov.PartialShape([-1, -1, *array.shape[2:]] if is_network else [1, *array.shape[1:]])
        for array in probes
    ]
    example = tuple(torch.tensor(array[: 2 if is_network else 1]) for array in probes)
    return ov.convert_model(graph, example_input=example, input=shapes)


def trial(
    runtime: OpenVinoRuntime,
    part: Tower | NetworkPart,
    probes: tuple[np.ndarray, ...],
    reference: np.ndarray,
) -> dict[str, float]:
    """Accuracy on the probes, and the time of a typical call: a batch of pictures, or one query."""
    likeness, seconds, is_text = (
        _likeness(runtime(*probes), reference),
        [],
        isinstance(part, TextPart),
    )
    for _ in range(8 if is_text else 3):
        started = time.perf_counter()
        runtime(*(array[: 1 if is_text else runtime.batch_size // 4] for array in probes))
        seconds.append(time.perf_counter() - started)
    return {"seconds": min(seconds), **likeness}


def _likeness(computed: np.ndarray, reference: np.ndarray) -> dict[str, float]:
    ours, theirs = (unit(rows.reshape(len(rows), -1)) for rows in (computed, reference))
    cosines = (ours * theirs).sum(1)
    return {"mean_cosine": float(cosines.mean()), "min_cosine": float(cosines.min())}


def _is_accurate(likeness: dict[str, float]) -> bool:
    return likeness["mean_cosine"] >= MIN_MEAN_COSINE and likeness["min_cosine"] >= MIN_COSINE


def choose_precision(trials: dict[str, dict[str, float]]) -> str:
    """trials are ordered from the most exact precision to the least."""
    best = "f32"
    for precision, result in trials.items():
        if _is_accurate(result) and result["seconds"] * MIN_GAIN < trials[best]["seconds"]:
            best = precision
    return best


def probe_inputs(part: Tower | NetworkPart) -> tuple[np.ndarray, ...]:
    if isinstance(part, NetworkPart):
        sequences = (
            [stand_in(name, part.config, length) for length in (3, 12)]
            for name in part.config.reads
        )
        return tuple(array for each in sequences for array in padded(each))
    if isinstance(part, ImagePart):
        return (np.stack([dead_leaves(part.config.image_size, seed) for seed in range(8)]),)
    ids, ends = Tokenizer(part.tokenizer_file, part.config)(PROBE_TEXTS)
    return part.weights["tokens"].read(ids), ends


if __name__ == "__main__":
    for _ in prepare(
        *pickle.load(sys.stdin.buffer)
    ):  # sent by the parent process, never read from a file
        print("\nstep", flush=True)
