from dataclasses import replace

import pytest
import torch

from crossview.methods.kelip.config import IMAGE_CONFIG, TEXT_CONFIG
from crossview.methods.kelip.networks import (
    MaskedAutoencoder,
    join_patches,
    mae_loss,
    split_patches,
)
from crossview.nn.contrast import Temperature
from crossview.nn.new_towers import (
    new_image_tower,
    new_text_tower,
)

IMAGE = replace(IMAGE_CONFIG, width=16, layers=2, heads=2, ffn_width=32)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_the_published_parameter_count():
    with torch.device("meta"):
        modules = [new_image_tower(IMAGE_CONFIG), new_text_tower(TEXT_CONFIG), Temperature()]
    counts = [sum(parameter.numel() for parameter in module.parameters()) for module in modules]
    assert (counts, sum(counts)) == ([87_849_216, 88_726_016, 1], 176_575_233)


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
