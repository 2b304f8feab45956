"""JSFusion's layers and losses, on cases that are small enough to work out by hand."""

from dataclasses import replace

import pytest
import torch
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from crossview.methods.jsfusion.config import BLANK_ID, JsFusionConfig
from crossview.methods.jsfusion.encoders import WordEncoder
from crossview.methods.jsfusion.losses import choice_hinges, retrieval_hinges
from crossview.methods.jsfusion.networks import build_jsfusion
from crossview.methods.jsfusion.sequences import kept_frames
from crossview.nn import Tokens

CONFIG = JsFusionConfig(
    task="retrieval",
    reads=("words", "sequence"),
    form="own",
    picture_width=6,
    word_width=5,
    vocabulary=("",) * 20,
    labels=("",) * 9,
    width=8,
    filters=8,
    decoder_width=4,
    dropout=0,
)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def ragged(values, lengths):
    """Return the values as tokens that are padding beyond each row's length."""
    valid = torch.arange(values.shape[1]) < torch.tensor(lengths)[:, None]
    return Tokens(values, valid)


def three_pairs():
    """Return sentences of 12, 1 and 8 words that begin with a blank, and clips of 9, 14 and 1."""
    ids = torch.randint(2, 20, (3, 12))
    ids[:, 0] = BLANK_ID
    words = ragged(ids, [12, 1, 8])
    frames = ragged(torch.randn(3, 14, 6), [9, 14, 1])
    return words, frames


def alone(tokens, row):
    """Return one row as a batch of its own, without any padding."""
    values = tokens.values[row][tokens.valid[row]]
    return ragged(values[None], [len(values)])


@pytest.mark.parametrize("task", ["retrieval", "multiple-choice", "fill-in-the-blank"])
@pytest.mark.parametrize("switches", [{}, {"attention": False}, {"gating": False}])
def test_a_score_depends_neither_on_padding_nor_on_the_batch(task, switches):
    network = build_jsfusion(replace(CONFIG, task=task, **switches))
    words, frames = three_pairs()

    network.train()  # in which batch norms take their statistics from the batch
    other_values = torch.where(frames.valid[..., None], frames.values, 50)
    other_padding = Tokens(other_values, frames.valid)
    torch.testing.assert_close(network(words, frames), network(words, other_padding))

    network.eval()
    together = network(words, frames)
    singly = [network(alone(words, row), alone(frames, row)) for row in range(3)]
    torch.testing.assert_close(together, torch.cat(singly))
    assert together.isfinite().all()


def test_the_grid_shrinks_as_published():
    network = build_jsfusion(CONFIG).eval()
    sides = []

    def note_sides(layer, inputs, grid):
        sides.append(tuple(grid.shape[2:]))

    for layer in network.decoder.layers:
        layer.register_forward_hook(note_sides)
    words = ragged(torch.full((1, 40), 3), [40])
    frames = ragged(torch.randn(1, 40, 6), [40])
    network(words, frames)
    assert sides == [(38, 38), (36, 36), (17, 17)]


def test_only_a_long_clip_loses_frames():
    assert kept_frames(100)[[0, 1, 39]].tolist() == [0, 2, 97]
    assert kept_frames(3).tolist() == [0, 1, 2]


def test_the_word_encoder_is_a_packed_bilstm():
    encoder = WordEncoder(features=5, width=4, dropout=0)
    bilstm = torch.nn.LSTM(5, 4, batch_first=True, bidirectional=True)
    weights = encoder.forth.state_dict()
    for name, weight in encoder.back.state_dict().items():
        weights[f"{name}_reverse"] = weight
    bilstm.load_state_dict(weights)

    lengths = [6, 3]
    words = ragged(torch.randn(2, 6, 5), lengths)
    packed_states, _ = bilstm(pack_padded_sequence(words.values, lengths, batch_first=True))
    expected, _ = pad_packed_sequence(packed_states, batch_first=True)
    torch.testing.assert_close(encoder(words)[words.valid], expected[words.valid])


def test_hinges_by_hand():
    scores = torch.tensor([[12.0, 5], [1, 3]])
    assert retrieval_hinges(scores).mean() == 2.75  # (3 + 8) / 2²
    with_rows_shifted = scores + torch.tensor([[7], [-2]])
    assert retrieval_hinges(with_rows_shifted).mean() == 2.75

    choice_scores = torch.tensor([[0.0, 12, 5, 11]])
    assert choice_hinges(choice_scores, torch.tensor([1])).tolist() == [12]  # 0 + 3 + 9


def test_the_matrix_is_all_single_pairs():
    network = build_jsfusion(CONFIG).eval()
    words, frames = three_pairs()
    singly = torch.empty(3, 3)
    for video in range(3):
        for sentence in range(3):
            singly[video, sentence] = network(alone(words, sentence), alone(frames, video))[0]
    torch.testing.assert_close(network.score_matrix(words, frames), singly)


def test_the_order_of_the_frames_matters():
    network = build_jsfusion(CONFIG).train()
    words, frames = three_pairs()
    unpadded_clip = 1
    reversed_values = frames.values.clone()
    reversed_values[unpadded_clip] = frames.values[unpadded_clip].flip(0)

    forwards = network(words, frames)[unpadded_clip]
    backwards = network(words, Tokens(reversed_values, frames.valid))[unpadded_clip]
    assert abs(forwards - backwards) > 1e-3


def test_attention_lies_on_every_valid_cell_and_on_no_other():
    network = build_jsfusion(CONFIG).train()
    words, frames = three_pairs()
    alpha = network.alignment(words, frames)
    attended_cells = (alpha > 0).sum(dim=(1, 2))
    assert attended_cells.tolist() == [9 * 12, 14 * 1, 1 * 8]


def test_blank_logits_depend_on_the_video_and_not_on_what_stands_in_the_blank():
    network = build_jsfusion(replace(CONFIG, task="fill-in-the-blank")).eval()
    words, frames = three_pairs()
    before = network(words, frames)

    network.entrance.table.weight.data[BLANK_ID] += 5
    assert torch.equal(network(words, frames), before)
    zeroed_video = Tokens(frames.values * 0, frames.valid)
    assert not torch.equal(network(words, zeroed_video), before)
