"""KELIP's second stage is the `paper` preset of the product's own recipe."""

from crossview.methods.kelip.config import IMAGE_CONFIG, TEXT_CONFIG
from crossview.recipes.contrastive import Contrastive
from crossview.training.settings import resolve_settings


def test_the_paper_preset_of_contrastive_has_the_published_towers():
    settings = resolve_settings(Contrastive.settings_type, Contrastive.preset("paper", None))
    assert settings.image_tower == IMAGE_CONFIG
    assert settings.text_tower == TEXT_CONFIG
    assert settings.batch_size == 32_768
    assert not settings.blend
