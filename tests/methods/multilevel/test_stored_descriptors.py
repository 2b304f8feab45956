"""A clip descriptor that format 1 stored still describes videos as it did then."""

import shutil
from pathlib import Path

import numpy as np
from papers import FORMAT_1_DESIGNS, skip_without

import crossview
from crossview.index.extract.clip_descriptors import ClipDescriptorExtractor
from crossview.media.files import content_id

WRITTEN = Path(__file__).parents[2] / "formats/1"


def test_it_gives_the_vectors_that_its_index_holds(tmp_path):
    skip_without(*FORMAT_1_DESIGNS)
    stored = shutil.copytree(WRITTEN, tmp_path / "stored")
    film = stored / "photos/film.mp4"
    store = crossview.Index(stored / "index").store
    extractor = ClipDescriptorExtractor(store, crossview.load_model(stored / "model"))

    rows = extractor.read([content_id(film)])  # from the table of the descriptor's fingerprint
    assert rows
    for row in rows:
        vector = extractor.describe(film, (row["start_s"], row["end_s"]))
        np.testing.assert_allclose(vector, row["vector"], atol=1e-3)
