"""Measure `cross-view` at its default preset: on parallel text alone, and with captions too."""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from common import arguments, machine, scratch_folder

import crossview
from crossview.evaluation.measures import Retrieval


def print_recalls(name: str, recall_by_language: dict[str, float]) -> None:
    """Print R@1 in each language, and its mean over all but English."""
    cells = [f"{lang} {recall:.1f}" for lang, recall in recall_by_language.items()]
    others = [recall for lang, recall in recall_by_language.items() if lang != "en"]
    print(f"{name:28}", *cells, f"others {np.mean(others):.1f}", flush=True)


def measure(data: Path, model: Path | None) -> dict[str, Retrieval]:
    """Return a model's retrieval on the test photos, by language. None is the default model."""
    return crossview.evaluate(data / "flickr/test.jsonl", model, rerank=False).retrieval


def train(manifests: list[Path], out: Path, minutes: float) -> None:
    """Train a model, or take the one that is in `out` already, and print its summary."""
    started = time.monotonic()
    trained = crossview.train("cross-view", manifests, out, minutes=minutes, resume=True)
    minutes_taken = (time.monotonic() - started) / 60
    print(f"{minutes_taken:.1f} minutes. {trained.summary}", flush=True)


def parallel_files(data: Path) -> list[Path]:
    """Return all the files of parallel text."""
    return sorted(data.glob("parallel/*.jsonl"))


@contextlib.contextmanager
def cache_in(folder: Path) -> Iterator[None]:
    """Keep the feature cache in this folder for a while."""
    usual_environment = dict(os.environ)
    os.environ["CROSSVIEW_CACHE"] = str(folder)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(usual_environment)


def parallel_alone(data: Path, work: Path, minutes: float) -> None:
    """Train on parallel text from an empty feature cache, and compare with the default model."""
    trained_model = work / "parallel"
    with cache_in(work / "cache"):
        train(parallel_files(data), trained_model, minutes)
    for name, model in [("the default model", None), ("parallel text", trained_model)]:
        results = measure(data, model)
        print_recalls(name, {lang: result.r1 for lang, result in results.items()})


def with_captions(data: Path, work: Path, minutes: float) -> None:
    """Train on parallel text and captions, and measure the first stage of the search."""
    trained_model = work / "captions"
    train([*parallel_files(data), data / "flickr/train.jsonl"], trained_model, minutes)
    results = measure(data, trained_model)
    print_recalls("with captions", {lang: result.r1 for lang, result in results.items()})


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--only", choices=["parallel", "captions"])
    parser.add_argument("--keep", type=Path, help="a folder to keep the models in")
    options = parser.parse_args()
    print(machine())
    with scratch_folder() as scratch:
        work = options.keep or scratch
        if options.only in (None, "parallel"):
            parallel_alone(options.data, work, options.minutes)
        if options.only in (None, "captions"):
            with_captions(options.data, work, options.minutes)
