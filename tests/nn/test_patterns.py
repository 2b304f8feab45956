"""The patterns in which streams meet, and the embeddings, stacks and tokenizers around them."""

import pytest
import torch
from torch import nn as torch_nn

from crossview import nn
from crossview.nn import Tokens

BATCH = 2
WIDTH = 8
SHAPE = nn.Shape(width=WIDTH, layers=2, heads=2, dropout=0)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def random_stream(length, requires_grad=False):
    return Tokens.whole(torch.randn(BATCH, length, WIDTH, requires_grad=requires_grad))


def padded(tokens, count=3):
    """Return the tokens followed by padding, whose values are so large that any leak would show."""
    values = 100 * torch.randn(BATCH, count, WIDTH)
    valid = torch.zeros(BATCH, count, dtype=torch.bool)
    return nn.concatenate([tokens, Tokens(values, valid)])


def valid_values(streams):
    return torch.cat([stream.values[stream.valid] for stream in streams])


def valid_counts(tokens):
    return tokens.valid.sum(dim=1).tolist()


@pytest.mark.parametrize("norm", ["pre", "post"])
@pytest.mark.parametrize("name", nn.PATTERNS)
def test_padding_changes_no_valid_output(name, norm):
    shape = nn.Shape(width=WIDTH, layers=2, heads=2, norm=norm, dropout=0)
    pattern = nn.PATTERNS[name](shape)
    first = random_stream(4)
    second = random_stream(4)
    padded_inputs = [[padded(first), padded(second)]]
    if name != "summation":  # which needs streams of one length
        padded_inputs.append([padded(first), second])
        padded_inputs.append([first, padded(second, count=1)])

    expected = valid_values(pattern([first, second]))
    for streams in padded_inputs:
        torch.testing.assert_close(valid_values(pattern(streams)), expected, atol=1e-5, rtol=0)


def test_lengths_follow_the_survey():
    streams = [random_stream(3), random_stream(5)]
    lengths = {}
    for name, pattern_class in nn.PATTERNS.items():
        if name != "summation":
            outputs = pattern_class(SHAPE)(streams)
            lengths[name] = [output.valid.shape[1] for output in outputs]
    assert lengths == {
        "concatenation": [8],
        "multi-to-one": [8],
        "one-to-multi": [3, 5],
        "cross-attention": [3, 5],
        "cross-to-concatenation": [8],
    }


def test_streams_of_the_wrong_length_or_number_are_refused():
    streams = [random_stream(3), random_stream(5)]
    with pytest.raises(ValueError, match="equally long"):
        nn.EarlySummation(SHAPE)(streams)
    with pytest.raises(ValueError, match="built for 3"):
        nn.CrossAttention(SHAPE, streams=3)(streams)


def test_a_summed_stream_without_weight_changes_nothing():
    pattern = nn.EarlySummation(SHAPE, weights=(1, 0))
    first = random_stream(3)
    with_one_stream = pattern([first, random_stream(3)])
    with_another_stream = pattern([first, random_stream(3)])
    torch.testing.assert_close(with_one_stream, with_another_stream)


@pytest.mark.parametrize("name", nn.PATTERNS)
def test_with_three_streams_every_output_hears_every_input(name):
    streams = [random_stream(3, requires_grad=True) for _ in range(3)]
    inputs = [stream.values for stream in streams]
    pattern = nn.PATTERNS[name](SHAPE, streams=3)
    for output in pattern(streams):
        first_channel = output.values[..., 0].sum()
        for gradient in torch.autograd.grad(first_channel, inputs, retain_graph=True):
            assert gradient.abs().sum() > 1e-4


def test_cross_attention_reads_the_old_streams_both_ways():
    pattern = nn.CrossAttention(nn.Shape(width=WIDTH, layers=1, heads=2, dropout=0))
    first = random_stream(3)
    second = random_stream(5)

    _, second_output = pattern([first, second])

    second_block = pattern.blocks[0][1]
    second_norm = pattern.norms[1]
    expected = second_norm(second_block(second.values, context=first))
    torch.testing.assert_close(second_output.values, expected)


def test_patterns_chain_and_nest():
    inner = nn.Chain(nn.OneToMulti(SHAPE), nn.CrossAttention(SHAPE), nn.MultiToOne(SHAPE))
    pattern = nn.Nested(inner, nn.CrossAttention(SHAPE))

    fused, further = pattern([random_stream(3), random_stream(5), random_stream(2)])

    assert fused.values.shape == (BATCH, 3 + 5, WIDTH)
    assert further.values.shape == (BATCH, 2, WIDTH)


@pytest.mark.parametrize("combine", ["sum", "concatenate"])
@pytest.mark.parametrize("kind", ["none", "sinusoidal", "learned"])
def test_only_positions_give_tokens_an_order(kind, combine):
    embeddings = nn.Embeddings(WIDTH, streams=1, positions=nn.Positions(WIDTH, kind, combine))
    encoder = nn.Encoder(SHAPE)

    def encode(values):
        (embedded,) = embeddings([Tokens.whole(values)])
        return encoder(embedded).values

    values = random_stream(5).values
    forwards = encode(values)
    backwards = encode(values.flip(1))

    ignores_order = torch.allclose(forwards.flip(1), backwards, atol=1e-5)
    assert ignores_order == (kind == "none")


