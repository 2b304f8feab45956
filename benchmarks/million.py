"""Search a million vectors: the time beside Faiss's flat search, recall under filters, and memory.

The vectors are made up from those of real photos, a block at a time. A block is the same whenever
it is made, so no process has to hand a million vectors to another.
Shapes: P real photos, Q queries, D width.
"""

import json
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from common import arguments, by_language, in_own_process, machine, scratch_folder, seconds
from large import DRIVE, content_of, fill_index

import crossview
from crossview.data.manifests import read_rows
from crossview.models.encoder import unit

VECTORS_PER_BLOCK = 50_000
HITS = 10
QUERIES_PER_LANGUAGE = 20
QUERIES_TIMED_IN_FAISS = 20
MINUTES_PER_DAY = 1440

# The weights of the five real photos in a made-up vector are drawn from normal distributions.
WEIGHT_MEANS = [1, 0, 0, 0, 0]
WEIGHT_DEVIATIONS = [0.1, 0.4, 0.4, 0.4, 0.4]


@dataclass(frozen=True)
class FilterCase:
    """A filter as `Index.search` takes it, and as a test of the files' numbers."""

    options: dict[str, Any]
    passes: Callable[[np.ndarray], np.ndarray]


# `fill_index` dates file n at n minutes into 2020, and puts it into the folder n % 100.
FILTERS = {
    "no filter": FilterCase({}, lambda n: n >= 0),
    "a date that a third pass": FilterCase(
        {"before": "2020-08-19"}, lambda n: n < 231 * MINUTES_PER_DAY
    ),
    "a folder of one in a hundred": FilterCase({"under": DRIVE / "7"}, lambda n: n % 100 == 7),
}


def read_photos_and_captions(data: Path, split: str) -> tuple[list[Path], list[str]]:
    """Return the real photos, and a few captions in each language to search for."""
    flickr_rows = read_rows(data / f"flickr/{split}.jsonl")
    dish_rows = read_rows(data / f"dishes/{split}.jsonl")
    photos = sorted({row.media for row in flickr_rows + dish_rows})
    captions = []
    for rows in by_language(flickr_rows).values():
        spread_out = rows[::15]
        captions += [row.text for row in spread_out[:QUERIES_PER_LANGUAGE]]
    return photos, captions


def made_up_vectors(real: np.ndarray, block: int) -> np.ndarray:
    """Return a block of vectors that have the mean and the covariance of the real ones (P, D).

    Each is mostly one real picture, with parts of four others.
    """
    random = np.random.default_rng(block)
    mean = real.mean(axis=0)
    centred = real - mean
    weights = random.normal(WEIGHT_MEANS, WEIGHT_DEVIATIONS, (VECTORS_PER_BLOCK, len(WEIGHT_MEANS)))
    weights = unit(weights).astype(np.float32)  # at a length of one, they keep the covariance

    mixtures = np.zeros((VECTORS_PER_BLOCK, real.shape[1]), np.float32)
    for weights_of_part in weights.T:
        photos = random.integers(len(real), size=VECTORS_PER_BLOCK)
        mixtures += weights_of_part[:, None] * centred[photos]
    return unit(mean + mixtures)


# Each of these runs in a process of its own, so that its memory can be measured.


def fill(folder: Path, real: np.ndarray, block_count: int) -> None:
    """Write the made-up vectors into an index."""
    for block in range(block_count):
        vectors = made_up_vectors(real, block)
        fill_index(crossview.Index(folder), vectors, block * VECTORS_PER_BLOCK)


def time_first_search(folder: Path) -> float:
    """Return the seconds of the search that has to build the snapshot."""
    return seconds(crossview.Index(folder).search, "a dog")


def time_refresh(folder: Path) -> float:
    """Return the seconds of a scan that has only the snapshot to bring up to date."""
    return seconds(crossview.Index(folder).add)


