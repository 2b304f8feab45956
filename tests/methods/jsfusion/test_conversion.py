"""JSFusion's reranker, with its recurrent layers, runs on OpenVINO."""

from dataclasses import replace

import pytest
from converting import NETWORK_SIZES, assert_network_converts

from crossview.methods.jsfusion.config import JsFusionConfig

OVER_TOWERS = JsFusionConfig(
    **NETWORK_SIZES, reads=("words", "frames"), task="retrieval", filters=8, decoder_width=8
)
CONFIGS = {
    "aligned": replace(OVER_TOWERS, form="aligned", gives_corrections=True, bank_size=200),
    "vectors": OVER_TOWERS,
    "published": replace(
        OVER_TOWERS,
        reads=("words", "sequence"),
        form="own",
        vocabulary=("", "_____", "a", "b", "c"),
    ),
}


@pytest.mark.parametrize("name", CONFIGS)
def test_the_reranker_is_converted(tmp_path, name):
    assert_network_converts(CONFIGS[name], tmp_path)
