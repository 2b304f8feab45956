"""Check that what an earlier release stored opens whole, and time a cold search under both.

RELEASE is a checkout of that release. It makes an index, marks and a tuned model with the default model.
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
COLD_SEARCHES = 15

MAKE = """
import crossview
index = crossview.Index("index")
index.add(["library"])
crossview.train("contrastive", ["library/captions.jsonl"], out="tuned", settings={"steps": 20, "holdout": 0})
index.use("tuned", force=True)
index.marks.put(index.search("a dog", kind="photo")[1], "a dog")
index.marks.put(index.search("a rabbit", kind="video")[0], "a rabbit", relevant=False)
index.forget(index.search("a child", kind="photo")[5].path)
"""
DESCRIBE = """
import crossview, json
index = crossview.Index("index")
status = index.status()
print(json.dumps({
    "files": sorted([hit.path, hit.content_id] for hit in index.browse(1000)),
    "marks": [[mark.text, mark.relevant, mark.content_id] for mark in index.marks.all()],
    "forgotten": [path for root in status.roots for path in root.forgotten],
    "model": [status.fingerprint, sorted(status.parts)],
    "best": [[hit.path, hit.marked] for query in ("a dog", '"how are you"') for hit in index.search(query, 3)],
}, default=str))
"""
RESCAN = "import crossview; print(crossview.Index('index').add().encoded)"


class Version:
    """Runs one checkout's code in the work folder, with a cache of its own."""

    def __init__(self, checkout: Path, work: Path, cache: Path) -> None:
        self._work = work
        self._environment = os.environ | {
            "PYTHONPATH": str(checkout / "src"),
            "CROSSVIEW_CACHE": str(cache),
        }

    def start(self, *words: str) -> subprocess.Popen[str]:
        command = [sys.executable, *words]
        return subprocess.Popen(
            command, cwd=self._work, env=self._environment, stdout=subprocess.PIPE, text=True
        )

    def run(self, *words: str) -> str:
        process = self.start(*words)
        printed, _ = process.communicate()
        assert process.returncode == 0
        return printed

    def search(self, index: str) -> None:
        self.run("-m", "crossview", "search", "a dog on the beach", "--index", index)


def copy_library(data: Path, library: Path) -> None:
    shutil.copytree(data / "long", library)
    rows = [json.loads(line) for line in (data / "flickr/train.jsonl").read_text().splitlines()]
    photos = sorted({row["media"] for row in rows})[:PHOTOS]
    for photo in photos:
        shutil.copy(data / "flickr" / photo, library)
    captions = [row | {"media": Path(row["media"]).name} for row in rows if row["media"] in photos]
    (library / "captions.jsonl").write_text("\n".join(map(json.dumps, captions)))


def kill_while_migrating(now: Version, index: Path, delay_s: float) -> bool:
    """Return whether the kill came before the migration had ended."""
    process = now.start("-c", RESCAN)
    while not (index / "commits").exists():
        time.sleep(0.001)
    time.sleep(delay_s)
    process.kill()
    process.wait()
    return json.loads((index / "index.json").read_bytes())["format"] == 1


def check(name: str, now: Version, expected: str) -> None:
    is_same_before = now.run("-c", DESCRIBE) == expected
    encoded = now.run("-c", RESCAN).strip()
    is_same_after = now.run("-c", DESCRIBE) == expected
    print(
        f"{name}: the same {is_same_before}; a rescan encodes {encoded}; the same after it {is_same_after}"
    )


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("release", type=Path)
    parser.add_argument(
        "--caches", type=Path, help="keep the prepared models here, for the next run"
    )
    options = parser.parse_args()
    with scratch_folder() as work:
        caches = options.caches or work
        then = Version(options.release.absolute(), work, caches / "then")
        now = Version(Path(__file__).absolute().parents[1], work, caches / "now")
        copy_library(options.data, work / "library")
        then.run("-c", MAKE)
        expected = then.run("-c", DESCRIBE)
        shutil.copytree(work / "index", work / "released")
        check("As it was stored", now, expected)

        seeded = random.Random(0)
        for _ in range(KILLS):
            shutil.rmtree(work / "index")
            shutil.copytree(work / "released", work / "index")
            was_in_time = kill_while_migrating(now, work / "index", seeded.uniform(0, 0.03))
            check(f"Killed {'during' if was_in_time else 'after'} the migration", now, expected)

        times = [
            (seconds(then.search, "released"), seconds(now.search, "index"))
            for _ in range(COLD_SEARCHES)
        ]
        then_s, now_s = map(statistics.median, zip(*times))
        print(f"A cold search: {then_s:.2f} s then, {now_s:.2f} s now")


if __name__ == "__main__":
    main()