def flat_search(
    real: np.ndarray, block_count: int, queries: np.ndarray
) -> tuple[float, dict[str, np.ndarray]]:
    """Return Faiss's median seconds, and for each filter the truly best files' numbers (Q, 10)."""
    import faiss

    flat_index = faiss.IndexFlatIP(real.shape[1])
    scores_by_block = []
    for block in range(block_count):
        vectors = made_up_vectors(real, block)
        flat_index.add(vectors)
        scores_by_block.append(queries @ vectors.T)
    scores = np.concatenate(scores_by_block, axis=1)  # (Q, files)

    file_numbers = np.arange(flat_index.ntotal)
    true_best = {}
    for name, case in FILTERS.items():
        filtered_scores = np.where(case.passes(file_numbers), scores, -1)
        true_best[name] = np.argpartition(filtered_scores, -HITS)[:, -HITS:]

    timed_queries = queries[:QUERIES_TIMED_IN_FAISS]
    times_s = [seconds(flat_index.search, query[None], HITS) for query in timed_queries]
    return statistics.median(times_s), true_best


def measure_searches(
    folder: Path, texts: list[str], true_best: dict[str, np.ndarray]
) -> dict[str, dict[str, float]]:
    """Return the median time and the recall under each filter.

    The time is that of all of `Index.search` but the text tower.
    """
    index = crossview.Index(folder)
    times_s: dict[str, list[float]] = {name: [] for name in FILTERS}
    right_counts: dict[str, list[int]] = {name: [] for name in FILTERS}
    for text_number, text in enumerate(texts):
        # This runs the text tower, whose last few results the index remembers.
        index.search(text, 1, under=DRIVE / "1/0")
        for name, case in FILTERS.items():
            started = time.perf_counter()
            hits = index.search(text, HITS, **case.options)
            times_s[name].append(time.perf_counter() - started)

            true_ids = {content_of(number) for number in true_best[name][text_number].tolist()}
            hit_ids = {hit.content_id for hit in hits}
            right_counts[name].append(len(hit_ids & true_ids))

    results = {}
    for name in FILTERS:
        median_ms = 1000 * statistics.median(times_s[name])
        recall = statistics.mean(right_counts[name]) / HITS
        results[name] = {"ms": round(median_ms, 1), "recall@10": round(recall, 3)}
    return results


def main() -> None:
    """Fill an index, search it, and add ten more files to it."""
    parser = arguments(__doc__)
    parser.add_argument("--vectors", type=int, default=1_000_000)
    parser.add_argument(
        "--split",
        default="test",
        choices=["train", "test"],
        help="whose photos and captions to use",
    )
    options = parser.parse_args()
    block_count = options.vectors // VECTORS_PER_BLOCK

    encoder = crossview.load_model(remember=True)
    photos, texts = read_photos_and_captions(options.data, options.split)
    real = encoder.encode_images(photos)
    queries = encoder.encode_text(texts)
    print(machine(), f"| mixed from {len(real)} photos; {len(texts)} captions")

    with scratch_folder() as work:
        folder = work / "index"
        in_own_process(fill, folder, real, block_count)
        taken_s, peak_gb = in_own_process(time_first_search, folder)
        print(f"the first search, which builds the snapshot: {taken_s:.0f} s, {peak_gb:.2f} GB")

        flat_result, _ = in_own_process(flat_search, real, block_count, queries)
        flat_s, true_best = flat_result
        results, peak_gb = in_own_process(measure_searches, folder, texts, true_best)
        print(f"Faiss's flat search: {1000 * flat_s:.0f} ms")
        print(f"crossview, at {peak_gb:.2f} GB:", json.dumps(results, indent=1))

        fill_index(crossview.Index(folder), real[:10], options.vectors)
        taken_s, peak_gb = in_own_process(time_refresh, folder)
        print(f"after ten more files: {taken_s:.0f} s, {peak_gb:.2f} GB")


if __name__ == "__main__":
    main()
