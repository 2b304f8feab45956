"""The manual's examples, run as they are written: with a tiny model under the default one's name, and no network."""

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
from crossview.models.sources import DEFAULT_MODEL, DESCRIPTOR_MODEL, find_folder
from crossview.storage import cache_folder, digest, write_json

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
# The other pages' commands need a cluster, a browser, or a paper's data and days of a GPU. They are only parsed.
RUN = ["README.md", "docs/searching.md", "docs/teaching.md"]

watchers = []
sys.addaudithook(
    lambda event, details: (
        event in ("socket.connect", "socket.getaddrinfo")
        and [watcher(details) for watcher in watchers]
    )
)


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL
    )


def commands(page, launchers=r"(?:python -m )?"):
    pieces = (piece.strip() for block in blocks(page, "sh") for piece in re.split("\n|&&", block))
    found = (re.match(rf"{launchers}crossview (.*)", piece) for piece in pieces)
    return [shlex.split(match[1], comments=True) for match in found if match]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Everything that the examples name."""
    home = tmp_path_factory.mktemp("home")
    rows = read_lines(captions := write_world(home / "Pictures", photos=24))
    rows = [
        {"media": captions.parent / row["media"], "text": row["text"], "lang": row["lang"]}
        for row in rows
    ]
    for name in ("captions.csv", "my-captions.csv"):
        with (home / name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([rows[0].keys(), *(row.values() for row in rows)])
    for name in ("captions.jsonl", "test.jsonl"):
        write_rows(home / name, rows)
    for name in ("korean.jsonl", "translations.csv"):
        write_rows(home / name, read_lines(write_parallel_text(home / name))[:60])
    photos = (
        "bridge.jpg screenshot.png dog.jpg table.jpg food/a.jpg dishes/soup/a.jpg dishes/rice/b.jpg"
    )
    for seed, name in enumerate([*photos.split(), "Pictures/private/a.jpg", "Pictures/food/a.jpg"]):
        save_photo(home / name, seed)
    (home / "names.csv").write_text("label,ko\nsoup,국\nrice,밥\n", "utf-8")
    pan = [(frame, 0.2) for frame in panning(picture(1, (400, 300)), 15)]
    for name in ("excerpt.mp4", "walk.mp4", "Videos/a.mp4"):
        save_video(home / name, pan)
    save_video(home / "film.mp4", [(Image.new("RGB", pan[0][0].size, "grey"), 70), *pan])
    return home


@pytest.fixture
def user(files, tiny_model, tmp_path, monkeypatch):
    descriptor = find_folder(DESCRIPTOR_MODEL)
    monkeypatch.chdir(home := shutil.copytree(files, tmp_path / "home"))
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("CROSSVIEW_CACHE", str(tmp_path / "cache"))
    for name, folder in {DEFAULT_MODEL: tiny_model, DESCRIPTOR_MODEL: descriptor}.items():
        for alias in (name, f"{name}@{folder.name}"):
            write_json(cache_folder("downloads") / digest(alias), list(map(str, folder.iterdir())))
    watchers.append(lambda details: pytest.fail(f"A connection was attempted: {details}"))
    yield home
    watchers.clear()


@pytest.mark.parametrize("page", RUN)
def test_the_commands_run(page, user, run):
    recipes = [arguments[1] for arguments in commands(ROOT / page) if arguments[0] == "train"]
    skip_without(*recipes)
    for arguments in commands(ROOT / page):
        outcome = run(*map(os.path.expanduser, arguments))
        assert outcome.code == 0, (arguments, outcome.err)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_the_python_examples_run(page, user):
    code = "".join(blocks(page, "python"))
    skip_without(*re.findall(r'train\(\s*"([\w-]+)"', code))
    if "models/xgqa" in code:
        skip_without("cross-view")
        questions = write_task(user / "Pictures", "xgqa", "en", 60)
        settings = {"steps": 2, "fusion_width": 32}
        crossview.train("cross-view", questions, "models/xgqa", task="xgqa", settings=settings)
    names = {}
    for block in blocks(page, "python"):
        exec(block, names)
    assert "crossview" in names or "nn" in names


def test_the_http_examples_run(user, command):
    watchers.clear()
    crossview.Index().add([save_video(user / "Videos/b.mp4", [(picture(2), 2)])])
    port = re.search(r":(\d+)", command("serve", "--no-open", "--port=0").stderr.readline())[1]
    for line in "".join(blocks(ROOT / "docs/http.md", "sh")).splitlines():
        line = line.replace("8437", port).replace("ID", crossview.Index().browse()[0].content_id)
        options = ["--fail-with-body", "--noproxy", "*", "--retry", "5", "--retry-connrefused"]
        assert subprocess.run(
            [*shlex.split(line), *options], capture_output=True, check=True
        ).stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_and_links_lead_somewhere(page):
    for name, *arguments in commands(page, launchers="(?:.* -m |uv run )?"):
        get_command(app).commands[name].make_context(name, arguments)
    for file, _, anchor in (
        link.partition("#") for link in re.findall(r"\]\((?!http)(.+?)\)", page.read_text("utf-8"))
    ):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_the_generated_pages_are_current():
    for name, write in runpy.run_path(ROOT / "docs/generate.py")["PAGES"].items():
        assert (ROOT / "docs" / name).read_text("utf-8") == write(), "run python docs/generate.py"
