"""Integers and merged tokens."""

import numpy as np
import pytest
import torch
from samples import names, tiny_checkpoint

import crossview
from crossview.models.modules import load_module
from crossview.models.runtime.quantization import in_integers
from crossview.nn import Block
from crossview.nn.merging import merge_tokens


@torch.no_grad()
def test_a_huge_token_costs_the_others_no_precision():
    torch.manual_seed(0)
    block, tokens = Block(64, 4, 256), torch.randn(2, 10, 64)
    tokens[:, 0] *= 1000
    exact, rounded = (each.ffn(tokens) for each in (block, in_integers(block)))
    errors = (exact - rounded).norm(dim=-1) / exact.norm(dim=-1)
    assert 0 < errors.min() <= errors.max() < 0.04


def test_twins_are_merged_and_nothing_is_lost():
    torch.manual_seed(0)
    distinct = torch.randn(3, 6, 16)
    tokens = torch.cat([distinct, distinct[:, :1]], dim=1)
    merged, sizes = merge_tokens(tokens, torch.ones(3, 7, 1), tokens, 1)
    torch.testing.assert_close(merged[sizes[..., 0] == 2], distinct[:, 0])
    torch.testing.assert_close((merged * sizes).sum(1), tokens.sum(1))


@torch.no_grad()
def test_merging_equal_patches_changes_nothing(tiny_model):
    tower = load_module(crossview.load_model(tiny_model).model.image)
    tower.positions = torch.nn.Parameter(torch.zeros_like(tower.positions))
    pixels = torch.full((1, 32, 32, 3), 200)
    pixels[:, :8] = 30
    torch.testing.assert_close(tower.merging(pixels, [4, 2]), tower(pixels), atol=1e-4, rtol=0)


def test_fast_is_remembered_under_its_own_fingerprint_and_can_be_undone(run, photos, tiny_model):
    assert "points" in run("index", photos, "--model", tiny_model, "--fast").err
    index, exact = crossview.Index(), crossview.load_model(tiny_model)
    assert run("index", "--json").lines[0]["encoded"] == 0
    assert index.status().fingerprint != exact.fingerprint
    assert not np.allclose(
        *(each.encode_images([photos / "a.jpg"]) for each in (index.encoder, exact))
    )
    assert names(index.search(like=photos / "a.jpg", k=1)) == ["a.jpg"]

    assert run("index", "--no-fast", "--json").lines[0]["encoded"] == 4
    assert index.status().fingerprint == exact.fingerprint
    assert index.search(like=photos / "a.jpg")[0].score == pytest.approx(1, abs=1e-3)


def test_fast_is_refused_for_a_model_that_cannot_merge(run, photos, tmp_path):
    outcome = run("index", photos, "--model", tiny_checkpoint(tmp_path / "clip", "clip"), "--fast")
    assert (outcome.code, "SigLIP" in outcome.err, crossview.Index().store.exists()) == (
        2,
        True,
        False,
    )
