"""Checks that a part, converted for OpenVINO, computes what its torch module does."""

import numpy as np
import torch

from crossview.models.inputs import stand_in
from crossview.models.modules import new_module
from crossview.models.networks import padded
from crossview.models.parts import NetworkPart
from crossview.models.runtime.conversion import convert_part
from crossview.models.runtime.openvino_runtime import OpenVinoRuntime
from crossview.models.runtime.probes import probe_inputs
from crossview.models.runtime.torch_runtime import TorchRuntime
from crossview.models.runtime.weightless import filled
from crossview.models.weights import open_weights, save_weights

TOWER_SIZES = {"width": 16, "layers": 2, "heads": 2, "ffn_width": 32, "output_width": 16}
NETWORK_SIZES = {"picture_width": 12, "word_width": 12, "width": 8, "dropout": 0.1}


def random_weights(config, folder):
    """Return weights that are all off their first values, which are often ones or zeros."""
    torch.manual_seed(0)
    tensors = {}
    for name, value in new_module(config).state_dict().items():
        tensors[name] = (value + 0.1 * torch.randn(value.shape)).numpy()
    save_weights(folder / "weights.safetensors", tensors)
    return open_weights(folder / "weights.safetensors")


def both_runtimes(part, feature_layer):
    graph = filled(convert_part(part, feature_layer), part.weights)
    return OpenVinoRuntime(graph, "f32", part), TorchRuntime(part, feature_layer, "cpu")


def assert_tower_converts(part, feature_layer):
    converted, reference = both_runtimes(part, feature_layer)
    probes = probe_inputs(part)
    np.testing.assert_allclose(converted(*probes), reference(*probes), atol=1e-4)


def assert_network_converts(config, folder):
    """Try other numbers of rows, and other lengths, than those that it is exported with."""
    part = NetworkPart(config, random_weights(config, folder))
    converted, reference = both_runtimes(part, 0)
    for lengths in [(2,), (5, 21, 9)]:
        inputs = []
        for number, name in enumerate(config.reads):
            longer_by = 5 * number  # so that the inputs are not all padded to one length
            inputs += padded([stand_in(name, config, length + longer_by) for length in lengths])
        np.testing.assert_allclose(converted(*inputs), reference(*inputs), atol=1e-4)
