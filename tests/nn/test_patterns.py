import pytest
import torch
from torch import nn as torch_nn

from crossview import nn
from crossview.nn import Tokens

SHAPE = nn.Shape(width=8, layers=2, heads=2, dropout=0)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def stream(length):
    return Tokens.whole(torch.randn(2, length, 8))


def padded(tokens, count=3):
    return nn.concatenate(
        [tokens, Tokens(100 * torch.randn(2, count, 8), torch.zeros(2, count, dtype=torch.bool))]
    )


def valid_values(streams):
    return torch.cat([each.values[each.valid] for each in streams])


@pytest.mark.parametrize("norm", ["pre", "post"])
@pytest.mark.parametrize("name", nn.PATTERNS)
def test_padding_changes_no_valid_output(name, norm):
    pattern, a, c = nn.PATTERNS[name](nn.Shape(8, 2, 2, norm=norm, dropout=0)), stream(4), stream(4)
    variants = [
        [padded(a), padded(c)],
        *([] if name == "summation" else [[padded(a), c], [a, padded(c, 1)]]),
    ]
    for streams in variants:
        torch.testing.assert_close(
            valid_values(pattern(streams)), valid_values(pattern([a, c])), atol=1e-5, rtol=0
        )


def test_lengths_follow_the_survey():
    streams = [stream(3), stream(5)]
    lengths = [
        [out.valid.shape[1] for out in kind(SHAPE)(streams)]
        for kind in list(nn.PATTERNS.values())[1:]
    ]
    assert lengths == [[8], [8], [3, 5], [3, 5], [8]]
    with pytest.raises(ValueError, match="equally long"):
        nn.EarlySummation(SHAPE)(streams)
    with pytest.raises(ValueError, match="built for 3"):
        nn.CrossAttention(SHAPE, 3)(streams)
    first_only = nn.EarlySummation(SHAPE, weights=(1, 0))
    torch.testing.assert_close(
        first_only([streams[0], stream(3)]), first_only([streams[0], stream(3)])
    )


@pytest.mark.parametrize("name", nn.PATTERNS)
def test_with_three_streams_every_output_hears_every_input(name):
    streams = [Tokens.whole(torch.randn(2, 3, 8, requires_grad=True)) for _ in range(3)]
    for output in nn.PATTERNS[name](SHAPE, 3)(streams):
        gradients = torch.autograd.grad(
            output.values[..., 0].sum(), [s.values for s in streams], retain_graph=True
        )
        assert all(gradient.abs().sum() > 1e-4 for gradient in gradients)


def test_cross_attention_reads_the_old_streams_both_ways():
    pattern, a, c = nn.CrossAttention(nn.Shape(8, 1, 2, dropout=0)), stream(3), stream(5)
    torch.testing.assert_close(
        pattern([a, c])[1].values, pattern.norms[1](pattern.blocks[0][1](c.values, context=a))
    )


def test_patterns_chain_and_nest():
    inner = nn.Chain(nn.OneToMulti(SHAPE), nn.CrossAttention(SHAPE), nn.MultiToOne(SHAPE))
    outputs = nn.Nested(inner, nn.CrossAttention(SHAPE))([stream(3), stream(5), stream(2)])
    assert [output.values.shape for output in outputs] == [(2, 8, 8), (2, 2, 8)]


@pytest.mark.parametrize("combine", ["sum", "concatenate"])
@pytest.mark.parametrize("kind", ["none", "sinusoidal", "learned"])
def test_only_positions_give_tokens_an_order(kind, combine):
    embeddings, encoder = nn.Embeddings(8, 1, nn.Positions(8, kind, combine)), nn.Encoder(SHAPE)
    tokens = stream(5)
    forth, back = (
        encoder(*embeddings([Tokens.whole(v)])).values
        for v in (tokens.values, tokens.values.flip(1))
    )
    assert torch.allclose(forth.flip(1), back, atol=1e-5) == (kind == "none")


