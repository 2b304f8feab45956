"""What the trained rerankers gain over the first stage, at their default presets.

JSFusion is trained on half A of the clips and measured on half B. CCLM's fusion model is trained on
flickr/train and measured on flickr/test.
"""

import time
from functools import partial
from pathlib import Path

import numpy as np
from common import arguments, index_of, machine, paired_gain, scratch_folder, seconds

import crossview
from crossview.data.manifests import read_rows

INDEXED_FILES = 40
TIMED_SEARCHES = 20


def gains(
    recipe: str, training: Path, test: Path, out: Path, **options: object
) -> dict[str, float]:
    """Train a reranker, or take the one that is in `out`. Print and return its gains in R@1."""
    started = time.monotonic()
    trained = crossview.train(recipe, training, out, resume=True, **options)
    minutes_taken = (time.monotonic() - started) / 60
    parts = crossview.load_model(trained).model.parts
    (weight,) = [part.config.weight for name, part in parts.items() if name.endswith("reranker")]
    print(f"{out.name}, {minutes_taken:.1f} minutes, weight {weight}: {trained.summary}")

    first_stage = crossview.evaluate(test, trained, rerank=False).retrieval
    both_stages = crossview.evaluate(test, trained).retrieval
    gain_by_language = {}
    for lang, result in both_stages.items():
        print(f"  {lang}: {paired_gain(first_stage[lang].ranks == 1, result.ranks == 1)}")
        gain_by_language[lang] = result.r1 - first_stage[lang].r1
    return gain_by_language


def print_search_times(model: Path, test: Path, index_folder: Path) -> None:
    """Index some of the test files, and time searches with the reranker and without it."""
    rows = [row for row in read_rows(test) if row.lang == "en"]
    index_of(index_folder, crossview.load_model(model, remember=True), rows[:INDEXED_FILES])
    index = crossview.Index(index_folder)  # whose encoder remembers no query
    texts = iter(row.text for row in rows)
    for rerank in (True, False):
        search = partial(index.search, rerank=rerank)
        search(next(texts))  # this loads the models
        times_s = [seconds(search, next(texts)) for _ in range(TIMED_SEARCHES)]
        print(f"  a search with rerank={rerank}: median {1000 * np.median(times_s):.0f} ms")


def main() -> None:
    """Make the measurements that the command line asks for."""
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=["clips", "photos"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--minutes", type=float, help="the time that each training may take")
    parser.add_argument("--photo-captions", type=Path, help="to train on in place of flickr/train")
    parser.add_argument("--keep", type=Path, help="a folder to keep the models in")
    options = parser.parse_args()

    msrvtt = options.data / "msrvtt"
    flickr = options.data / "flickr"
    photo_captions = options.photo_captions or flickr / "train.jsonl"
    jobs = {
        "clips": ("sequence-fusion", msrvtt / "half-a-train.jsonl", msrvtt / "half-b-test.jsonl"),
        "photos": ("cross-view", photo_captions, flickr / "test.jsonl"),
    }
    print(machine())
    with scratch_folder() as scratch:
        for name, job in jobs.items():
            if options.only not in (None, name):
                continue
            runs = []
            for seed in range(options.seeds):
                out = (options.keep or scratch) / f"{name}-{seed}"
                runs.append(gains(*job, out, minutes=options.minutes, settings={"seed": seed}))
            means = {lang: round(np.mean([run[lang] for run in runs]), 1) for lang in runs[0]}
            print(f"{name}, the mean gain:", *(f"{lang} {gain}" for lang, gain in means.items()))
            _, _, test = job
            print_search_times(out, test, scratch / f"{name}-index")


if __name__ == "__main__":
    main()
