"""Converting towers and rerankers for OpenVINO gives what their torch modules compute."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from crossview.configs import (
    CclmConfig,
    FinalTokens,
    FusionConfig,
    ImageConfig,
    JsFusionConfig,
    Levels,
    SwinConfig,
    TextConfig,
)
from crossview.models.inputs import stand_in
from crossview.models.modules import new_module
from crossview.models.networks import padded
from crossview.models.parts import ImagePart, NetworkPart, TextPart
from crossview.models.runtime.conversion import convert_part
from crossview.models.runtime.openvino_runtime import OpenVinoRuntime
from crossview.models.runtime.probes import probe_inputs
from crossview.models.runtime.quantization import in_integers
from crossview.models.runtime.torch_runtime import TorchRuntime
from crossview.models.runtime.weightless import filled
from crossview.models.weights import open_weights, save_weights

TOWER = {"width": 16, "layers": 2, "heads": 2, "ffn_width": 32, "output_width": 16}
CLIP_IMAGE = ImageConfig(**TOWER, image_size=32, patch_size=8)
SIGLIP_IMAGE = replace(CLIP_IMAGE, readout="attention")
SWIN = SwinConfig(**TOWER, image_size=32, patch_size=4, depths=(2, 1), window=4)
CLIP_TEXT = TextConfig(**TOWER, vocabulary=300, length=24)

NETWORK = {"picture_width": 12, "word_width": 12, "width": 8, "dropout": 0.1}
CCLM = CclmConfig(**NETWORK, reads=("words", "regions"), layers=1, heads=2)
FUSION = FusionConfig(
    **NETWORK, reads=("words", "frames", "sound"), pattern="summation", layers=1, heads=2
)
JSFUSION = JsFusionConfig(
    **NETWORK, reads=("words", "frames"), task="retrieval", filters=8, decoder_width=8
)
PUBLISHED_JSFUSION = replace(
    JSFUSION, reads=("words", "sequence"), form="own", vocabulary=("", "_____", "a", "b", "c")
)
RERANKERS = {
    "cclm": CCLM,
    "published cclm": replace(CCLM, form="states", word_width=8),
    "jsfusion": JSFUSION,
    "published jsfusion": PUBLISHED_JSFUSION,
    # The other three patterns consist of the steps of these.
    "summation": FUSION,
    "one-to-multi": replace(FUSION, pattern="one-to-multi"),
    "cross-to-concatenation": replace(FUSION, pattern="cross-to-concatenation"),
}


def random_weights(config, folder):
    """Return weights that are all off their first values, which are often ones or zeros."""
    torch.manual_seed(0)
    state = new_module(config).state_dict()
    tensors = {
        name: (value + 0.1 * torch.randn(value.shape)).numpy() for name, value in state.items()
    }
    save_weights(folder / "weights.safetensors", tensors)
    return open_weights(folder / "weights.safetensors")


def both_runtimes(part, feature_layer):
    graph = filled(convert_part(part, feature_layer), part.weights)
    return OpenVinoRuntime(graph, "f32", part), TorchRuntime(part, feature_layer, "cpu")


@pytest.mark.parametrize(
    ("config", "feature_layer"),
    [
        (CLIP_IMAGE, 1),
        (CLIP_IMAGE, FinalTokens(3)),
        (SIGLIP_IMAGE, FinalTokens()),
        (SIGLIP_IMAGE, FinalTokens(3)),
        (SIGLIP_IMAGE, Levels((1, 2))),
        (SWIN, FinalTokens(2)),
    ],
)
def test_an_image_tower_is_converted_at_each_kind_of_feature_layer(tmp_path, config, feature_layer):
    part = ImagePart(config, random_weights(config, tmp_path))
    converted, reference = both_runtimes(part, feature_layer)
    (pixels,) = probe_inputs(part)
    np.testing.assert_allclose(converted(pixels), reference(pixels), atol=1e-4)


@pytest.mark.parametrize(
    ("readout", "feature_layer"), [("last", 1), ("end", 2), ("first", 0), ("first", FinalTokens())]
)
def test_a_text_tower_is_converted_with_each_readout(tmp_path, tiny_model, readout, feature_layer):
    config = replace(CLIP_TEXT, readout=readout)
    part = TextPart(config, random_weights(config, tmp_path), tiny_model / "tokenizer.model")
    converted, reference = both_runtimes(part, feature_layer)
    probes = probe_inputs(part)
    np.testing.assert_allclose(converted(*probes), reference(*probes), atol=1e-4)


@pytest.mark.parametrize("name", RERANKERS)
def test_a_converted_reranker_takes_any_number_of_rows_of_any_length(tmp_path, name):
    config = RERANKERS[name]
    part = NetworkPart(config, random_weights(config, tmp_path))
    converted, reference = both_runtimes(part, 0)
    for lengths in [(2,), (5, 21, 9)]:
        inputs = []
        for number, input_name in enumerate(config.reads):
            longer_by = 5 * number  # so that the inputs are not all padded to one length
            inputs += padded([stand_in(input_name, config, n + longer_by) for n in lengths])
        np.testing.assert_allclose(converted(*inputs), reference(*inputs), atol=1e-4)


def test_the_blocks_of_a_swin_are_multiplied_in_integers(tmp_path):
    part = ImagePart(SWIN, random_weights(SWIN, tmp_path))
    graph = filled(in_integers(convert_part(part, 0), part.weights), part.weights)
    (pixels,) = probe_inputs(part)
    rounded = OpenVinoRuntime(graph, "int8", part)(pixels)
    exact = TorchRuntime(part, 0, "cpu")(pixels)
    error = np.linalg.norm(rounded - exact) / np.linalg.norm(exact)
    assert 1e-4 < error < 0.03
