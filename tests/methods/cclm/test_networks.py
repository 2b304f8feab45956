import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from crossview.methods.cclm.config import CclmConfig
from crossview.methods.cclm.losses import CrossViewObjective, MaskedWordHead, sample_negatives
from crossview.methods.cclm.masking import choose_masking
from crossview.methods.cclm.networks import build_cclm
from crossview.models.rerankers import corrected
from crossview.nn import Tokens, concatenate
from crossview.nn.losses import info_nce

CONFIG = CclmConfig(
    reads=("words", "regions"),
    form="states",
    picture_width=8,
    word_width=8,
    width=8,
    layers=2,
    heads=2,
    dropout=0,
)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def view(length, batch=4):
    return Tokens.whole(torch.randn(batch, length, 8))


def padded(tokens):
    return concatenate([tokens, Tokens(torch.randn_like(tokens.values), ~tokens.valid)])


def objective(apart=()):
    words = MaskedWordHead(torch.nn.Parameter(torch.randn(20, 8)))
    return CrossViewObjective(build_cclm(CONFIG), words, apart)


def test_identical_rows_give_the_log_of_the_batch():
    assert info_nce(torch.ones(5, 1), torch.ones(5, 1), 1 / 0.07) == pytest.approx(math.log(5))


def test_negatives_are_drawn_by_their_weights_and_never_from_relatives():
    logits, related = (
        torch.tensor([[9.0, 9, 0, math.log(3)]]),
        torch.tensor([[True, True, False, False]]),
    )
    drawn, exists = sample_negatives(logits.expand(4000, -1), related.expand(4000, -1))
    assert exists.all()
    assert (drawn.bincount() / 4000).tolist() == pytest.approx([0, 0, 0.26, 0.74], abs=0.03)
    assert not sample_negatives(logits, related | True)[1].any()


def test_the_matching_head_sees_three_rows_a_pair_and_one_is_true():
    model, seen = objective(), []
    model.matcher.head.register_forward_hook(lambda _, __, logits: seen.append(len(logits)))
    last, arguments = model.matcher.head[-1], (view(3), view(5), torch.randn(4, 4))
    last.weight.data.zero_()
    assert model.matching(*arguments, torch.eye(4).bool(), 4, False).mean().item() == pytest.approx(
        math.log(2)
    )
    last.bias.data = torch.tensor([0.0, 30])  # always "match": wrong on two rows of three
    assert model.matching(*arguments, torch.eye(4).bool(), 4, False).mean().item() == pytest.approx(
        20
    )
    assert model.matching(
        *arguments, torch.ones(4, 4).bool(), 4, False
    ).mean().item() == pytest.approx(0, abs=1e-6)
    assert seen == [12] * 3


def test_masking_follows_its_shares_and_spares_the_first_token():
    random = np.random.default_rng(0)
    picked, hidden, swapped = np.array(
        [choose_masking(21, 12, random) for _ in range(500)]
    ).transpose(1, 0, 2)
    assert (set(picked.sum(axis=1)), picked[:, 0].any()) == ({8}, False)
    assert [hidden.sum() / picked.sum(), swapped.sum() / picked.sum()] == pytest.approx(
        [0.8, 0.1], abs=0.03
    )
    assert [choose_masking(length, 12, random).picked.sum() for length in (2, 64)] == [1, 12]


@pytest.mark.parametrize("form", ["states", "vectors"])
@pytest.mark.parametrize("head", ["matching", "xvnli", "xgqa", "marvl"])
def test_padding_either_view_changes_no_score(head, form):
    answers = {"labels": ("a", "b", "c"), "answer_tokens": ((1, 2), (3, 4, 2), (3, 2))}
    network = build_cclm(replace(CONFIG, head=head, form=form, **answers))
    views = [view(3), view(5), view(5)][: 2 + (head == "marvl")]
    torch.testing.assert_close(network(*map(padded, views)), network(*views), atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    ("apart", "own"), [((), None), (["ffn"], ".ffn."), (["cross_attention"], ".cross_attention.")]
)
def test_both_kinds_of_pair_train_the_same_tensors_unless_unshared(apart, own):
    model, touched = objective(apart), {}
    for is_text in (False, True):
        model.zero_grad()
        model.matching(
            view(3), view(5), torch.randn(4, 4), torch.eye(4).bool(), 4, is_text
        ).sum().backward()
        touched[is_text] = {
            name for name, parameter in model.named_parameters() if parameter.grad is not None
        }
    for side, stack in [(False, "matcher.fusion.stack"), (True, "sentence_stack")]:
        alone = touched[side] - touched[not side]
        assert alone == {
            name for name in touched[side] if own and own in name and name.startswith(stack)
        }
        assert bool(alone) == bool(own)


def test_the_two_pictures_share_keys_and_values_and_their_order_matters():
    network = build_cclm(replace(CONFIG, head="marvl", labels=("false", "true")))
    first, second = (
        network.fusion.stack.blocks[0].cross_attention,
        network.second.blocks[0].cross_attention,
    )
    assert (first.key is second.key, first.value is second.value, first.query is second.query) == (
        True,
        True,
        False,
    )
    words, left, right = view(3), view(5), view(5)
    assert not torch.allclose(network(words, left, right), network(words, right, left))


def test_only_the_answers_with_the_likeliest_first_tokens_are_ranked():
    spelled = tuple((number + 2, 1) for number in range(200))
    network = build_cclm(replace(CONFIG, head="xgqa", labels=("",) * 200, answer_tokens=spelled))
    views = view(3), view(5)
    scores = network(*views)
    assert scores.isfinite().sum(dim=1).tolist() == [128] * 4
    torch.testing.assert_close(scores.amax(dim=1), -network.loss(scores.argmax(dim=1), *views))


def test_a_correction_leaves_the_unread_alone_and_keeps_the_mean():
    first, own = np.array([0.4, 0.3, 0.2, 0.1]), np.array([1, np.nan, 5, 3])
    assert corrected(first, own, None).tolist() == [0.1, 0.3, 0.4, 0.2]
    assert corrected(first, own, 0).tolist() == first.tolist()
    assert (corrected(first, own, 0.1) - first).tolist() == pytest.approx(
        [-0.1225, 0, 0.1225, 0], abs=1e-4
    )
