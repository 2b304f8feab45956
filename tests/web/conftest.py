import os
import re
import shutil
import time
from fractions import Fraction

import httpx
import numpy as np
import pytest
from samples import save_video

import crossview
from crossview.data.world import PHOTO_SCENES

ODD_NAME = "海边 #1+50% <b>.mp4"


def scene(caption):
    (found,) = [each for each in PHOTO_SCENES if each.caption("en") == caption]
    return found.frames(np.random.default_rng(0))[0]


@pytest.fixture
def media(world, tmp_path):
    """The world's test photos, and videos in which one scene is shown at a known time."""
    folder = tmp_path / "media"
    shutil.copytree(world / "test", folder, ignore=shutil.ignore_patterns("*.jsonl"))
    filler = scene("a green cross on black")
    shots = [(filler, 12), (scene("a red ring on white"), 4), (filler, 8)]
    save_video(
        folder / ODD_NAME, shots, fps=Fraction(30000, 1001), tags={"timecode": "01:00:00;00"}
    )
    shots = [(filler, 40), (scene("a blue triangle on grey"), 4), (filler, 20)]
    save_video(folder / "old.avi", shots, codec="mpeg4")
    scene("a purple circle on black").save(folder / "phone.heic")
    return folder


@pytest.fixture
def library(taught, media):
    crossview.Index(model=taught).add([media])
    return crossview.Index()


@pytest.fixture
def serve(command):
    """Starts `crossview serve`, and returns a client for it."""

    def serve(*options):
        process = command("serve", "--port", 0, "--no-open", *options)
        found = re.search(r"(http://\S+?)/", line := process.stderr.readline())
        assert found, line
        return httpx.Client(base_url=found[1], timeout=60, trust_env=False)

    return serve


@pytest.fixture
def eventually():
    def eventually(condition):
        deadline = time.monotonic() + 60
        while not (result := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.1)
        return result

    return eventually


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    program = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-quic"])


@pytest.fixture
def page(browser):
    """A test fails if its page logged an error, or asked another host for anything."""
    page, faults = browser.new_page(), []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on(
        "request",
        lambda sent: (
            re.match(r"(blob:)?http://127\.0\.0\.1:|data:", sent.url) or faults.append(sent.url)
        ),
    )
    yield page
    seen = list(faults)
    page.close()
    assert seen == []
