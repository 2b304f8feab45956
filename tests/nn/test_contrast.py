"""The learned temperature, and the loss over several crops."""

from functools import partial

import pytest
import torch
import torch.nn.functional as F

from crossview.nn.contrast import Temperature, multi_crop_loss
from crossview.nn.losses import info_nce


def test_multi_crop_loss():
    torch.manual_seed(0)
    crops = F.normalize(torch.randn(6, 3, 8), dim=2)
    texts = F.normalize(torch.randn(6, 8))
    order = torch.randperm(6)
    loss = partial(multi_crop_loss, pair_loss=partial(info_nce, scale=10.0))

    first_crop_thrice = crops[:, [0, 0, 0]]
    torch.testing.assert_close(loss(first_crop_thrice, texts), info_nce(crops[:, 0], texts, 10.0))
    torch.testing.assert_close(loss(crops[order], texts[order]), loss(crops, texts))


def test_the_temperature_is_capped():
    temperature = Temperature()
    assert temperature.scale.item() == pytest.approx(1 / 0.07)
    temperature.logit_scale.data += 9
    temperature.clamp_()
    assert temperature.scale.item() == pytest.approx(100)
