"""GPUs that fail or take one thread at a time, and the ways of Windows' command line.

Each is imitated, so these tests run on any machine.
"""

import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import transformers
import typer.core
from samples import names, picture, save_photo

import crossview
from crossview.cli import main
from crossview.media.spectra import RATE
from crossview.models.runtime import choice, openvino_runtime
from crossview.models.runtime.torch_runtime import TorchRuntime
from crossview.models.transformers_models import heard_features, resnet_stages
from crossview.nn.towers import grid_regions
from crossview.processes import start_module

OUT_OF_MEMORY = "MPS backend out of memory. Tried to allocate 3 GB.\nSee the documentation."
NOTICE = "The GPU failed (MPS backend out of memory); going on with the CPU."


class AppleGpu:
    """Stands for the device "mps". It computes on the CPU, and notes how it is used."""

    def __init__(self):
        self.is_full = False
        self.layers_run = 0
        self.was_shared = False  # by two threads at once
        self._in_use = threading.Lock()

    def take(self, network):
        """Have each layer of a network that is moved here report to this GPU."""
        self._allocate()
        for layer in network.modules():
            if isinstance(layer, torch.nn.Conv1d | torch.nn.Conv2d):
                layer.register_forward_pre_hook(lambda *_: self._compute())
        return network

    def _allocate(self):
        if self.is_full:
            raise RuntimeError(OUT_OF_MEMORY)

    def _compute(self):
        self._allocate()
        self.layers_run += 1
        if not self._in_use.acquire(blocking=False):
            self.was_shared = True
            return
        time.sleep(0.005)
        self._in_use.release()


@pytest.fixture
def gpu(monkeypatch):
    """Return an imitation of Apple's GPU, which the default runtime takes."""
    gpu = AppleGpu()
    move_network = torch.nn.Module.to
    move_tensor = torch.Tensor.to

    def network_to(network, *arguments, **options):
        if arguments == ("mps",):
            return gpu.take(network)
        return move_network(network, *arguments, **options)

    def tensor_to(tensor, *arguments, **options):
        if arguments == ("mps",):
            return tensor
        return move_tensor(tensor, *arguments, **options)

    monkeypatch.setattr(torch.nn.Module, "to", network_to)
    monkeypatch.setattr(torch.Tensor, "to", tensor_to)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(choice, "_may_have_gpu", lambda: True)
    monkeypatch.setenv("CROSSVIEW_RUNTIME", "auto")
    return gpu


@pytest.fixture
def run_resnet(tmp_path):
    """Return a function that gives a tiny ResNet's last maps of one picture."""
    config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1])
    transformers.ResNetModel(config).save_pretrained(tmp_path / "resnet")
    return lambda: resnet_stages(str(tmp_path / "resnet"), [picture(0)])[-1]


@pytest.fixture
def run_whisper(tmp_path):
    """Return a function that gives a tiny Whisper's features of one tone."""
    config = transformers.WhisperConfig(
        d_model=6, encoder_layers=0, decoder_layers=0, max_target_positions=4
    )
    transformers.WhisperModel(config).save_pretrained(tmp_path / "whisper")
    tone = np.sin(np.arange(RATE, dtype=np.float32))
    return lambda: heard_features(str(tmp_path / "whisper"), tone, np.array([0.5]), width=4)


def test_apple_s_gpu_is_used_by_one_thread_at_a_time(gpu, tiny_model, run_resnet, run_whisper):
    encoder = crossview.load_model(tiny_model)

    def run_tower():
        return encoder.encode_images([picture(0)])

    with ThreadPoolExecutor(4) as pool:
        jobs = [pool.submit(job) for job in [run_tower, run_tower, run_resnet, run_whisper] * 4]
    for job in jobs:
        job.result()
    assert gpu.layers_run > len(jobs)
    assert not gpu.was_shared


def test_a_gpu_that_is_full_from_the_start_leaves_the_scan_to_the_cpu(
    gpu, tiny_model, photos, run, monkeypatch
):
    monkeypatch.setenv("CROSSVIEW_RUNTIME", "torch")
    gpu.is_full = True
    outcome = run("index", photos, "--model", tiny_model)
    assert outcome.code == 0
    assert outcome.err.count(NOTICE) == 1
    assert "4 encoded" in outcome.err


