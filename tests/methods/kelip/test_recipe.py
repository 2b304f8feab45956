import numpy as np
import pytest
from samples import picture, weights_of

import crossview


def test_a_plain_folder_teaches_the_tower_that_contrastive_starts_from(world, tmp_path):
    first = crossview.train(
        "mae", world / "train", tmp_path / "mae", preset="tiny", settings={"steps": 100}
    )
    assert first.measurements[0]["after"] < 0.6 * first.measurements[0]["before"]
    assert "Reconstructions" in first.report.read_text()
    with pytest.raises(crossview.CrossviewError, match="crossview train contrastive"):
        crossview.Index().use(first)

    settings = {"steps": 1, "learning_rate": 1e-9}
    second = crossview.train(
        "contrastive",
        world / "test/captions.jsonl",
        tmp_path / "both",
        start=first,
        preset="tiny",
        settings=settings,
    )
    both = weights_of(second)
    for name, array in weights_of(first).items():
        np.testing.assert_allclose(both[name], array, atol=1e-6)
    assert crossview.load_model(second).encode_text(["a red ring"]).shape == (1, 32)


def test_default_leaves_a_model_that_still_searches(world, tiny_model, tmp_path):
    tuned = crossview.train(
        "mae", world / "test", tmp_path / "out", start=tiny_model, settings={"steps": 20}
    )
    before, after = (crossview.load_model(model) for model in (tiny_model, tuned))
    assert before.model.text.fingerprint == after.model.text.fingerprint
    assert before.model.image.fingerprint != after.model.image.fingerprint
    assert (before.encode_images([picture(1)]) * after.encode_images([picture(1)])).sum() > 0.95
