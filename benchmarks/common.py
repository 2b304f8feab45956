"""What the benchmarks share."""

import argparse
import contextlib
import multiprocessing
import os
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, wait
from dataclasses import replace
from pathlib import Path
from typing import Any

import openvino
import psutil

import crossview
from crossview.data.rows import Row
from crossview.models.folders import NewPart, save_model
from crossview.progress import show_progress

sys.path.append(str(Path(__file__).parents[1] / "tests"))  # for the makers of sample files


def arguments(description: str | None) -> argparse.ArgumentParser:
    show_progress()
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "data", type=Path, help="the folder that holds flickr/, msrvtt/, dishes/ and the rest"
    )
    return parser


def machine() -> str:
    info = Path("/proc/cpuinfo")
    flags = (
        set(
            re.findall(
                r"\b(avx2|avx512f|avx512_vnni|avx_vnni|avx512_bf16|amx_bf16)\b", info.read_text()
            )
        )
        if info.exists()
        else []
    )
    name = openvino.Core().get_property("CPU", "FULL_DEVICE_NAME").strip()
    return f"{name}, {os.cpu_count()} cores, flags: {' '.join(sorted(flags))}"


def seconds(work: Callable[..., object], *inputs: object) -> float:
    started = time.perf_counter()
    work(*inputs)
    return time.perf_counter() - started


def in_own_process(work: Callable[..., Any], *inputs: object) -> tuple[Any, float]:
    """The result, and the most gigabytes that the process and its children held together."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        process, peak = psutil.Process(pool.submit(os.getpid).result()), 0
        outcome = pool.submit(work, *inputs)
        while not wait([outcome], 0.2).done:
            with contextlib.suppress(psutil.Error):
                peak = max(
                    peak,
                    sum(
                        each.memory_info().rss
                        for each in [process, *process.children(recursive=True)]
                    ),
                )
        return outcome.result(), peak / 1e9


def index_of(folder: Path, encoder: crossview.Encoder, rows: Iterable[Row]) -> crossview.Index:
    index = crossview.Index(folder, encoder)
    report = index.add({row.media for row in rows})
    assert not report.failed, report.failed
    return index


def percent(outcomes: Iterable[object]) -> str:
    truths = list(map(bool, outcomes))
    return f"{100 * sum(truths) / len(truths):.1f}"


def by_language(rows: Iterable[Row]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(row.lang, []).append(row)
    return groups


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """A folder to work in, with the user's own index kept out of it."""
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CROSSVIEW_INDEX"] = f"{scratch}/unused"
        yield Path(scratch)


def spread(values: Sequence[float]) -> str:
    return f"{sum(values) / len(values):.1f} ({min(values):.0f}–{max(values):.0f})"


def switched_on(model: Path, kind: str, folder: Path) -> Path:
    """A copy whose reranker has the lightest weight if the held-out rows turned it off, to measure what it would do."""
    start = crossview.load_model(model).model
    part = start.reranker(kind)
    tensors = {key: stored.read() for key, stored in part.weights.items()}
    print(f"the chosen weight is {part.config.weight}")
    config = replace(part.config, weight=part.config.weight or 0.001)
    save_model(folder, start, {f"{kind}_reranker": NewPart(config, tensors)})
    return folder
