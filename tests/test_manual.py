"""The manual's examples, run as they are written.

A tiny model stands in under the default one's name, and any use of the network fails the test.
"""

import csv
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from papers import skip_without
from PIL import Image
from samples import panning, picture, read_lines, save_photo, save_video, write_rows
from typer.main import get_command

import crossview
from crossview.cli import app
from crossview.data.world import write_world
from crossview.data.world_tasks import write_parallel_text, write_task
from crossview.models.sources import (
    DEFAULT_CLOSER_MODEL,
    DEFAULT_MODEL,
    DESCRIPTOR_MODEL,
    find_folder,
)
from crossview.storage import cache_folder, digest, write_json

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
# The other pages' commands need a cluster, a browser, or a paper's data and days of a GPU.
# They are only parsed.
PAGES_TO_RUN = [
    "README.md",
    "docs/searching.md",
    "docs/library.md",
    "docs/measuring.md",
    "docs/setup.md",
    "docs/teaching.md",
]

# Patterns for what may stand before "crossview" in a command.
PLAIN_LAUNCHERS = r"(?:python -m )?"
ANY_LAUNCHER = r"(?:.* -m |uv run )?"

PORT_IN_THE_MANUAL = "8437"
EXAMPLE_PHOTOS = [
    "bridge.jpg",
    "screenshot.png",
    "dog.jpg",
    "table.jpg",
    "food/a.jpg",
    "dishes/soup/a.jpg",
    "dishes/rice/b.jpg",
    "Pictures/private/a.jpg",
    "Pictures/food/a.jpg",
]


# Reading the pages


def code_blocks(page, language):
    """Return the text of each fenced block of that language."""
    pattern = rf"^```{language}\n(.*?)^```"
    return re.findall(pattern, page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def commands(page, launchers=PLAIN_LAUNCHERS):
    """Return the arguments of each crossview command in the page's shell blocks."""
    argument_lists = []
    for block in code_blocks(page, "sh"):
        for shell_command in re.split(r"\n|&&| \| ", block):
            match = re.match(rf"{launchers}crossview (.*)", shell_command.strip())
            if match:
                argument_lists.append(shlex.split(match[1], comments=True))
    return argument_lists


def local_links(page):
    """Return the targets of the page's links, but for those to the web."""
    return re.findall(r"\]\((?!http)(.+?)\)", page.read_text("utf-8"))


def anchors(page):
    """Return the anchor that GitHub gives to each of the page's headings."""
    names = []
    for heading in re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE):
        unpunctuated = re.sub(r"[^\w -]", "", heading)
        names.append(unpunctuated.lower().replace(" ", "-"))
    return names


def page_name(page):
    return page.name


PAGES_WITH_PYTHON = [page for page in PAGES if code_blocks(page, "python")]


# The home of the user who follows the examples


class NetworkGuard:
    """Fails the running test at any attempt to use the network, for as long as it is on."""

    def __init__(self):
        self.is_on = False
        sys.addaudithook(self._check)  # which cannot be removed again, hence the switch

    def _check(self, event, details):
        if self.is_on and event in ("socket.connect", "socket.getaddrinfo"):
            pytest.fail(f"A connection was attempted: {details}")


network_guard = NetworkGuard()


def write_captioned_pictures(home):
    world_manifest = write_world(home / "Pictures", photos=24)
    rows = []
    for row in read_lines(world_manifest):
        media = world_manifest.parent / row["media"]
        rows.append({"media": media, "text": row["text"], "lang": row["lang"]})

    for name in ("captions.csv", "my-captions.csv"):
        with (home / name).open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, ["media", "text", "lang"])
            writer.writeheader()
            writer.writerows(rows)
    for name in ("captions.jsonl", "test.jsonl"):
        write_rows(home / name, rows)


def write_translations(home):
    for name in ("korean.jsonl", "translations.csv"):
        pairs = read_lines(write_parallel_text(home / name))
        write_rows(home / name, pairs[:60])
    (home / "names.csv").write_text("label,ko\nsoup,국\nrice,밥\n", "utf-8")


def write_videos(home):
    """Write three copies of one pan, and a film that holds it after 70 s of grey."""
    frames = panning(picture(1, (400, 300)), 15)
    pan = [(frame, 0.2) for frame in frames]
    for name in ("excerpt.mp4", "walk.mp4", "Videos/a.mp4"):
        save_video(home / name, pan)
    grey = Image.new("RGB", frames[0].size, "grey")
    save_video(home / "film.mp4", [(grey, 70), *pan])


