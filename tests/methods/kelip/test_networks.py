import unicodedata
from dataclasses import replace
from functools import partial

import pytest
import torch
import torch.nn.functional as F

from crossview.methods.kelip.networks import (
    MaskedAutoencoder,
    join_patches,
    mae_loss,
    split_patches,
)
from crossview.models.text import Tokenizer
from crossview.nn.contrast import Temperature, multi_crop_loss
from crossview.nn.losses import info_nce
from crossview.nn.new_towers import (
    IMAGE_CONFIG,
    TEXT_CONFIG,
    new_image_tower,
    new_text_tower,
)
from crossview.training.bpe import train_bpe

NARROW = {"width": 16, "layers": 2, "heads": 2, "ffn_width": 32}
IMAGE, TEXT = (
    replace(IMAGE_CONFIG, **NARROW),
    replace(TEXT_CONFIG, **NARROW, vocabulary=400),
)
CORPUS = ["a red square", "빨간 네모", "a blue square", "파란 네모"] * 2


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_the_published_parameter_count():
    with torch.device("meta"):
        modules = [new_image_tower(), new_text_tower(), Temperature()]
    counts = [sum(parameter.numel() for parameter in module.parameters()) for module in modules]
    assert (counts, sum(counts)) == ([87_849_216, 88_726_016, 1], 176_575_233)


def test_tokens_after_the_end_do_not_count_and_a_long_text_keeps_its_end(tmp_path):
    bpe = train_bpe(CORPUS, 400)
    bpe.save(str(tmp_path / "tokenizer.json"))
    ids, ends = map(
        torch.tensor,
        Tokenizer(tmp_path / "tokenizer.json", TEXT)(["a red <end> square", "네모 " * 200]),
    )
    assert (
        (ids == bpe.token_to_id("<end>")).nonzero()[:, 1].tolist() == ends.tolist() == [ends[0], 76]
    )
    tower, noisy = new_text_tower(TEXT), ids.clone()
    noisy[0, ends[0] + 1 :] = 399
    torch.testing.assert_close(tower(ids, ends), tower(noisy, ends))


def test_any_text_survives_the_vocabulary():
    bpe = train_bpe(CORPUS, 400)
    assert (
        bpe.decode(bpe.encode(unicodedata.normalize("NFD", "뷁 Café 🐶 네모")).ids)
        == "뷁 café 🐶 네모"
    )
    assert len(bpe.encode("빨간 square").ids) == 4


def test_a_small_crop_has_ten_tokens():
    tower, crops = new_image_tower(IMAGE), torch.rand(2, 96, 96, 3) * 255
    assert (tower.embed(crops).shape, tower(crops).shape) == ((2, 10, 16), (2, 512))


@pytest.mark.parametrize("depth", [0, 1, 2])
def test_a_tower_is_the_same_wherever_it_is_cut(depth):
    image, pixels = new_image_tower(IMAGE), torch.rand(2, 224, 224, 3) * 255
    torch.testing.assert_close(image.upper(image.lower(pixels, depth), depth), image(pixels))
    text, ids, ends = new_text_tower(TEXT), torch.randint(400, (2, 77)), torch.tensor([5, 76])
    torch.testing.assert_close(
        text.upper(text.lower(text.embed(ids), ends, depth), ends, depth), text(ids, ends)
    )


def test_the_encoder_sees_no_hidden_patch_and_the_loss_no_visible_one():
    mae = MaskedAutoencoder(new_image_tower(IMAGE), width=16, layers=1, heads=2)
    pixels, order = (
        torch.rand(2, 224, 224, 3) * 255,
        torch.stack([torch.randperm(49) for _ in range(2)]),
    )
    hidden = mae.hidden(order)
    assert hidden.sum(dim=1).tolist() == [37, 37]

    patches = split_patches(pixels.permute(0, 3, 1, 2), 32)
    blanked = join_patches(patches * ~hidden[..., None]).permute(0, 2, 3, 1)
    torch.testing.assert_close(mae.encode(pixels, order), mae.encode(blanked, order))

    target = mae.target(pixels)
    assert mae.decode(mae.encode(pixels, order), order).shape == target.shape == (2, 49, 3072)
    assert mae_loss(target + 1, target, hidden).tolist() == pytest.approx([1, 1])
    assert mae_loss(target + 9 * ~hidden[..., None], target, hidden).tolist() == [0, 0]


def test_patches_split_and_join():
    images = torch.rand(2, 3, 64, 64)
    patches = split_patches(images, 32)
    assert torch.equal(join_patches(patches), images)
    assert torch.equal(patches[0, 1], images[0, :, :32, 32:].permute(1, 2, 0).flatten())


def test_multi_crop_loss():
    crops, texts, order = (
        F.normalize(torch.randn(6, 3, 8), dim=2),
        F.normalize(torch.randn(6, 8)),
        torch.randperm(6),
    )
    loss = partial(multi_crop_loss, pair_loss=partial(info_nce, scale=10.0))
    torch.testing.assert_close(loss(crops[:, [0, 0, 0]], texts), info_nce(crops[:, 0], texts, 10.0))
    torch.testing.assert_close(loss(crops[order], texts[order]), loss(crops, texts))


def test_the_temperature_is_capped():
    temperature = Temperature()
    assert temperature.scale.item() == pytest.approx(1 / 0.07)
    temperature.logit_scale.data += 9
    temperature.clamp_()
    assert temperature.scale.item() == pytest.approx(100)
