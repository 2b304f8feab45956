"""Every recipe's tiny preset under torchrun on two nodes, beside the same run in one process."""

from common import scratch_folder
from large import train_on_two_nodes
from samples import read_lines

import crossview
from crossview.data.world import write_world

if __name__ == "__main__":
    with scratch_folder() as work:
        photos, clips = (
            write_world(work / "photos"),
            write_world(work / "clips", photos=0, clips=48),
        )
        base = crossview.train(
            "contrastive", photos, work / "base", preset="tiny", settings={"steps": 20}
        ).folder
        runs = {
            "contrastive": (photos, None),
            "mae": (photos, None),
            "cross-view": (photos, None),
            "fusion": (clips, base),
            "sequence-fusion": (clips, base),
            "multi-level": (clips.parent, None),
        }
        for recipe, (data, start) in runs.items():
            outs = work / f"{recipe}-1", work / f"{recipe}-2"
            crossview.train(
                recipe, data, outs[0], start=start, preset="tiny", settings={"steps": 4}
            )
            options = ["--preset=tiny", "--set=steps=4", *["--from", start] * bool(start)]
            errors = train_on_two_nodes(recipe, data, "--out", outs[1], *options)
            assert not errors, errors[0]
            one, two = (
                [round(line["loss"], 3) for line in read_lines(out / "metrics.jsonl")]
                for out in outs
            )
            print(f"{recipe}: losses in one process {one}, on two nodes {two}", flush=True)
