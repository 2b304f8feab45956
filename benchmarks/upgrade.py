"""Check that what an earlier release stored opens whole, and time a cold search under both.

RELEASE is a checkout of that release. It makes an index, marks and a tuned model with the default
model.
"""

import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from common import arguments, scratch_folder, seconds

PHOTOS = 60
KILLS = 6
MAX_KILL_DELAY_S = 0.03  # after the migration has begun
COLD_SEARCHES = 15

# These scripts run in the work folder under either version, so they use only the public API.
MAKE_SCRIPT = """
import crossview

index = crossview.Index("index")
index.add(["library"])

settings = {"steps": 20, "holdout": 0}
crossview.train("contrastive", ["library/captions.jsonl"], out="tuned", settings=settings)
index.use("tuned", force=True)

index.marks.put(index.search("a dog", kind="photo")[1], "a dog")
index.marks.put(index.search("a rabbit", kind="video")[0], "a rabbit", relevant=False)
index.forget(index.search("a child", kind="photo")[5].path)
"""
DESCRIBE_SCRIPT = """
import json
import crossview

index = crossview.Index("index")
status = index.status()
best_hits = index.search("a dog", 3) + index.search('"how are you"', 3)
description = {
    "files": sorted([hit.path, hit.content_id] for hit in index.browse(1000)),
    "marks": [[mark.text, mark.relevant, mark.content_id] for mark in index.marks.all()],
    "forgotten": [path for root in status.roots for path in root.forgotten],
    "model": [status.fingerprint, sorted(status.parts)],
    "best": [[hit.path, hit.marked] for hit in best_hits],
}
print(json.dumps(description, default=str))
"""
RESCAN_SCRIPT = "import crossview; print(crossview.Index('index').add().encoded)"


class Version:
    """Runs one checkout's code in the work folder, with a cache of its own."""

    def __init__(self, checkout: Path, work: Path, cache: Path) -> None:
        self._work = work
        self._environment = os.environ | {
            "PYTHONPATH": str(checkout / "src"),
            "CROSSVIEW_CACHE": str(cache),
        }

    def start(self, *python_arguments: str) -> subprocess.Popen[str]:
        """Start Python, without waiting for it."""
        command = [sys.executable, *python_arguments]
        return subprocess.Popen(
            command, cwd=self._work, env=self._environment, stdout=subprocess.PIPE, text=True
        )

    def run(self, *python_arguments: str) -> str:
        """Run Python, which has to succeed, and return what it printed."""
        process = self.start(*python_arguments)
        printed, _ = process.communicate()
        assert process.returncode == 0
        return printed

    def search(self, index: str) -> None:
        """Search an index once, in a new process."""
        self.run("-m", "crossview", "search", "a dog on the beach", "--index", index)


def copy_library(data: Path, library: Path) -> None:
    """Fill a new folder with the long videos, some photos, and a manifest of their captions."""
    shutil.copytree(data / "long", library)
    lines = (data / "flickr/train.jsonl").read_text().splitlines()
    rows = [json.loads(line) for line in lines]
    photos = sorted({row["media"] for row in rows})[:PHOTOS]
    for photo in photos:
        shutil.copy(data / "flickr" / photo, library)

    caption_lines = []
    for row in rows:
        if row["media"] in photos:
            row_of_copy = row | {"media": Path(row["media"]).name}
            caption_lines.append(json.dumps(row_of_copy))
    (library / "captions.jsonl").write_text("\n".join(caption_lines))


def check_index(name: str, current: Version, expected_description: str) -> None:
    """Print whether the index gives the release's answers, before a rescan and after it."""
    is_same_before = current.run("-c", DESCRIBE_SCRIPT) == expected_description
    encoded = current.run("-c", RESCAN_SCRIPT).strip()
    is_same_after = current.run("-c", DESCRIBE_SCRIPT) == expected_description
    print(
        f"{name}: the same {is_same_before}; a rescan encodes {encoded}; "
        f"the same after it {is_same_after}"
    )


def kill_while_migrating(current: Version, index: Path, delay_s: float) -> bool:
    """Start a rescan and kill it. Tell whether the kill came before the migration had ended."""
    process = current.start("-c", RESCAN_SCRIPT)
    while not (index / "commits").exists():  # the first trace of the migration
        time.sleep(0.001)
    time.sleep(delay_s)
    process.kill()
    process.wait()
    settings = json.loads((index / "index.json").read_bytes())
    return settings["format"] == 1


def check_killed_migrations(current: Version, work: Path, expected_description: str) -> None:
    """Kill the migration of a fresh copy of the release's index a few times, and check each."""
    seeded = random.Random(0)
    for _ in range(KILLS):
        shutil.rmtree(work / "index")
        shutil.copytree(work / "released", work / "index")
        delay_s = seeded.uniform(0, MAX_KILL_DELAY_S)
        was_in_time = kill_while_migrating(current, work / "index", delay_s)
        when = "during" if was_in_time else "after"
        check_index(f"Killed {when} the migration", current, expected_description)


def time_cold_searches(release: Version, current: Version) -> None:
    """Print the median time of a search under each version, which take turns."""
    release_times_s = []
    current_times_s = []
    for _ in range(COLD_SEARCHES):
        release_times_s.append(seconds(release.search, "released"))
        current_times_s.append(seconds(current.search, "index"))
    release_s = statistics.median(release_times_s)
    current_s = statistics.median(current_times_s)
    print(f"A cold search: {release_s:.2f} s then, {current_s:.2f} s now")


def main() -> None:
    """Make an index with the release, and open it with this checkout."""
    parser = arguments(__doc__)
    parser.add_argument("release", type=Path)
    parser.add_argument(
        "--caches", type=Path, help="keep the prepared models here, for the next run"
    )
    options = parser.parse_args()
    this_checkout = Path(__file__).absolute().parents[1]
    with scratch_folder() as work:
        caches = options.caches or work
        release = Version(options.release.absolute(), work, caches / "then")
        current = Version(this_checkout, work, caches / "now")

        copy_library(options.data, work / "library")
        release.run("-c", MAKE_SCRIPT)
        expected_description = release.run("-c", DESCRIBE_SCRIPT)
        shutil.copytree(work / "index", work / "released")  # this copy stays in the old format

        check_index("As it was stored", current, expected_description)
        check_killed_migrations(current, work, expected_description)
        time_cold_searches(release, current)


if __name__ == "__main__":
    main()