@pytest.fixture(scope="module")
def example_files(tmp_path_factory):
    """A folder with everything that the examples name."""
    home = tmp_path_factory.mktemp("home")
    write_captioned_pictures(home)
    write_translations(home)
    for seed, name in enumerate(EXAMPLE_PHOTOS):
        save_photo(home / name, seed)
    write_videos(home)
    return home


def pretend_downloaded(hub_name, folder):
    """Note in the cache that the folder's files are the download of this name."""
    files = [str(file) for file in folder.iterdir()]
    for alias in (hub_name, f"{hub_name}@{folder.name}"):
        write_json(cache_folder("downloads") / digest(alias), files)


@pytest.fixture
def home(example_files, tiny_model, tmp_path, monkeypatch):
    """A copy of the examples' files, as both the home and the working folder, with no network."""
    descriptor_model = find_folder(DESCRIPTOR_MODEL)  # before the cache is moved
    folder = shutil.copytree(example_files, tmp_path / "home")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("CROSSVIEW_CACHE", str(tmp_path / "cache"))
    pretend_downloaded(DEFAULT_MODEL, tiny_model)
    pretend_downloaded(DEFAULT_CLOSER_MODEL, tiny_model)
    pretend_downloaded(DESCRIPTOR_MODEL, descriptor_model)

    network_guard.is_on = True
    yield folder
    network_guard.is_on = False


# The tests


@pytest.mark.parametrize("page", PAGES_TO_RUN)
def test_the_commands_run(page, home, run):
    argument_lists = commands(ROOT / page)
    recipes = [arguments[1] for arguments in argument_lists if arguments[0] == "train"]
    skip_without(*recipes)
    for arguments in argument_lists:
        expanded = [os.path.expanduser(argument) for argument in arguments]
        outcome = run(*expanded)
        assert outcome.code == 0, (arguments, outcome.err)


def train_xgqa_model(home):
    """Make models/xgqa, which an example loads."""
    skip_without("cross-view")
    questions = write_task(home / "Pictures", "xgqa", "en", 60)
    settings = {"steps": 2, "fusion_width": 32}
    crossview.train("cross-view", questions, "models/xgqa", task="xgqa", settings=settings)


@pytest.mark.parametrize("page", PAGES_WITH_PYTHON, ids=page_name)
def test_the_python_examples_run(page, home):
    blocks = code_blocks(page, "python")
    code = "".join(blocks)
    recipes = re.findall(r'train\(\s*"([\w-]+)"', code)
    skip_without(*recipes)
    if "models/xgqa" in code:
        train_xgqa_model(home)

    names = {}  # a page's blocks build on each other
    for block in blocks:
        exec(block, names)
    assert names.keys() & {"crossview", "nn"}


def test_the_http_examples_run(home, command):
    network_guard.is_on = False
    video = save_video(home / "Videos/b.mp4", [(picture(2), 2)])
    crossview.Index().add([video])
    server = command("serve", "--no-open", "--port=0")
    port = re.search(r":(\d+)", server.stderr.readline())[1]
    curl_options = ["--fail-with-body", "--noproxy", "*", "--retry", "5", "--retry-connrefused"]

    examples = "".join(code_blocks(ROOT / "docs/http.md", "sh"))
    for example in examples.splitlines():
        content_id = crossview.Index().browse()[0].content_id
        line = example.replace(PORT_IN_THE_MANUAL, port).replace("ID", content_id)
        curl = subprocess.run([*shlex.split(line), *curl_options], capture_output=True, check=True)
        assert curl.stdout


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_commands_parse(page):
    for name, *arguments in commands(page, ANY_LAUNCHER):
        get_command(app).commands[name].make_context(name, arguments)


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_somewhere(page):
    for link in local_links(page):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            assert anchor in anchors(target)


def test_the_generated_pages_are_current():
    generators = runpy.run_path(ROOT / "docs/generate.py")["PAGES"]
    for name, generate in generators.items():
        committed = (ROOT / "docs" / name).read_text("utf-8")
        assert committed == generate(), "run python docs/generate.py"
