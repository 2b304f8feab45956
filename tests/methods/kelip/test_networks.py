"""KELIP's published sizes, and the properties of its masked autoencoder."""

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
from crossview.nn.new_towers import new_image_tower, new_text_tower

# It has the published 7 × 7 patches of 32 pixels a side.
NARROW_IMAGE_CONFIG = replace(IMAGE_CONFIG, width=16, layers=2, heads=2, ffn_width=32)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def parameter_count(module):
    return sum(parameter.numel() for parameter in module.parameters())


def test_the_published_parameter_count():
    with torch.device("meta"):  # which takes no memory
        image_count = parameter_count(new_image_tower(IMAGE_CONFIG))
        text_count = parameter_count(new_text_tower(TEXT_CONFIG))
        temperature_count = parameter_count(Temperature())
    assert image_count == 87_849_216
    assert text_count == 88_726_016
    assert temperature_count == 1
    assert image_count + text_count + temperature_count == 176_575_233


def test_the_encoder_sees_no_hidden_patch_and_the_loss_no_visible_one():
    mae = MaskedAutoencoder(new_image_tower(NARROW_IMAGE_CONFIG), width=16, layers=1, heads=2)
    pixels = torch.rand(2, 224, 224, 3) * 255
    order = torch.stack([torch.randperm(49), torch.randperm(49)])
    hidden = mae.hidden(order)  # (2, 49)
    is_visible = ~hidden[..., None]  # (2, 49, 1)
    assert hidden.sum(dim=1).tolist() == [37, 37]

    patches = split_patches(pixels.permute(0, 3, 1, 2), 32)
    blanked_pixels = join_patches(patches * is_visible).permute(0, 2, 3, 1)
    encoded = mae.encode(pixels, order)
    torch.testing.assert_close(encoded, mae.encode(blanked_pixels, order))

    target = mae.target(pixels)
    assert target.shape == (2, 49, 3072)
    assert mae.decode(encoded, order).shape == target.shape
    off_by_one = target + 1
    assert mae_loss(off_by_one, target, hidden).tolist() == pytest.approx([1, 1])
    wrong_where_visible = target + 9 * is_visible
    assert mae_loss(wrong_where_visible, target, hidden).tolist() == [0, 0]


def test_patches_split_and_join():
    images = torch.rand(2, 3, 64, 64)
    patches = split_patches(images, 32)
    assert torch.equal(join_patches(patches), images)

    # Patches go row by row, and within one the colour channel changes fastest.
    top_right_quarter = images[0, :, :32, 32:]
    assert torch.equal(patches[0, 1], top_right_quarter.permute(1, 2, 0).flatten())