def test_sinusoids_by_hand():
    assert nn.sinusoids(2, 4)[1].tolist() == pytest.approx(
        [0.8415, 0.5403, 0.0100, 0.99995], abs=1e-4
    )


def test_a_decoder_sees_the_context_and_not_the_future():
    decoder, tokens, context = nn.Decoder(SHAPE), stream(5), stream(2)
    edited = Tokens.whole(torch.cat([tokens.values[:, :3], torch.randn(2, 2, 8)], dim=1))
    torch.testing.assert_close(
        decoder(tokens, context).values[:, :3], decoder(edited, context).values[:, :3]
    )
    assert not torch.allclose(decoder(tokens, context).values, decoder(tokens, stream(2)).values)


def test_attention_maps_are_the_weights_that_were_used():
    attention = nn.Attention(2, heads=1)
    for layer in attention.children():
        layer.weight.data, layer.bias.data = torch.eye(2), torch.zeros(2)
    query, keys = torch.tensor([[[1.0, 0]]]), torch.eye(2)[None]
    for weights, expected in [
        ((1, 1), (0.6698, 0.3302)),
        ((1, 0), (1, 0)),
        ((0.493, 1), (0.5, 0.5)),
        ((0, 0), (0, 0)),
    ]:
        with nn.attention_maps(attention) as maps:
            output = attention(query, keys, mask=nn.soft_mask(torch.tensor([weights]).float()))
        assert maps[""].flatten().tolist() == pytest.approx(expected, abs=1e-4)
        torch.testing.assert_close(output.flatten(), maps[""].flatten())


def test_special_tokens_go_around_each_rows_own_tokens():
    token, text = nn.SpecialToken(8), nn.TextTokenizer(9, 8)(torch.tensor([[4, 5, 6], [7, 0, 0]]))
    values, valid = token.append(token.prepend(text))
    assert valid.sum(dim=1).tolist() == [5, 3]
    assert ((values == token.vector).all(dim=2) & valid).nonzero().tolist() == [
        [0, 0],
        [0, 4],
        [1, 0],
        [1, 2],
    ]


def test_every_modality_becomes_tokens():
    clips, some = torch.randn(2, 3, 8, 16, 16), torch.arange(5) < torch.tensor([[5], [2]])
    pool = torch_nn.Sequential(torch_nn.AdaptiveAvgPool3d(1), torch_nn.Flatten())
    made = [
        nn.PatchTokenizer(8, 4)(clips[:, :, 0]),
        nn.WindowTokenizer(pool, 3, 8, window=4)(clips),
        nn.TubeTokenizer(8, 2, 8)(clips),
        nn.SoundTokenizer(8, bands=6, frames=2)(torch.randn(2, 5, 6), some),
        nn.RegionTokenizer(6, 8)(torch.randn(2, 5, 6), torch.rand(2, 5, 4), some),
        nn.PointTokenizer(8, states=3, strokes=4)(
            torch.rand(2, 5, 2), some, some.long(), some.long()
        ),
        nn.GraphTokenizer(6, 8)(torch.randn(2, 5, 6), torch.ones(2, 5, 5), some),
    ]
    assert [tokens.valid.sum(dim=1).tolist() for tokens in made] == [
        [16, 16],
        [2, 2],
        [16, 16],
        [3, 1],
        *[[5, 2]] * 3,
    ]
    assert {tokens.values.shape[2] for tokens in made} == {8}


def test_a_graph_node_hears_only_its_valid_neighbours():
    nodes, edges = torch.randn(1, 4, 6, requires_grad=True), torch.zeros(1, 4, 4)
    edges[0, 0, [1, 3]] = 1
    tokens = nn.GraphTokenizer(6, 8)(nodes, edges, torch.tensor([[True, True, True, False]]))
    assert torch.autograd.grad(tokens.values[0, 0].sum(), nodes)[0][0].any(dim=1).tolist() == [
        True,
        True,
        False,
        False,
    ]
