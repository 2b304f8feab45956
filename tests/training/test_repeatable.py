"""One seed gives one model, wherever the data lies and however the threads take turns."""

import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from papers import is_available, skip_without
from samples import read_lines, weights_of

from crossview.data.world import write_world
from crossview.data.world_tasks import write_parallel_text

RUNS = [
    "contrastive-tiny",
    "contrastive-default",
    "mae-tiny",
    "cross-view-tiny",
    "cross-view-default",
    "sequence-fusion-tiny",
    "sequence-fusion-default",
    "fusion-tiny",
    "multi-level-tiny",
    "multi-level-default",
]


def recipe_of(run_name):
    return run_name.rpartition("-")[0]


@pytest.fixture(scope="module")
def twice(tiny_model, tmp_path_factory):
    """Make each run here and in a new process, which has other paths and other string hashes."""
    here = tmp_path_factory.mktemp("here")
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    for folder in (here, elsewhere):
        write_world(folder / "photos", photos=24)
        write_world(folder / "clips", photos=0, clips=10)
        write_parallel_text(folder / "parallel.jsonl")

    runs = [name for name in RUNS if is_available(recipe_of(name))]
    script = str(Path(__file__).with_name("short_runs.py"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CROSSVIEW_RUNTIME", "reference")
        patch.setenv("CROSSVIEW_CACHE", str(here / "cache"))
        runpy.run_path(script)["train_each"](runs, here, tiny_model)

        patch.setenv("CROSSVIEW_CACHE", str(elsewhere / "cache"))
        patch.setenv("PYTHONHASHSEED", "random")
        subprocess.run([sys.executable, script, elsewhere, tiny_model, *runs], check=True)
    return here, elsewhere


@pytest.mark.parametrize("name", RUNS)
def test_one_seed_gives_the_same_losses_and_weights(twice, name):
    skip_without(recipe_of(name))
    if name == "multi-level-tiny" and torch.cuda.is_available():
        pytest.skip("On a GPU, its gradients are not summed in a fixed order.")
    here, elsewhere = twice
    first = here / name
    second = elsewhere / name
    assert read_lines(first / "metrics.jsonl") == read_lines(second / "metrics.jsonl")
    np.testing.assert_equal(weights_of(first), weights_of(second))
