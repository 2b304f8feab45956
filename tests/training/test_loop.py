import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from samples import read_lines, weights_of

import crossview
from crossview.nn import Block
from crossview.nn.contrast import Temperature
from crossview.training.loop import adamw, scheduled_rate
from crossview.training.settings import Settings

ONE_STEP = {"steps": 1, "batch_size": 32, "clip_norm": 1e9, "holdout": 0}


@pytest.fixture(autouse=True)
def probes_at_hand(monkeypatch):
    monkeypatch.chdir(Path(__file__).parent)
    monkeypatch.syspath_prepend(Path(__file__).parent)


def assignments(settings):
    return [f"--set={key}={value}" for key, value in settings.items()]


@pytest.mark.parametrize(
    ("processes", "chunk_size", "loss"), [(1, 8, "infonce"), (1, 5, "sigmoid"), (2, 8, "infonce")]
)
def test_gradients_do_not_depend_on_chunks_or_processes(
    world, tmp_path, monkeypatch, processes, chunk_size, loss
):
    data, settings = world / "test/captions.jsonl", ONE_STEP | {"loss": loss}
    monkeypatch.setenv("GRADIENTS_FILE", str(tmp_path / "whole.gradients"))
    crossview.train(
        "probes:KeepsGradients", data, tmp_path / "whole", preset="tiny", settings=settings
    )

    monkeypatch.setenv("GRADIENTS_FILE", str(tmp_path / "split.gradients"))
    settings |= {"chunk_size": chunk_size}
    if processes == 1:
        crossview.train(
            "probes:KeepsGradients", data, tmp_path / "split", preset="tiny", settings=settings
        )
    else:
        monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")
        torchrun = [
            sys.executable,
            "-m",
            "torch.distributed.run",
            "--nproc-per-node=2",
            "--master-addr=127.0.0.1",
        ]
        train = [
            "-m",
            "crossview",
            "train",
            "probes:KeepsGradients",
            data,
            "--preset=tiny",
            "--out",
            tmp_path / "split",
        ]
        done = subprocess.run(
            [*torchrun, *train, *assignments(settings)], capture_output=True, text=True, timeout=300
        )
        assert done.returncode == 0, done.stderr

    whole, split = (load_file(tmp_path / f"{name}.gradients") for name in ("whole", "split"))
    assert whole["temperature.logit_scale"].abs() > 1e-3
    torch.testing.assert_close(split, whole, rtol=1e-3, atol=2e-5)


def test_a_killed_run_resumes_to_the_same_weights(world, tmp_path, monkeypatch, command, run):
    settings = assignments({"steps": 14, "batch_size": 16, "checkpoint_seconds": 0})
    train = [
        "train",
        "probes:Killed",
        world / "test/captions.jsonl",
        world / "test/labels.jsonl",
        "--preset=tiny",
        *settings,
    ]
    assert run(*train, "--out", tmp_path / "whole").code == 0

    with monkeypatch.context() as patch:
        patch.setenv("KILL_AT_STEP", "10")
        assert command(*train, "--out", tmp_path / "cut").wait() == -9
    assert "--resume" in run(*train, "--out", tmp_path / "cut").err
    assert "--resume" in run("use", tmp_path / "cut").err
    assert "another seed" in run(*train, "--out", tmp_path / "cut", "--resume", "--set=seed=1").err
    assert run(*train, "--out", tmp_path / "cut", "--resume").code == 0

    np.testing.assert_equal(weights_of(tmp_path / "cut"), weights_of(tmp_path / "whole"))
    metrics = read_lines(tmp_path / "cut/metrics.jsonl")
    assert metrics == read_lines(tmp_path / "whole/metrics.jsonl")
    assert [line["stream"] for line in metrics] == ["captions", "labels"] * 7
    assert list((tmp_path / "cut/tensorboard").glob("events.*"))


def test_minutes_end_a_run_that_would_take_days(world, tmp_path):
    started = time.monotonic()
    data, settings = world / "test/captions.jsonl", {"steps": 10**7}
    crossview.train(
        "contrastive", data, tmp_path / "out", preset="tiny", minutes=0.08, settings=settings
    )
    assert time.monotonic() - started < 120
    assert read_lines(tmp_path / "out/metrics.jsonl")


def test_mixed_precision_gives_nearly_the_same_loss(world, tmp_path):
    losses = []
    for precision in ("bf16", "f32"):
        settings = ONE_STEP | {"precision": precision}
        crossview.train(
            "contrastive",
            world / "test/captions.jsonl",
            tmp_path / precision,
            preset="tiny",
            settings=settings,
        )
        losses.append(read_lines(tmp_path / precision / "metrics.jsonl")[0]["loss"])
    assert 0 < abs(losses[0] - losses[1]) < 0.05


def test_the_schedule_rises_and_falls():
    rates = [
        scheduled_rate(Settings(learning_rate=1, warmup=10), step / 110, 110)
        for step in (0, 9, 60, 110)
    ]
    assert rates == pytest.approx([0.1, 1, 0.5, 0])


def test_only_matrices_decay():
    module = torch.nn.ModuleList([Block(8, 2, 16), Temperature()])
    recipe = SimpleNamespace(
        module=module, settings=Settings(weight_decay=0.2), rate_factor=lambda name: 1
    )
    spared, decaying = sorted(adamw(recipe).param_groups, key=lambda group: group["weight_decay"])
    assert (len(decaying["params"]), decaying["weight_decay"]) == (6, 0.2)
    assert (len(spared["params"]), spared["weight_decay"]) == (11, 0)
