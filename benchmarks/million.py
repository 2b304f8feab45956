"""A million vectors: the look-up beside Faiss's flat search, its recall under filters, and its memory."""

import json
import statistics
import time
from pathlib import Path

import numpy as np
from common import arguments, by_language, in_own_process, machine, scratch_folder, seconds
from large import DRIVE, content_of, fill_index

import crossview
from crossview.data.manifests import read_rows
from crossview.models.encoder import unit

BLOCK = 50_000
# With the files that each lets pass, by their numbers.
FILTERS = {
    "no filter": ({}, lambda n: n >= 0),
    "a date that a third pass": ({"before": "2020-08-19"}, lambda n: n < 231 * 1440),
    "a folder of one in a hundred": ({"under": DRIVE / "7"}, lambda n: n % 100 == 7),
}


def spread_like(real: np.ndarray, block: int) -> np.ndarray:
    """Each is mostly one real picture, with parts of four others. Their mean and covariance are the real ones."""
    random, mean = np.random.default_rng(block), real.mean(axis=0)
    weights = unit(random.normal([1, 0, 0, 0, 0], [0.1, 0.4, 0.4, 0.4, 0.4], (BLOCK, 5))).astype(
        np.float32
    )
    parts = (
        weight[:, None] * (real - mean)[random.integers(len(real), size=BLOCK)]
        for weight in weights.T
    )
    return unit(mean + sum(parts))


def flat_search(
    real: np.ndarray, blocks: int, queries: np.ndarray
) -> tuple[float, dict[str, np.ndarray]]:
    """Faiss's median time, and the true ten for each filter."""
    import faiss

    flat, scores = faiss.IndexFlatIP(real.shape[1]), []
    for block in range(blocks):
        flat.add(vectors := spread_like(real, block))
        scores.append(queries @ vectors.T)
    numbers, joined = np.arange(flat.ntotal), np.concatenate(scores, axis=1)
    truths = {
        name: np.argpartition(np.where(passes(numbers), joined, -1), -10)[:, -10:]
        for name, (_, passes) in FILTERS.items()
    }
    return statistics.median(
        seconds(flat.search, query[None], 10) for query in queries[:20]
    ), truths


def fill(folder: Path, real: np.ndarray, blocks: int) -> None:
    for block in range(blocks):
        fill_index(crossview.Index(folder), spread_like(real, block), block * BLOCK)


def first_search(folder: Path) -> float:
    return seconds(crossview.Index(folder).search, "a dog")


def search(
    folder: Path, texts: list[str], truths: dict[str, np.ndarray]
) -> dict[str, dict[str, float]]:
    """The time is that of all of `Index.search` but the text tower, whose last few results it remembers."""
    index, results = crossview.Index(folder), {name: ([], []) for name in FILTERS}
    for number, text in enumerate(texts):
        index.search(text, 1, under=DRIVE / "1/0")
        for name, (options, _) in FILTERS.items():
            started = time.perf_counter()
            hits = index.search(text, 10, **options)
            results[name][0].append(time.perf_counter() - started)
            results[name][1].append(
                len(
                    {hit.content_id for hit in hits}
                    & set(map(content_of, truths[name][number].tolist()))
                )
            )
    return {
        name: {
            "ms": round(1000 * statistics.median(times), 1),
            "recall@10": round(statistics.mean(found) / 10, 3),
        }
        for name, (times, found) in results.items()
    }


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--vectors", type=int, default=1_000_000)
    parser.add_argument(
        "--split",
        default="test",
        choices=["train", "test"],
        help="whose photos and captions to use",
    )
    options = parser.parse_args()
    encoder, blocks = crossview.load_model(remember=True), options.vectors // BLOCK
    rows = read_rows(options.data / f"flickr/{options.split}.jsonl")
    photos = sorted(
        {row.media for row in [*rows, *read_rows(options.data / f"dishes/{options.split}.jsonl")]}
    )
    texts = [row.text for own in by_language(rows).values() for row in own[::15][:20]]
    real, queries = encoder.encode_images(photos), encoder.encode_text(texts)
    print(machine(), f"| mixed from {len(real)} photos; {len(texts)} captions")
    with scratch_folder() as work:
        in_own_process(fill, work / "index", real, blocks)
        print(
            "the first search, which builds the codes: {:.0f} s, {:.2f} GB".format(
                *in_own_process(first_search, work / "index")
            )
        )
        (flat_s, truths), _ = in_own_process(flat_search, real, blocks, queries)
        results, peak_gb = in_own_process(search, work / "index", texts, truths)
        print(
            f"Faiss's flat search: {1000 * flat_s:.0f} ms\ncrossview, at {peak_gb:.2f} GB:",
            json.dumps(results, indent=1),
        )
        fill_index(crossview.Index(work / "index"), real[:10], options.vectors)
        print(
            "after ten more files: {:.0f} s, {:.2f} GB".format(
                *in_own_process(refresh, work / "index")
            )
        )


def refresh(folder: Path) -> float:
    return seconds(crossview.Index(folder).add)


if __name__ == "__main__":
    main()
