"""A reranker of each fusion pattern runs on OpenVINO."""

import pytest
from converting import NETWORK_SIZES, assert_network_converts

from crossview.methods.fusion.config import FusionConfig


# The other three patterns consist of the steps of these.
@pytest.mark.parametrize("pattern", ["summation", "one-to-multi", "cross-to-concatenation"])
def test_the_reranker_is_converted(tmp_path, pattern):
    reads = ("words", "frames", "sound")
    config = FusionConfig(**NETWORK_SIZES, reads=reads, pattern=pattern, layers=1, heads=2)
    assert_network_converts(config, tmp_path)
