"""JSFusion's reranker, with its recurrent layers, runs on OpenVINO."""

from dataclasses import replace

import pytest
from converting import NETWORK_SIZES, assert_network_converts

from crossview.methods.jsfusion.config import JsFusionConfig

DEFAULT = JsFusionConfig(
    **NETWORK_SIZES, reads=("words", "frames"), task="retrieval", filters=8, decoder_width=8
)
PUBLISHED = replace(
    DEFAULT, reads=("words", "sequence"), form="own", vocabulary=("", "_____", "a", "b", "c")
)


@pytest.mark.parametrize("config", [DEFAULT, PUBLISHED], ids=["default", "published"])
def test_the_reranker_is_converted(tmp_path, config):
    assert_network_converts(config, tmp_path)
