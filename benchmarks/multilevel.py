"""`multi-level` on the action clips without their labels.

It measures the `default` preset and its ablations, and repeats one batch through `paper`.
"""

import shutil
from pathlib import Path

from common import arguments, machine, scratch_folder, spread
from overfitting import losses, on_one_batch

import crossview
from crossview.data.manifests import read_rows
from crossview.data.world import write_lines
from crossview.methods.multilevel.recipe import MultiLevel

# The settings of each row of the table. Each row has fewer losses than the one before.
ABLATIONS = {
    "with the temporal losses": {},
    "with the graph": {"motion": [], "short_in_long": False},
    "with prototypes": {"graph": False, "motion": [], "short_in_long": False},
    "instance only": {"prototypes": 0, "graph": False, "motion": [], "short_in_long": False},
}
PROBES = ("nearest-neighbour", "linear-probe")


def write_unlabelled(file: Path, manifest: Path) -> Path:
    """Write a manifest that names the same videos as another, and says nothing else."""
    return write_lines(file, [{"media": str(row.media)} for row in read_rows(manifest)])


def default(data: Path, work: Path, seeds: int) -> None:
    """Print a row of figures for each set of losses. Only the full set gets several seeds."""
    train = data / "actions/train.jsonl"
    test = data / "actions/test.jsonl"
    videos = write_unlabelled(work / "train.jsonl", train)
    # The test clips are only measured on, for the report's two figures. Nothing is chosen by them.
    held_out = write_unlabelled(work / "test.jsonl", test)

    print("| Losses | Nearest neighbour | Linear probe | Finds itself | Tells its reverse |")
    for name, changes in ABLATIONS.items():
        seed_count = 1 if changes else seeds
        figures_by_seed = []
        for seed in range(seed_count):
            out = work / f"{name} {seed}"
            settings = changes | {"seed": seed}
            trained = crossview.train("multi-level", videos, out, val=held_out, settings=settings)
            accuracies, baselines = probe(trained, train, test)
            finds_itself, tells_reverse = trained.measurements[:2]
            figures_by_seed.append([*accuracies, finds_itself["after"], tells_reverse["after"]])
        cells = [spread(column) for column in zip(*figures_by_seed)]
        print("|", " | ".join([name, *cells]), "|", figures_by_seed, flush=True)
    print("averaged frames:", baselines)


def probe(trained: crossview.Trained, train: Path, test: Path) -> tuple[list[float], list[float]]:
    """Return each probe's accuracy on the model's descriptor, and on the mean of the frames."""
    accuracies = []
    baselines = []
    for task in PROBES:
        result = crossview.evaluate(test, trained, task, train=train).classification["und"]
        accuracies.append(result.accuracy)
        baselines.append(result.baseline)
    return accuracies, baselines


def paper(data: Path, work: Path, seeds: int) -> None:
    """Repeat one batch of two clips with every loss on, print the losses, and keep the report."""
    clip_by_label = {row.label: row.media for row in read_rows(data / "actions/train.jsonl")}
    clips = list(clip_by_label.values())[:2]
    videos = write_lines(work / "batch.jsonl", [{"media": str(clip)} for clip in clips])
    settings = {
        "batch_size": 2,
        "steps": 30,
        "prototypes": 2,
        "starts": [0, 0, 0],
        "motion": ["reversed", "shuffled"],
        "jitter": False,  # which would be drawn anew at each step
    }
    recipe = on_one_batch(MultiLevel)
    trained = crossview.train(recipe, videos, work / "paper", preset="paper", settings=settings)
    print(losses(trained))
    shutil.copy(trained.report, "multi-level-report.html")


def main() -> None:
    """Make the measurements that the command line asks for."""
    runs = {run.__name__: run for run in (default, paper)}
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=runs, nargs="+", default=runs)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()

    print(machine())
    with scratch_folder() as scratch:
        for name in options.only:
            runs[name](options.data, scratch, options.seeds)


if __name__ == "__main__":
    main()
