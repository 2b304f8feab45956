"""Send SIGKILL at random instants of each command that writes.

After each kill, the result has to equal that of an undisturbed run.
"""

import argparse
import os
import random
import traceback
from pathlib import Path

from common import scratch_folder
from mishaps import ORDEALS, Ordeal


def kill_repeatedly(name: str, work: Path, wanted_kills: int) -> None:
    """Kill one command so many times, and print how often something was lost."""
    ordeal = Ordeal(name, work)
    seeded = random.Random(0)
    kills = 0
    losses = 0
    while kills < wanted_kills:
        try:
            was_still_running = ordeal.kill_at(seeded.random())
        except Exception:
            traceback.print_exc()
            kills += 1
            losses += 1
            continue
        if was_still_running:  # a kill that came too late does not count
            kills += 1
    print(
        f"{name}: {kills} kills within {ordeal.seconds:.1f} s, {losses} with a loss or an error",
        flush=True,
    )


def main() -> None:
    """Kill each of the chosen commands."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=40, help="of each command")
    parser.add_argument("--only", nargs="+", choices=ORDEALS, default=ORDEALS)
    options = parser.parse_args()
    os.environ["CROSSVIEW_RUNTIME"] = "reference"
    for name in options.only:
        with scratch_folder() as work:
            kill_repeatedly(name, work, options.kills)


if __name__ == "__main__":
    main()
