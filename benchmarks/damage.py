"""Damage every file of an index in turn, and cut the power at random instants.

Each case must end in the right answer.
"""

import argparse
import os
import random
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path

from common import scratch_folder
from damaging import DAMAGES, Victim
from power_cuts import Outage
from samples import tiny_checkpoint

import crossview


def damage_every_file(work: Path, model: crossview.Encoder) -> None:
    """Do each kind of damage to each file of an index."""
    victim = Victim(work / "damage", model)
    for damage in DAMAGES:
        checks = [partial(victim.check, file, damage) for file in victim.files()]
        run_checks(damage.__name__, checks)


def cut_the_power(work: Path, model: crossview.Encoder, cut_count: int) -> None:
    """Check what a power cut would have left on the disk, at some instants of an index's life."""
    seeded = random.Random(1)
    outage = Outage(work / "outage", model, seeded)
    checks = []
    for number, power_cut in enumerate(seeded.sample(outage.cuts, cut_count)):
        checks.append(partial(outage.check, power_cut, work / f"cut-{number}", model))
    run_checks("power cuts", checks)


def run_checks(name: str, checks: list[Callable[[], object]]) -> None:
    """Run every check, and print how many of them raised an error."""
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


def main() -> None:
    """Run both kinds of check, with a tiny model."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cuts", type=int, default=100, help="how many power cuts")
    options = parser.parse_args()
    with scratch_folder() as work:
        os.environ["CROSSVIEW_CACHE"] = str(work / "cache")
        model = crossview.load_model(tiny_checkpoint(work / "model", "siglip"), "reference")
        damage_every_file(work, model)
        cut_the_power(work, model, options.cuts)


if __name__ == "__main__":
    main()