def test_sinusoids_by_hand():
    second_position = nn.sinusoids(2, 4)[1]
    expected = [0.8415, 0.5403, 0.0100, 0.99995]  # the sine and cosine of 1, and of 0.01
    assert second_position.tolist() == pytest.approx(expected, abs=1e-4)


def test_a_decoder_sees_the_context_and_not_the_future():
    decoder = nn.Decoder(SHAPE)
    tokens = random_stream(5)
    context = random_stream(2)
    output = decoder(tokens, context).values

    first_three = Tokens.whole(tokens.values[:, :3])
    other_ending = nn.concatenate([first_three, random_stream(2)])
    with_other_ending = decoder(other_ending, context).values
    torch.testing.assert_close(output[:, :3], with_other_ending[:, :3])

    with_other_context = decoder(tokens, random_stream(2)).values
    assert not torch.allclose(output, with_other_context)


@pytest.mark.parametrize(
    ("key_weights", "expected"),
    [
        ((1, 1), (0.6698, 0.3302)),
        ((1, 0), (1, 0)),
        ((0.493, 1), (0.5, 0.5)),
        ((0, 0), (0, 0)),
    ],
)
def test_attention_maps_are_the_weights_that_were_used(key_weights, expected):
    # With identity projections and one-hot keys, the output is the attention weights themselves.
    attention = nn.Attention(2, heads=1)
    for layer in attention.children():
        layer.weight.data = torch.eye(2)
        layer.bias.data = torch.zeros(2)
    query = torch.tensor([[[1.0, 0]]])
    keys = torch.eye(2)[None]
    mask = nn.soft_mask(torch.tensor([key_weights]).float())

    with nn.attention_maps(attention) as maps:
        output = attention(query, keys, mask=mask)

    weights = maps[""].flatten()
    assert weights.tolist() == pytest.approx(expected, abs=1e-4)
    torch.testing.assert_close(output.flatten(), weights)


def test_special_tokens_go_around_each_rows_own_tokens():
    special = nn.SpecialToken(WIDTH)
    ids = torch.tensor([[4, 5, 6], [7, 0, 0]])
    text = nn.TextTokenizer(vocabulary=9, width=WIDTH)(ids)

    tokens = special.append(special.prepend(text))

    assert valid_counts(tokens) == [5, 3]
    is_special = (tokens.values == special.vector).all(dim=2) & tokens.valid
    assert is_special[0].tolist() == [True, False, False, False, True]
    assert is_special[1].tolist() == [True, False, True, False, False]


def test_every_modality_becomes_tokens():
    clips = torch.randn(BATCH, 3, 8, 16, 16)  # 3 channels, 8 frames, 16 by 16 pixels
    pictures = clips[:, :, 0]
    features = torch.randn(BATCH, 5, 6)
    valid = torch.arange(5) < torch.tensor([[5], [2]])
    boxes = torch.rand(BATCH, 5, 4)
    points = torch.rand(BATCH, 5, 2)
    point_ids = valid.long()
    edges = torch.ones(BATCH, 5, 5)
    pooling = torch_nn.Sequential(torch_nn.AdaptiveAvgPool3d(1), torch_nn.Flatten())
    point_tokenizer = nn.PointTokenizer(WIDTH, states=3, strokes=4)

    tokens_by_kind = {
        "patches": nn.PatchTokenizer(WIDTH, patch_size=4)(pictures),
        "windows": nn.WindowTokenizer(pooling, features=3, width=WIDTH, window=4)(clips),
        "tubes": nn.TubeTokenizer(WIDTH, frames=2, patch_size=8)(clips),
        "sound": nn.SoundTokenizer(WIDTH, bands=6, frames=2)(features, valid),
        "regions": nn.RegionTokenizer(features=6, width=WIDTH)(features, boxes, valid),
        "points": point_tokenizer(points, valid, states=point_ids, strokes=point_ids),
        "graph": nn.GraphTokenizer(features=6, width=WIDTH)(features, edges, valid),
    }

    counts = {kind: valid_counts(tokens) for kind, tokens in tokens_by_kind.items()}
    assert counts == {
        "patches": [16, 16],
        "windows": [2, 2],
        "tubes": [16, 16],
        "sound": [3, 1],
        "regions": [5, 2],
        "points": [5, 2],
        "graph": [5, 2],
    }
    for kind, tokens in tokens_by_kind.items():
        assert tokens.values.shape[2] == WIDTH, kind


def test_a_graph_node_hears_only_its_valid_neighbours():
    nodes = torch.randn(1, 4, 6, requires_grad=True)
    edges = torch.zeros(1, 4, 4)
    edges[0, 0, [1, 3]] = 1  # node 0 has the neighbours 1 and 3
    valid = torch.tensor([[True, True, True, False]])

    tokens = nn.GraphTokenizer(features=6, width=WIDTH)(nodes, edges, valid)

    first_node = tokens.values[0, 0]
    (gradients,) = torch.autograd.grad(first_node.sum(), nodes)
    is_heard = gradients[0].any(dim=1)
    assert is_heard.tolist() == [True, True, False, False]
