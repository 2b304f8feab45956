"""Damage to every file of an index in turn, and power cuts at random instants. Each must end in the right answer."""

import argparse
import os
import random
import traceback
from collections.abc import Callable
from functools import partial

from common import scratch_folder
from damaging import DAMAGES, Victim
from power_cuts import Outage
from samples import tiny_checkpoint

import crossview


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cuts", type=int, default=100, help="how many power cuts")
    options = parser.parse_args()
    with scratch_folder() as work:
        os.environ["CROSSVIEW_CACHE"] = str(work / "cache")
        model = crossview.load_model(tiny_checkpoint(work / "model", "siglip"), "reference")

        victim = Victim(work / "damage", model)
        for damage in DAMAGES:
            report(
                damage.__name__, [partial(victim.check, file, damage) for file in victim.files()]
            )

        seeded = random.Random(1)
        outage = Outage(work / "outage", model, seeded)
        cuts = enumerate(seeded.sample(outage.cuts, options.cuts))
        report(
            "power cuts",
            [partial(outage.check, cut, work / f"cut-{number}", model) for number, cut in cuts],
        )


def report(name: str, checks: list[Callable[[], object]]) -> None:
    failures = 0
    for check in checks:
        try:
            check()
        except Exception:
            traceback.print_exc()
            failures += 1
    print(
        f"{name}: {len(checks)} cases, {failures} with a wrong answer, a loss or an error",
        flush=True,
    )


if __name__ == "__main__":
    main()
