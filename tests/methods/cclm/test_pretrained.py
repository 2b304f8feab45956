"""CCLM's towers against transformers, on small checkpoints with random weights."""

from dataclasses import replace

import pytest
import torch
import transformers

from crossview import UsageError, nn
from crossview.methods.cclm.pretrained import read_swin, read_xlm_roberta
from crossview.methods.cclm.settings import SWIN_B, XLM_R_HALF
from crossview.methods.cclm.swin import SwinTower, resized_swin
from crossview.nn.towers import standardise

XLM_R_PADDING = 1


def with_noise(model):
    """Add noise to every weight, so that one which starts as zeros or ones cannot go unread."""
    torch.manual_seed(0)
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return model.eval()


def test_swin_gives_the_tokens_of_transformers(tmp_path):
    their_config = transformers.SwinConfig(
        image_size=64, embed_dim=8, depths=[2, 2, 2], num_heads=[1, 2, 4], window_size=4
    )
    theirs = with_noise(transformers.SwinModel(their_config))
    theirs.save_pretrained(tmp_path)

    config, weights = read_swin(str(tmp_path), SWIN_B)
    tower = SwinTower(config)
    loading = tower.load_state_dict(weights, strict=False)
    assert loading.missing_keys == ["projection.weight", "projection.bias"]

    pixels = torch.randint(256, (2, 64, 64, 3))
    output = theirs(standardise(pixels, config))
    expected = torch.cat([output.pooler_output[:, None], output.last_hidden_state], dim=1)
    torch.testing.assert_close(tower.final_tokens(pixels), expected, atol=1e-4, rtol=0)

    larger_tokens = resized_swin(tower, 96).final_tokens(torch.zeros(1, 96, 96, 3))
    assert larger_tokens.shape == (1, 1 + 6 * 6, 32)

    with pytest.raises(UsageError, match="type swin"):
        read_xlm_roberta(str(tmp_path), XLM_R_HALF, fusion_layers=6)


def test_the_text_tower_and_the_fusion_model_are_the_odd_layers_of_xlm_r(tmp_path):
    their_config = transformers.XLMRobertaConfig(
        vocab_size=30,
        hidden_size=16,
        num_hidden_layers=8,
        num_attention_heads=2,
        intermediate_size=64,
        layer_norm_eps=1e-5,
    )
    theirs = with_noise(transformers.XLMRobertaForMaskedLM(their_config))
    theirs.save_pretrained(tmp_path)

    xlm_r = read_xlm_roberta(str(tmp_path), replace(XLM_R_HALF, layers=2), fusion_layers=2)
    tower = nn.TextTower(xlm_r.config)
    tower.load_state_dict(xlm_r.tower, strict=False)
    shape = nn.Shape(width=16, layers=2, heads=2, norm="post", dropout=0)
    fusion_stack = nn.Encoder(shape, cross=True)
    fusion_stack.load_state_dict(xlm_r.fusion, strict=False)

    ids = torch.tensor([[0, 7, 8, 9, 2], [0, 5, 2, XLM_R_PADDING, XLM_R_PADDING]])
    valid = ids != XLM_R_PADDING
    end_positions = valid.sum(dim=1) - 1
    tower_states = tower.final_tokens(tower.embed(ids), end_positions)
    ours = fusion_stack(nn.Tokens(tower_states, valid)).values  # with no other view

    theirs.roberta.encoder.layer = theirs.roberta.encoder.layer[1::2]
    expected = theirs.roberta(ids, valid).last_hidden_state
    torch.testing.assert_close(ours[valid], expected[valid], atol=1e-4, rtol=0)
