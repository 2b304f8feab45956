"""Attention, blocks, positions and losses, on cases that are small enough to work out by hand."""

import math

import pytest
import torch

from crossview.nn import Attention, Block, causal_mask, padding_mask, resize_positions
from crossview.nn.losses import info_nce, related_rows, sigmoid_loss


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_attention_weights_by_hand():
    # With identity projections and one-hot keys, the output is the attention's weights.
    attention = Attention(2, heads=1)
    for layer in attention.children():
        layer.weight.data = torch.eye(2)
        layer.bias.data = torch.zeros(2)
    query = torch.tensor([[[1.0, 0]]])
    keys = torch.eye(2)[None]

    weights = attention(query, keys)
    softmax_of_scaled_products = [0.6698, 0.3302]  # of (1 / √2, 0)
    assert weights.flatten().tolist() == pytest.approx(softmax_of_scaled_products, abs=1e-4)

    first_key_only = padding_mask(torch.tensor([[True, False]]))
    assert attention(query, keys, first_key_only).flatten().tolist() == [1, 0]

    no_key = padding_mask(torch.tensor([[False, False]]))
    assert attention(query, keys, no_key).flatten().tolist() == [0, 0]


def test_padding_and_later_tokens_change_nothing():
    block = Block(8, 2, 16)
    tokens = torch.randn(2, 5, 8)
    other_ending = torch.cat([tokens[:, :3], torch.randn(2, 2, 8)], dim=1)
    is_among_first_three = (torch.arange(5) < 3).expand(2, -1)

    for mask in (causal_mask(5), padding_mask(is_among_first_three)):
        torch.testing.assert_close(block(tokens, mask)[:, :3], block(other_ending, mask)[:, :3])
    # Without a mask, the ending does matter.
    assert not torch.allclose(block(tokens)[:, :3], block(other_ending)[:, :3])


def test_a_block_has_no_order_of_its_own_and_can_compute_one_token():
    block = Block(8, 2, 16)
    tokens = torch.randn(2, 5, 8)
    outputs = block(tokens)

    order = torch.randperm(5)
    torch.testing.assert_close(outputs[:, order], block(tokens[:, order]))

    positions = torch.tensor([4, 1])  # one in each of the two sequences
    single_outputs = block(tokens, only=positions)[:, 0]
    torch.testing.assert_close(single_outputs, outputs[[0, 1], positions])


def test_resized_positions_keep_their_axes():
    row_numbers = torch.arange(7.0).repeat_interleave(7)[:, None]  # of a grid of 7 by 7: (49, 1)
    assert resize_positions(row_numbers, 7) is row_numbers

    small = resize_positions(row_numbers, 3).reshape(3, 3)
    first_column = small[:, :1]
    torch.testing.assert_close(small, first_column.expand(3, 3))
    assert first_column[0] < first_column[1]
    assert first_column[1] < first_column[2]


def test_losses_by_hand():
    pairs = torch.eye(2)
    loss_at_a_margin_of_one = math.log(1 + 1 / math.e)
    assert info_nce(pairs, pairs, 1.0) == pytest.approx(loss_at_a_margin_of_one)
    # Each row has a right pair with a logit of 1, and a wrong one with -1.
    assert sigmoid_loss(pairs, pairs, 2.0, -1.0) == pytest.approx(2 * loss_at_a_margin_of_one)


def test_captions_of_one_picture_are_not_each_others_negatives():
    vectors = torch.eye(2)[[0, 0, 1]]  # the first two rows are of one picture
    related = torch.tensor([[1, 1, 0], [1, 1, 0], [0, 0, 1]]).bool()

    assert info_nce(vectors, vectors, 50.0, related) < 1e-6
    assert info_nce(vectors, vectors, 50.0) > 0.4

    assert sigmoid_loss(vectors, vectors, 50.0, -25.0, related) < 1e-6
    assert sigmoid_loss(vectors, vectors, 50.0, -25.0) > 10


def test_a_picture_is_related_to_every_text_that_any_row_gives_it():
    pictures = torch.tensor([1, 1, 2, 3])
    texts = torch.tensor([10, 20, 20, 30])
    related = related_rows(pictures, texts)
    assert related.int().tolist() == [[1, 1, 1, 0], [1, 1, 1, 0], [0, 1, 1, 0], [0, 0, 0, 1]]
