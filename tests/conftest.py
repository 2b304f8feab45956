import json
import os
import subprocess
import sys
from dataclasses import dataclass

import pytest
from samples import read_lines, save_photo, tiny_checkpoint, write_rows

import crossview
from crossview.cli import main
from crossview.data.world import write_world
from crossview.models.folders import save_model

if "PYTEST_XDIST_WORKER" in os.environ:  # each worker has a core; torch has not been imported yet
    os.environ["OMP_NUM_THREADS"] = "1"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # the synthetic voice runs on ONNX Runtime


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory, pytestconfig):
    """An empty cache, but for prepared graphs: those of the real model take a minute to make."""
    folder = tmp_path_factory.mktemp("cache")
    (folder / "graphs").symlink_to(pytestconfig.cache.mkdir("graphs"))
    os.environ["CROSSVIEW_CACHE"] = str(folder)
    os.environ["CROSSVIEW_INDEX"] = str(tmp_path_factory.mktemp("unused") / "index")
    return folder


@pytest.fixture(autouse=True)
def own_index(tmp_path, monkeypatch):
    monkeypatch.setenv("CROSSVIEW_INDEX", str(tmp_path / "index"))
    monkeypatch.setenv("CROSSVIEW_RUNTIME", "reference")  # small models start sooner on torch


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """A SigLIP folder with random weights. It tells pictures apart, but knows no words."""
    return tiny_checkpoint(tmp_path_factory.mktemp("siglip"), "siglip")


@pytest.fixture(scope="session")
def real_model():
    return crossview.load_model(runtime="openvino")


@pytest.fixture
def index(tiny_model):
    return crossview.Index(model=tiny_model)


@pytest.fixture
def unsure(tiny_model, tmp_path):
    """An index whose model is never confident of what it sees, so that only words can match well."""
    save_model(
        tmp_path / "unsure",
        crossview.load_model(tiny_model).model,
        {},
        logit_scale=3.0,
        logit_bias=-20.0,
    )
    return crossview.Index(model=tmp_path / "unsure")


@pytest.fixture
def photos(tmp_path):
    folder = tmp_path / "photos"
    for seed, name in enumerate(["a.jpg", "b.JPG", "trip/c.png", "trip/d.webp"]):
        save_photo(folder / name, seed)
    return folder


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def run(capsys):
    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, arguments)))
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def command():
    """Starts crossview as a process of its own."""
    started = []

    def start(*arguments):
        line = [sys.executable, "-m", "crossview", *map(str, arguments)]
        started.append(
            subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        )
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    """Generated scenes: train/ has each ten times, and test/ once, drawn anew."""
    folder = tmp_path_factory.mktemp("world")
    write_world(folder / "train", photos=720, seed=0)
    write_world(folder / "test", seed=1)
    return folder


@pytest.fixture(scope="session")
def taught(world):
    """The tiny preset, trained from nothing on the world."""
    return crossview.train(
        "contrastive", world / "train/captions.jsonl", world / "taught", preset="tiny"
    )


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    """Moving shapes with a tone, in train/ and test/. en.jsonl has their English captions."""
    folder = tmp_path_factory.mktemp("clips")
    for seed, (part, count) in enumerate([("train", 120), ("test", 40)]):
        captions = write_world(folder / part, photos=0, clips=count, seed=seed)
        write_rows(
            folder / part / "en.jsonl", [row for row in read_lines(captions) if row["lang"] == "en"]
        )
    return folder
