"""CCLM's reranker and its Swin tower run on OpenVINO."""

from dataclasses import replace

import numpy as np
import pytest
from converting import (
    NETWORK_SIZES,
    TOWER_SIZES,
    assert_network_converts,
    assert_tower_converts,
    random_weights,
)

from crossview.configs import FinalTokens
from crossview.methods.cclm.config import CclmConfig, SwinConfig
from crossview.models.parts import ImagePart
from crossview.models.runtime.conversion import convert_part
from crossview.models.runtime.openvino_runtime import OpenVinoRuntime
from crossview.models.runtime.probes import probe_inputs
from crossview.models.runtime.quantization import in_integers
from crossview.models.runtime.torch_runtime import TorchRuntime
from crossview.models.runtime.weightless import filled

VECTORS = CclmConfig(**NETWORK_SIZES, reads=("words", "regions"), layers=1, heads=2)
ALIGNED = replace(VECTORS, form="aligned", gives_corrections=True, bank_size=200)
PUBLISHED = replace(VECTORS, form="states", word_width=8)
SWIN = SwinConfig(**TOWER_SIZES, image_size=32, patch_size=4, depths=(2, 1), window=4)


@pytest.fixture
def swin(tmp_path):
    return ImagePart(SWIN, random_weights(SWIN, tmp_path))


@pytest.mark.parametrize("config", [ALIGNED, VECTORS, PUBLISHED], ids=lambda config: config.form)
def test_the_reranker_is_converted(tmp_path, config):
    assert_network_converts(config, tmp_path)


def test_a_swin_is_converted(swin):
    assert_tower_converts(swin, FinalTokens(2))


def test_the_blocks_of_a_swin_are_multiplied_in_integers(swin):
    float_graph = convert_part(swin, 0)
    integer_graph = filled(in_integers(float_graph, swin.weights), swin.weights)
    (pixels,) = probe_inputs(swin)
    rounded = OpenVinoRuntime(integer_graph, "int8", swin)(pixels)
    exact = TorchRuntime(swin, 0, "cpu")(pixels)

    relative_error = np.linalg.norm(rounded - exact) / np.linalg.norm(exact)
    assert relative_error > 1e-4  # or else nothing was rounded
    assert relative_error < 0.03
