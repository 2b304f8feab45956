"""Every recipe's tiny preset under torchrun on two nodes, beside the same run in one process."""

from pathlib import Path

from common import scratch_folder
from large import train_on_two_nodes
from samples import read_lines

import crossview
from crossview.data.world import write_world

STEPS = 4


def losses(out: Path) -> list[float]:
    """Return the loss at each step of the run in this folder."""
    return [round(line["loss"], 3) for line in read_lines(out / "metrics.jsonl")]


def compare(recipe: str, data: Path, work: Path, start: Path | None = None) -> None:
    """Train a recipe in one process and on two nodes, and print the losses of both."""
    one_process = work / f"{recipe}-1"
    settings = {"steps": STEPS}
    crossview.train(recipe, data, one_process, start=start, preset="tiny", settings=settings)

    two_nodes = work / f"{recipe}-2"
    options = ["--preset=tiny", f"--set=steps={STEPS}"]
    if start:
        options += ["--from", str(start)]
    errors = train_on_two_nodes(recipe, data, "--out", two_nodes, *options)
    assert not errors, errors[0]
    print(
        f"{recipe}: losses in one process {losses(one_process)}, on two nodes {losses(two_nodes)}",
        flush=True,
    )


def main(work: Path) -> None:
    """Generate photos and clips, and compare each recipe on them."""
    photos = write_world(work / "photos")
    clips = write_world(work / "clips", photos=0, clips=48)
    # The video rerankers need a model whose frames they can read.
    settings = {"steps": 20}
    base = crossview.train("contrastive", photos, work / "base", preset="tiny", settings=settings)

    compare("contrastive", photos, work)
    compare("mae", photos, work)
    compare("cross-view", photos, work)
    compare("fusion", clips, work, start=base.folder)
    compare("sequence-fusion", clips, work, start=base.folder)
    compare("multi-level", clips.parent, work)


if __name__ == "__main__":
    with scratch_folder() as scratch:
        main(scratch)
