"""CCLM's towers against transformers, on small checkpoints with random weights."""

from dataclasses import replace

import pytest
import torch
import transformers

from crossview import UsageError, nn
from crossview.methods.cclm.pretrained import read_roberta, read_swin
from crossview.methods.cclm.settings import SWIN_B, XLM_R_HALF
from crossview.methods.cclm.swin import SwinTower, resized_swin
from crossview.nn.towers import standardise


def shaken(model):
    torch.manual_seed(0)
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return model.eval()


def test_swin_gives_the_tokens_of_transformers(tmp_path):
    sizes = {
        "image_size": 64,
        "embed_dim": 8,
        "depths": [2, 2, 2],
        "num_heads": [1, 2, 4],
        "window_size": 4,
    }
    theirs = shaken(transformers.SwinModel(transformers.SwinConfig(**sizes)))
    theirs.save_pretrained(tmp_path)
    config, state = read_swin(str(tmp_path), SWIN_B)
    tower, pixels = SwinTower(config), torch.randint(256, (2, 64, 64, 3))
    assert tower.load_state_dict(state, strict=False).missing_keys == [
        "projection.weight",
        "projection.bias",
    ]
    expected = theirs(standardise(pixels, config))
    tokens = torch.cat([expected.pooler_output[:, None], expected.last_hidden_state], dim=1)
    torch.testing.assert_close(tower.final_tokens(pixels), tokens, atol=1e-4, rtol=0)
    assert resized_swin(tower, 96).final_tokens(torch.zeros(1, 96, 96, 3)).shape == (1, 37, 32)
    with pytest.raises(UsageError, match="type swin"):
        read_roberta(str(tmp_path), XLM_R_HALF, 6)


def test_the_text_tower_and_the_fusion_model_are_the_odd_layers_of_xlm_r(tmp_path):
    sizes = {
        "hidden_size": 16,
        "num_hidden_layers": 8,
        "num_attention_heads": 2,
        "intermediate_size": 64,
    }
    config = transformers.XLMRobertaConfig(vocab_size=30, layer_norm_eps=1e-5, **sizes)
    theirs = shaken(transformers.XLMRobertaForMaskedLM(config))
    theirs.save_pretrained(tmp_path)
    roberta = read_roberta(str(tmp_path), replace(XLM_R_HALF, layers=2), 2)
    tower, stack = (
        nn.TextTower(roberta.config),
        nn.Encoder(nn.Shape(16, 2, 2, norm="post", dropout=0), cross=True),
    )
    tower.load_state_dict(roberta.tower, strict=False)
    stack.load_state_dict(roberta.fusion, strict=False)

    theirs.roberta.encoder.layer = theirs.roberta.encoder.layer[1::2]
    ids = torch.tensor([[0, 7, 8, 9, 2], [0, 5, 2, 1, 1]])
    valid = ids != 1
    ours = stack(
        nn.Tokens(tower.final_tokens(tower.embed(ids), valid.sum(dim=1) - 1), valid)
    ).values
    torch.testing.assert_close(
        ours[valid], theirs.roberta(ids, valid).last_hidden_state[valid], atol=1e-4, rtol=0
    )
