"""CCLM's five ablations at the `tiny` preset: captions in English only, and Korean only as parallel text."""

import argparse
import json
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

from common import scratch_folder, spread

import crossview
from crossview.data.world import write_lines, write_world
from crossview.data.world_tasks import write_parallel_text

VARIANTS = {
    "full": {},
    "unshared cross-attention": {"shared_cross_attention": False},
    "unshared FFN": {"shared_ffn": False},
    "TLM": {"text_objective": "tlm"},
    "TLM + CL": {"text_objective": "tlm+cl"},
    "no parallel text": {
        "parallel": False,
        "steps": 300,
    },  # as many steps on captions as the others take
}


def run(variant: str, seed: int) -> list[float]:
    with scratch_folder() as work:
        rows = map(
            json.loads, write_world(work / "train", photos=720).read_text("utf-8").splitlines()
        )
        data = [write_lines(work / "train/en.jsonl", (row for row in rows if row["lang"] == "en"))]
        data.append(write_parallel_text(work / "parallel.jsonl"))
        settings = {"holdout": 0, "seed": seed} | VARIANTS[variant]
        trained = crossview.train(
            "cross-view", data, work / "model", preset="tiny", settings=settings
        )
        results = crossview.evaluate(
            write_world(work / "test", seed=1), trained, reference=True, rerank=72
        ).retrieval
        return [way.r1 for each in results.values() for way in (each.first_stage, each)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=2)
    seeds = range(parser.parse_args().seeds)
    os.environ["OMP_NUM_THREADS"] = "1"  # networks this small gain nothing from a second thread
    print("| Variant | en, by cosine | by matching | ko, by cosine | by matching |")
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for name in VARIANTS:
            columns = zip(*pool.map(run, [name] * len(seeds), seeds))
            print("|", " | ".join([name, *map(spread, columns)]), "|", flush=True)
