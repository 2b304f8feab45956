"""The towers are converted for OpenVINO at each kind of feature layer."""

from dataclasses import replace

import pytest
from converting import TOWER_SIZES, assert_tower_converts, random_weights

from crossview.configs import FinalTokens, ImageConfig, Levels, TextConfig
from crossview.models.parts import ImagePart, TextPart

CLIP_IMAGE = ImageConfig(**TOWER_SIZES, image_size=32, patch_size=8)
SIGLIP_IMAGE = replace(CLIP_IMAGE, readout="attention")


@pytest.mark.parametrize(
    ("config", "feature_layer"),
    [
        (CLIP_IMAGE, 1),
        (CLIP_IMAGE, FinalTokens(3)),
        (SIGLIP_IMAGE, FinalTokens()),
        (SIGLIP_IMAGE, FinalTokens(3)),
        (SIGLIP_IMAGE, Levels((1, 2))),
    ],
)
def test_an_image_tower_is_converted(tmp_path, config, feature_layer):
    part = ImagePart(config, random_weights(config, tmp_path))
    assert_tower_converts(part, feature_layer)


@pytest.mark.parametrize(
    ("readout", "feature_layer"), [("last", 1), ("end", 2), ("first", 0), ("first", FinalTokens())]
)
def test_a_text_tower_is_converted(tmp_path, tiny_model, readout, feature_layer):
    config = TextConfig(**TOWER_SIZES, vocabulary=300, length=24, readout=readout)
    part = TextPart(config, random_weights(config, tmp_path), tiny_model / "tokenizer.model")
    assert_tower_converts(part, feature_layer)
