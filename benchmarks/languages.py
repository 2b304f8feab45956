"""Measure `cross-view` at its default preset: on parallel text alone, and with captions too."""

import contextlib
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from common import arguments, machine, scratch_folder, switched_on

import crossview
from crossview.data.manifests import read_rows
from crossview.data.rows import Row
from crossview.evaluation.measures import Retrieval

INDEXED_PHOTOS = 40
TIMED_QUERIES = 20


def print_recalls(name: str, recall_by_language: dict[str, float]) -> None:
    """Print R@1 in each language, and its mean over all but English."""
    cells = [f"{lang} {recall:.1f}" for lang, recall in recall_by_language.items()]
    others = [recall for lang, recall in recall_by_language.items() if lang != "en"]
    print(f"{name:28}", *cells, f"others {np.mean(others):.1f}", flush=True)


def measure(data: Path, model: Path | None) -> dict[str, Retrieval]:
    """Return a model's retrieval on the test photos, by language. None is the default model."""
    return crossview.evaluate(data / "flickr/test.jsonl", model).retrieval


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
    """Train on parallel text and captions, and measure both stages of the search."""
    trained_model = work / "captions"
    train([*parallel_files(data), data / "flickr/train.jsonl"], trained_model, minutes)
    model = switched_on(trained_model, "photo", work / "switched-on")

    results = measure(data, model)
    first_stage = {lang: result.first_stage.r1 for lang, result in results.items()}
    both_stages = {lang: result.r1 for lang, result in results.items()}
    reranker_alone = {lang: result.reranker_alone.r1 for lang, result in results.items()}
    print_recalls("first stage", first_stage)
    print_recalls("both stages", both_stages)
    print_recalls("the reranker's own order", reranker_alone)

    rows = read_rows(data / "flickr/test.jsonl")
    photos = list(dict.fromkeys(row.media for row in rows))
    index = crossview.Index(work / "index", model)
    index.add(photos[:INDEXED_PHOTOS])
    # Each is timed on other queries, so that neither gains from what the other left in a cache.
    print_search_times(index, rows, rerank=False)
    print_search_times(index, rows[100:], rerank=True)


def print_search_times(index: crossview.Index, rows: Sequence[Row], rerank: bool) -> None:
    """Print how long a search for each of the first captions takes, after one to warm up."""
    warm_up, *timed_rows = rows[: 1 + TIMED_QUERIES]
    index.search(warm_up.text, rerank=rerank)
    times_ms = []
    for row in timed_rows:
        started = time.perf_counter()
        index.search(row.text, rerank=rerank)
        times_ms.append(1000 * (time.perf_counter() - started))
    print(f"rerank={rerank}: median {np.median(times_ms):.0f} ms, longest {max(times_ms):.0f}")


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
