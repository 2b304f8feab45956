"""`cross-view` at its default preset: on parallel text alone, and with captions and a second stage."""

import os
import time
from pathlib import Path

import numpy as np
from common import arguments, machine, scratch_folder, switched_on

import crossview
from crossview.data.manifests import read_rows
from crossview.evaluation.measures import Retrieval


def line(name: str, recalls: dict[str, float]) -> None:
    others = np.mean([value for lang, value in recalls.items() if lang != "en"])
    print(
        f"{name:28}",
        *(f"{lang} {value:.1f}" for lang, value in recalls.items()),
        f"others {others:.1f}",
        flush=True,
    )


def measured(data: Path, model: Path | None) -> dict[str, Retrieval]:
    return crossview.evaluate(data / "flickr/test.jsonl", model).retrieval


def train(manifests: list[Path], out: Path, minutes: float) -> None:
    started = time.monotonic()
    trained = crossview.train("cross-view", manifests, out, minutes=minutes, resume=True)
    print(f"{(time.monotonic() - started) / 60:.1f} minutes. {trained.summary}", flush=True)


def parallel_alone(data: Path, work: Path, minutes: float) -> None:
    """Trains with an empty feature cache."""
    usual = dict(os.environ)
    os.environ["CROSSVIEW_CACHE"] = str(work / "cache")
    train(sorted(data.glob("parallel/*.jsonl")), work / "parallel", minutes)
    os.environ.clear()
    os.environ.update(usual)
    for name, model in [("the default model", None), ("parallel text", work / "parallel")]:
        line(name, {lang: each.r1 for lang, each in measured(data, model).items()})


def with_captions(data: Path, work: Path, minutes: float) -> None:
    train(
        [*sorted(data.glob("parallel/*.jsonl")), data / "flickr/train.jsonl"],
        model := work / "captions",
        minutes,
    )
    results = measured(data, model := switched_on(model, "photo", work / "switched-on"))
    line("first stage", {lang: each.first_stage.r1 for lang, each in results.items()})
    line("both stages", {lang: each.r1 for lang, each in results.items()})
    line(
        "the reranker's own order", {lang: each.reranker_alone.r1 for lang, each in results.items()}
    )

    rows, index = read_rows(data / "flickr/test.jsonl"), crossview.Index(work / "index", model)
    index.add(list(dict.fromkeys(row.media for row in rows))[:40])
    for rerank in (False, True):
        seconds = []
        for row in rows[100 * rerank :][:21]:
            started = time.perf_counter()
            index.search(row.text, rerank=rerank)
            seconds.append(time.perf_counter() - started)
        print(
            f"rerank={rerank}: median {1000 * np.median(seconds[1:]):.0f} ms, longest {1000 * max(seconds[1:]):.0f}"
        )


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--only", choices=["parallel", "captions"])
    parser.add_argument("--keep", type=Path, help="a folder to keep the models in")
    options = parser.parse_args()
    print(machine())
    with scratch_folder() as scratch:
        for name, run in [("parallel", parallel_alone), ("captions", with_captions)]:
            if options.only in (None, name):
                run(options.data, options.keep or scratch, options.minutes)
