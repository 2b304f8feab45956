import math

import pytest
import torch

from crossview.nn import Attention, Block, causal_mask, padding_mask, resize_positions
from crossview.nn.losses import info_nce, related_rows, sigmoid_loss


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_attention_weights_by_hand():
    attention = Attention(2, heads=1)
    for layer in attention.children():
        layer.weight.data, layer.bias.data = torch.eye(2), torch.zeros(2)
    query, keys = torch.tensor([[[1.0, 0]]]), torch.eye(2)[None]
    assert attention(query, keys).flatten().tolist() == pytest.approx([0.6698, 0.3302], abs=1e-4)
    assert attention(
        query, keys, padding_mask(torch.tensor([[True, False]]))
    ).flatten().tolist() == [1, 0]
    assert attention(
        query, keys, padding_mask(torch.tensor([[False, False]]))
    ).flatten().tolist() == [0, 0]


def test_padding_and_later_tokens_change_nothing():
    block, tokens = Block(8, 2, 16), torch.randn(2, 5, 8)
    edited = torch.cat([tokens[:, :3], torch.randn(2, 2, 8)], dim=1)
    for mask in (causal_mask(5), padding_mask((torch.arange(5) < 3).expand(2, -1))):
        torch.testing.assert_close(block(tokens, mask)[:, :3], block(edited, mask)[:, :3])
    assert not torch.allclose(block(tokens)[:, :3], block(edited)[:, :3])


def test_a_block_has_no_order_of_its_own_and_can_compute_one_token():
    block, tokens, order = Block(8, 2, 16), torch.randn(2, 5, 8), torch.randperm(5)
    torch.testing.assert_close(block(tokens)[:, order], block(tokens[:, order]))
    torch.testing.assert_close(
        block(tokens, only=torch.tensor([4, 1]))[:, 0], block(tokens)[[0, 1], [4, 1]]
    )


def test_resized_positions_keep_their_axes():
    by_row = torch.arange(7.0).repeat_interleave(7)[:, None]
    assert resize_positions(by_row, 7) is by_row
    small = resize_positions(by_row, 3).reshape(3, 3)
    torch.testing.assert_close(small, small[:, :1].expand(3, 3))
    assert small[0, 0] < small[1, 0] < small[2, 0]


def test_losses_by_hand():
    pairs = torch.eye(2)
    assert info_nce(pairs, pairs, 1.0) == pytest.approx(math.log(1 + 1 / math.e))
    assert sigmoid_loss(pairs, pairs, 2.0, -1.0) == pytest.approx(2 * math.log(1 + 1 / math.e))


def test_captions_of_one_picture_are_not_each_others_negatives():
    twins, related = torch.eye(2)[[0, 0, 1]], torch.tensor([[1, 1, 0], [1, 1, 0], [0, 0, 1]]).bool()
    assert info_nce(twins, twins, 50.0, related) < 1e-6 < 0.4 < info_nce(twins, twins, 50.0)
    assert (
        sigmoid_loss(twins, twins, 50.0, -25.0, related)
        < 1e-6
        < 10
        < sigmoid_loss(twins, twins, 50.0, -25.0)
    )


def test_a_picture_is_related_to_every_text_that_any_row_gives_it():
    related = related_rows(torch.tensor([1, 1, 2, 3]), torch.tensor([10, 20, 20, 30]))
    assert related.int().tolist() == [[1, 1, 1, 0], [1, 1, 1, 0], [0, 1, 1, 0], [0, 0, 0, 1]]
