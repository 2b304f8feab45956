"""The torch runtime on a CUDA GPU gives what it gives on the CPU."""

import numpy as np
import pytest
import torch
from samples import tiny_checkpoint

import crossview
from crossview.configs import FinalTokens, Levels, Merged
from crossview.models.encoder import unit
from crossview.models.runtime.probes import probe_inputs
from crossview.models.runtime.torch_runtime import TorchRuntime

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="it needs a CUDA GPU")


@pytest.fixture(scope="module", params=["siglip", "clip"])
def model(request, tmp_path_factory):
    folder = tiny_checkpoint(tmp_path_factory.mktemp(request.param), request.param)
    return crossview.load_model(folder).model


def lowest_cosine(part, feature_layer):
    """Return how well the worst row on the GPU agrees with the same row on the CPU."""
    probes = probe_inputs(part)
    on_gpu = TorchRuntime(part, feature_layer, "cuda")(*probes)
    on_cpu = TorchRuntime(part, feature_layer, "cpu")(*probes)
    assert on_gpu.dtype == np.float32
    return (unit(on_gpu) * unit(on_cpu)).sum(axis=-1).min()


@pytest.mark.parametrize("layer", [0, 1, FinalTokens(), FinalTokens(2), Levels((1, 2))], ids=str)
def test_pictures_agree_with_the_cpu(model, layer):
    assert lowest_cosine(model.image, layer) > 0.999


@pytest.mark.parametrize("layer", [0, 1, FinalTokens()], ids=str)
def test_texts_agree_with_the_cpu(model, layer):
    assert lowest_cosine(model.text, layer) > 0.9999


def test_merged_tokens_agree_with_the_cpu(tiny_model):
    image = crossview.load_model(tiny_model).model.image
    probes = probe_inputs(image)
    merging = Merged((3, 2))
    on_gpu = unit(TorchRuntime(image, merging, "cuda")(*probes))
    on_cpu = unit(TorchRuntime(image, merging, "cpu")(*probes))
    # In a few pictures, rounding tips the choice between two equally good merges.
    assert np.median((on_gpu * on_cpu).sum(axis=1)) > 0.999


def test_auto_takes_the_gpu_for_pictures(tiny_model):
    encoder = crossview.load_model(tiny_model, runtime="auto")
    assert encoder.runtime(encoder.model.image).name == "torch-cuda-f16"
