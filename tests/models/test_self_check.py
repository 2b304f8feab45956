"""A graph is kept at a lower precision only if that is accurate, and faster."""

import pytest
from converting import TOWER_SIZES, random_weights

from crossview.configs import ImageConfig
from crossview.models.parts import ImagePart
from crossview.models.runtime import prepare, quantization
from crossview.models.runtime.graph_cache import read_choice
from crossview.models.runtime.prepare import Trial, choose_precision, integers_win_clearly


def trials_with_integers(seconds, cosine):
    return {"f32": Trial(1.0, 1.0, 1.0), "int8": Trial(seconds, cosine, cosine)}


@pytest.mark.parametrize(
    ("seconds", "cosine", "precision"),
    [(0.4, 0.998, "int8"), (0.95, 0.998, "f32"), (0.4, 0.97, "f32"), (0.4, float("nan"), "f32")],
)
def test_a_lower_precision_has_to_be_both_accurate_and_clearly_faster(seconds, cosine, precision):
    assert choose_precision(trials_with_integers(seconds, cosine)) == precision


@pytest.mark.parametrize(
    ("seconds", "cosine", "is_clear"),
    [(0.4, 0.998, True), (0.8, 0.998, False), (0.4, 0.985, False), (0.4, float("nan"), False)],
)
def test_only_a_clear_and_accurate_win_cuts_the_self_check_short(seconds, cosine, is_clear):
    assert integers_win_clearly(trials_with_integers(seconds, cosine)) == is_clear


def test_integers_that_compute_wrongly_are_not_kept_however_fast(tmp_path, monkeypatch):
    sizes = TOWER_SIZES | {"layers": 12}  # with 196 tokens, the shape that is merged by default
    config = ImageConfig(**sizes, image_size=56, patch_size=4, readout="attention")
    part = ImagePart(config, random_weights(config, tmp_path))
    monkeypatch.setattr(prepare, "_precisions_worth_trying", lambda part: ["int8"])
    monkeypatch.setattr(prepare, "MIN_GAIN", 0)
    monkeypatch.setattr(prepare, "CLEAR_GAIN", 0)
    monkeypatch.setattr(quantization, "CLIPPINGS", (0.01,))

    prepare.prepare(part, 0, tmp_path)
    choice = read_choice(tmp_path)
    assert choice["precision"] == "f32"
    assert choice["trials"]["int8"]["mean_cosine"] < prepare.MIN_MEAN_COSINE
