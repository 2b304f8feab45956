"""Run CCLM's five ablations at the `tiny` preset, in the generated world.

The captions are in English only, so Korean can only be learned from the parallel text.
"""

import argparse
import functools
import json
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from common import scratch_folder, spread

import crossview
from crossview.data.world import write_lines, write_world
from crossview.data.world_tasks import write_parallel_text

TRAINING_PHOTOS = 720
TEST_PHOTOS = 72

VARIANTS = {
    "full": {},
    "unshared cross-attention": {"shared_cross_attention": False},
    "unshared FFN": {"shared_ffn": False},
    "TLM": {"text_objective": "tlm"},
    "TLM + CL": {"text_objective": "tlm+cl"},
    # It takes as many steps on captions as the others do.
    "no parallel text": {"parallel": False, "steps": 300},
}


def write_training_data(work: Path) -> list[Path]:
    """Write photos with English captions, and Korean parallel text. Return the two manifests."""
    captions = write_world(work / "train", photos=TRAINING_PHOTOS)
    rows = [json.loads(line) for line in captions.read_text("utf-8").splitlines()]
    english_rows = [row for row in rows if row["lang"] == "en"]
    english_captions = write_lines(work / "train/en.jsonl", english_rows)
    return [english_captions, write_parallel_text(work / "parallel.jsonl")]


def train_and_measure(variant: str, seed: int) -> list[float]:
    """Return each language's R@1, first by the cosine and then by the matching head."""
    with scratch_folder() as work:
        data = write_training_data(work)
        settings = {"holdout": 0, "seed": seed} | VARIANTS[variant]
        model = crossview.train(
            "cross-view", data, work / "model", preset="tiny", settings=settings
        )

        test = write_world(work / "test", seed=1)
        # With every photo reranked, the order is that of the matching head alone.
        evaluation = crossview.evaluate(test, model, reference=True, rerank=TEST_PHOTOS)
        recalls = []
        for result in evaluation.retrieval.values():
            recalls += [result.first_stage.r1, result.r1]
        return recalls


def main(seed_count: int) -> None:
    """Print a row for each variant, with the mean and the range over the seeds."""
    os.environ["OMP_NUM_THREADS"] = "1"  # networks this small gain nothing from a second thread
    print("| Variant | en, by cosine | by matching | ko, by cosine | by matching |")
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for variant in VARIANTS:
            with_seed = functools.partial(train_and_measure, variant)
            recalls_by_seed = pool.map(with_seed, range(seed_count))
            cells = [spread(column) for column in zip(*recalls_by_seed)]
            print("|", " | ".join([variant, *cells]), "|", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=2)
    main(parser.parse_args().seeds)