def test_doctor_tells_of_a_gpu_that_fails(gpu, tiny_model, photos, run):
    crossview.Index(model=tiny_model).add([photos])
    gpu.is_full = True
    outcome = run("doctor", "--json")
    assert NOTICE in outcome.err
    assert outcome.lines[0]["runtimes"]["image"].startswith("openvino")


def test_a_gpu_that_fails_midway_is_replaced_by_openvino(gpu, tiny_model, monkeypatch):
    def open_prepared(part, feature_layer, _):  # a real preparation would take ten seconds
        runtime = TorchRuntime(part, feature_layer, "cpu")
        runtime.name = "openvino"
        return runtime

    monkeypatch.setattr(openvino_runtime, "open_prepared", open_prepared)
    encoder = crossview.load_model(tiny_model)
    runtime = encoder.runtime(encoder.model.image)
    on_gpu = encoder.encode_images([picture(0)])
    assert runtime.name.startswith("torch-mps")

    gpu.is_full = True
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(encoder.encode_images, [[picture(0)]] * 2))
    for on_cpu in results:
        np.testing.assert_allclose(on_cpu, on_gpu, atol=0.01)
    assert runtime.name == "openvino"


@pytest.mark.parametrize("network", ["run_resnet", "run_whisper"])
def test_resnet_and_whisper_go_on_when_the_gpu_fails(gpu, network, request):
    run_network = request.getfixturevalue(network)
    on_gpu = run_network()
    assert gpu.layers_run > 0
    gpu.is_full = True
    np.testing.assert_allclose(run_network(), on_gpu, atol=1e-5)


@pytest.mark.parametrize("runtime", ["openvino", "reference"])
def test_a_runtime_for_the_cpu_keeps_them_off_the_gpu(
    gpu, runtime, run_resnet, run_whisper, monkeypatch
):
    monkeypatch.setenv("CROSSVIEW_RUNTIME", runtime)
    run_resnet()
    run_whisper()
    assert gpu.layers_run == 0


def test_14_patches_are_pooled_into_3_regions_without_the_gpu(monkeypatch):
    pool = F.adaptive_avg_pool2d

    def pool_as_apple_s_gpu(maps, side):
        if maps.device.type != "cpu" and maps.shape[-1] % side:
            raise RuntimeError("input sizes must be divisible by output sizes")
        return pool(maps, side)

    monkeypatch.setattr(F, "adaptive_avg_pool2d", pool_as_apple_s_gpu)
    patches = torch.zeros(1, 14 * 14, 8)
    assert grid_regions(patches.to("meta"), 3).device.type == "meta"

    regions = grid_regions(patches, 3).reshape(3, 3, 14, 14)
    spans = [slice(0, 5), slice(4, 10), slice(9, 14)]  # neighbours share a row of patches
    expected = torch.zeros_like(regions)
    for row, row_span in enumerate(spans):
        for column, column_span in enumerate(spans):
            expected[row, column, row_span, column_span] = True
    assert torch.equal(regions, expected)


def test_a_glob_reaches_the_command_as_typed_on_windows(tiny_model, tmp_path, monkeypatch):
    folder = tmp_path / "photos"
    for seed, name in enumerate(["a.gif", "b.gif", "c.jpg", "trip/d.gif"]):
        save_photo(folder / name, seed)
    monkeypatch.chdir(folder)
    windows = SimpleNamespace(**{**vars(os), "name": "nt"})
    monkeypatch.setattr(typer.core, "os", windows)
    arguments = ["index", ".", "--exclude", "*.gif", "--model", str(tiny_model)]
    monkeypatch.setattr(sys, "argv", ["crossview", *arguments])
    with pytest.raises(SystemExit):
        main()
    assert names(crossview.Index().browse()) == ["c.jpg"]


def test_a_child_in_its_own_session_gets_no_ctrl_c_on_windows(monkeypatch):
    new_group = 0x200
    with monkeypatch.context() as windows:
        windows.setattr(sys, "platform", "win32")
        windows.setattr(subprocess, "CREATE_NEW_PROCESS_GROUP", new_group, raising=False)
        windows.setattr(subprocess, "Popen", lambda _, **options: options)
        options = start_module("decoder", start_new_session=True)
    assert options["creationflags"] == new_group
