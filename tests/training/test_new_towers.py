"""The towers and the vocabulary that training from nothing begins with."""

import unicodedata

import pytest
import torch

from crossview.configs import ImageConfig, TextConfig
from crossview.models.text import Tokenizer
from crossview.nn.new_towers import new_image_tower, new_text_tower
from crossview.training.bpe import train_bpe

NARROW = {"width": 16, "layers": 2, "heads": 2, "ffn_width": 32, "output_width": 512}
IMAGE = ImageConfig(**NARROW)
TEXT = TextConfig(**NARROW, vocabulary=400)
CORPUS = ["a red square", "빨간 네모", "a blue square", "파란 네모"] * 2


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_tokens_after_the_end_do_not_count_and_a_long_text_keeps_its_end(tmp_path):
    bpe = train_bpe(CORPUS, 400)
    bpe.save(str(tmp_path / "tokenizer.json"))
    tokenizer = Tokenizer(tmp_path / "tokenizer.json", TEXT)
    ids, ends = tokenizer(["a red <end> square", "네모 " * 200])
    ids = torch.tensor(ids)
    ends = torch.tensor(ends)
    is_end_token = ids == bpe.token_to_id("<end>")
    end_token_positions = is_end_token.nonzero()[:, 1]
    assert end_token_positions.tolist() == ends.tolist()  # the "<end>" in the text is not one
    assert ends[1] == 76

    noisy = ids.clone()
    noisy[0, ends[0] + 1 :] = 399
    tower = new_text_tower(TEXT)
    torch.testing.assert_close(tower(ids, ends), tower(noisy, ends))


def test_any_text_survives_the_vocabulary():
    bpe = train_bpe(CORPUS, 400)
    decomposed = unicodedata.normalize("NFD", "뷁 Café 🐶 네모")
    assert bpe.decode(bpe.encode(decomposed).ids) == "뷁 café 🐶 네모"
    assert len(bpe.encode("빨간 square").ids) == 4


def test_a_small_crop_has_ten_tokens():
    tower = new_image_tower(IMAGE)
    crops = torch.rand(2, 96, 96, 3) * 255
    assert tower.embed(crops).shape == (2, 10, 16)
    assert tower(crops).shape == (2, 512)


@pytest.mark.parametrize("depth", [0, 1, 2])
def test_a_tower_is_the_same_wherever_it_is_split(depth):
    image = new_image_tower(IMAGE)
    pixels = torch.rand(2, 224, 224, 3) * 255
    image_features = image.lower(pixels, depth)
    torch.testing.assert_close(image.upper(image_features, depth), image(pixels))

    text = new_text_tower(TEXT)
    ids = torch.randint(400, (2, 77))
    ends = torch.tensor([5, 76])
    text_features = text.lower(text.embed(ids), ends, depth)
    torch.testing.assert_close(text.upper(text_features, ends, depth), text(ids, ends))
