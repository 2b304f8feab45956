"""JSFusion in mixed precision on a CUDA GPU."""

import pytest
import torch

from crossview.methods.jsfusion.encoders import WordEncoder
from crossview.nn import Tokens

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="it needs a CUDA GPU")


def test_a_gradient_too_small_for_float16_reaches_the_lstm():
    encoder = WordEncoder(features=8, width=8, dropout=0).cuda()
    words = Tokens.whole(torch.randn(2, 5, 8, device="cuda"))
    with torch.autocast("cuda", torch.bfloat16):
        states = encoder(words)
    (1e-9 * states.float().sum()).backward()

    assert encoder.forth.weight_ih_l0.grad.any()
    assert encoder.back.weight_ih_l0.grad.any()
