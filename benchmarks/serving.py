"""The server under eight clients, idle and while indexing, and the time to a first screen of thumbnails."""

import itertools
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
from common import arguments, machine
from playwright.sync_api import sync_playwright

import crossview
from crossview.data.manifests import read_rows

CLIENTS = 8

# From the end of the API's answer to the frame in which every thumbnail in sight has been decoded.
FIRST_SCREEN = """async () => {
    const inSight = () => [...document.querySelectorAll(".tile:not([hidden]) img")]
        .filter((image) => image.getBoundingClientRect().top < innerHeight);
    const frame = () => new Promise(requestAnimationFrame);
    while (!inSight().length) await frame();
    await Promise.all(inSight().map((image) => image.decode()));
    await frame();
    const answer = performance.getEntriesByType("resource").find((entry) => entry.name.includes("/api/search"));
    return [performance.now() - answer.responseEnd, inSight().length];
}"""


def first_screens(address: str, queries: Iterator[str]) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-quic"]
        )
        times = []
        for query in itertools.islice(queries, 9):
            page = browser.new_page(viewport={"width": 1440, "height": 900})  # with an empty cache
            page.add_init_script(f"window.firstScreen = ({FIRST_SCREEN})()")
            page.goto(str(httpx.URL(address, params={"q": query})))
            milliseconds, tiles = page.evaluate("window.firstScreen")
            times.append(milliseconds)
            page.close()
    print(
        f"first screen of {tiles} thumbnails: median {np.median(times):.0f} ms, longest {max(times):.0f} ms"
    )


def load(name: str, address: str, queries: Iterator[str], seconds: float) -> None:
    deadline = time.monotonic() + seconds

    def ask_until_deadline(_: int) -> list[tuple[float, bool]]:
        outcomes = []
        with httpx.Client(base_url=address, timeout=60, trust_env=False) as client:
            while (started := time.monotonic()) < deadline:
                answer = client.get("/api/search", params={"q": next(queries), "inline": True})
                outcomes.append(
                    (
                        time.monotonic() - started,
                        answer.is_success and len(answer.json()["hits"]) == 60,
                    )
                )
        return outcomes

    with ThreadPoolExecutor(CLIENTS) as pool:
        times, answered = zip(*itertools.chain(*pool.map(ask_until_deadline, range(CLIENTS))))
    median, slow = 1000 * np.percentile(times, [50, 95])
    print(
        f"{name}: {len(times)} searches, {answered.count(False)} errors, median {median:.0f} ms, 95% {slow:.0f} ms"
    )


def main(data: Path, library: Path, work: Path, seconds: float) -> None:
    print(machine())
    crossview.Index(work / "index", crossview.load_model(remember=True)).add([library])
    queries = itertools.cycle([row.text for row in read_rows(data / "flickr/test.jsonl")])
    command = [
        sys.executable,
        "-m",
        "crossview",
        "serve",
        "--port=0",
        "--no-open",
        f"--index={work / 'index'}",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://\S+", server.stderr.readline())[0]
            client = httpx.Client(base_url=address, timeout=600, trust_env=False)
            client.get("/api/search?q=warm").raise_for_status()
            print(client.get("/api/library").json()["photos"], "photos")
            time.sleep(3)  # the scan at start-up
            first_screens(address, queries)
            load("idle", address, queries, seconds)
            client.post(
                "/api/folders", json={"path": str(data / "actions/clips")}
            ).raise_for_status()
            load("while indexing", address, queries, seconds)
            print("the scan by then:", client.get("/api/activity").json()["scanning"])
        finally:
            server.terminate()


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument(
        "--library", type=Path, help="the photos to search; by default flickr/photos"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(
            options.data.resolve(),
            options.library or options.data / "flickr/photos",
            Path(scratch),
            options.seconds,
        )
