"""`multi-level` on the action clips without their labels: `default`, its ablations, and `paper` on one batch."""

import shutil
from pathlib import Path

from common import arguments, machine, scratch_folder, spread
from overfitting import losses, on_one_batch

import crossview
from crossview.data.manifests import read_rows
from crossview.data.world import write_lines
from crossview.methods.multilevel.recipe import MultiLevel

ABLATIONS = {
    "instance only": {"prototypes": 0, "graph": False, "motion": [], "short_in_long": False},
    "with prototypes": {"graph": False, "motion": [], "short_in_long": False},
    "with the graph": {"motion": [], "short_in_long": False},
    "with the temporal losses": {},
}


def unlabelled(file: Path, manifest: Path, split: str | None = None) -> Path:
    return write_lines(
        file, ({"media": str(row.media), "split": split} for row in read_rows(manifest))
    )


def default(data: Path, work: Path, seeds: int) -> None:
    train, test = data / "actions/train.jsonl", data / "actions/test.jsonl"
    # The test clips are only measured on, for the report's two figures. Nothing is chosen by them.
    videos, held_out = (
        unlabelled(work / "train.jsonl", train),
        unlabelled(work / "test.jsonl", test),
    )
    print("| Losses | Nearest neighbour | Linear probe | Finds itself | Tells its reverse |")
    for name, settings in reversed(ABLATIONS.items()):
        figures = []
        for seed in range(1 if settings else seeds):
            trained = crossview.train(
                "multi-level",
                videos,
                work / f"{name} {seed}",
                val=held_out,
                settings=settings | {"seed": seed},
            )
            tasks = ("nearest-neighbour", "linear-probe")
            probes = [
                crossview.evaluate(test, trained, task, train=train).classification["und"]
                for task in tasks
            ]
            figures.append(
                [
                    *(each.accuracy for each in probes),
                    *(each["after"] for each in trained.measurements[:2]),
                ]
            )
        print("|", " | ".join([name, *map(spread, zip(*figures))]), "|", figures, flush=True)
    print("averaged frames:", [each.baseline for each in probes])


def paper(data: Path, work: Path, seeds: int) -> None:
    clips = list(
        {row.label: row.media for row in read_rows(data / "actions/train.jsonl")}.values()
    )[:2]
    videos = write_lines(work / "batch.jsonl", ({"media": str(clip)} for clip in clips))
    settings = {
        "batch_size": 2,
        "steps": 30,
        "prototypes": 2,
        "starts": [0, 0, 0],
        "motion": ["reversed", "shuffled"],
    }
    settings["jitter"] = False  # which is drawn anew at each step
    trained = crossview.train(
        on_one_batch(MultiLevel), videos, work / "paper", preset="paper", settings=settings
    )
    print(losses(trained))
    shutil.copy(trained.report, "multi-level-report.html")


if __name__ == "__main__":
    runs = {run.__name__: run for run in (default, paper)}
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=runs, nargs="+", default=runs)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    print(machine())
    with scratch_folder() as scratch:
        for name in options.only:
            runs[name](options.data, scratch, options.seeds)
