"""The `mae` recipe from end to end, in the generated world of coloured shapes."""

import numpy as np
import pytest
from samples import picture, weights_of

import crossview


def test_a_plain_folder_teaches_the_tower_that_contrastive_starts_from(world, tmp_path):
    first_stage = crossview.train(
        "mae", world / "train", tmp_path / "mae", preset="tiny", settings={"steps": 100}
    )
    error = first_stage.measurements[0]
    assert error["after"] < 0.6 * error["before"]
    assert "Reconstructions" in first_stage.report.read_text()
    with pytest.raises(crossview.CrossviewError, match="crossview train contrastive"):
        crossview.Index().use(first_stage)  # it has no text tower yet

    # After one step of no size, the second stage still has the image tower that it was given.
    second_stage = crossview.train(
        "contrastive",
        world / "test/captions.jsonl",
        tmp_path / "both",
        start=first_stage,
        preset="tiny",
        settings={"steps": 1, "learning_rate": 1e-9},
    )
    second_weights = weights_of(second_stage)
    for name, first_weight in weights_of(first_stage).items():
        np.testing.assert_allclose(second_weights[name], first_weight, atol=1e-6)
    assert crossview.load_model(second_stage).encode_text(["a red ring"]).shape == (1, 32)


def test_default_leaves_a_model_that_still_searches(world, tiny_model, tmp_path):
    tuned = crossview.train(
        "mae", world / "test", tmp_path / "out", start=tiny_model, settings={"steps": 20}
    )
    before = crossview.load_model(tiny_model)
    after = crossview.load_model(tuned)
    assert before.model.text.fingerprint == after.model.text.fingerprint
    assert before.model.image.fingerprint != after.model.image.fingerprint

    old_vector = before.encode_images([picture(1)])[0]
    new_vector = after.encode_images([picture(1)])[0]
    assert old_vector @ new_vector > 0.95
