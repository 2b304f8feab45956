"""A Swin tower runs in float16, as it does when a GPU encodes pictures with it."""

import torch

from crossview.methods.cclm.config import SwinConfig
from crossview.methods.cclm.swin import SwinTower

SIZES = {"width": 16, "layers": 3, "heads": 2, "ffn_width": 32, "output_width": 16}


@torch.no_grad()
def test_a_swin_in_half_precision_gives_nearly_the_same_vectors():
    torch.manual_seed(0)
    tower = SwinTower(SwinConfig(**SIZES, image_size=32, patch_size=4, depths=(2, 1), window=4))
    pixels = torch.randint(256, (2, 32, 32, 3), dtype=torch.uint8)
    exact = tower(pixels)
    rounded = tower.half()(pixels).float()
    assert torch.cosine_similarity(exact, rounded).min() > 0.999
