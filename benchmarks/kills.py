"""SIGKILL at random instants of each command that writes. After each, the result has to equal an undisturbed one."""

import argparse
import os
import random
import traceback

from common import scratch_folder
from mishaps import ORDEALS, Ordeal


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=40, help="of each command")
    parser.add_argument("--only", nargs="+", choices=ORDEALS, default=ORDEALS)
    options = parser.parse_args()
    os.environ["CROSSVIEW_RUNTIME"] = "reference"
    for name in options.only:
        with scratch_folder() as work:
            ordeal, seeded, kills, losses = Ordeal(name, work), random.Random(0), 0, 0
            while kills < options.kills:
                try:
                    kills += ordeal.kill_at(
                        seeded.random()
                    )  # one that came too late does not count
                except Exception:
                    traceback.print_exc()
                    kills, losses = kills + 1, losses + 1
            print(
                f"{name}: {kills} kills within {ordeal.seconds:.1f} s, {losses} with a loss or an error",
                flush=True,
            )


if __name__ == "__main__":
    main()
