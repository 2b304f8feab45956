from dataclasses import replace

import pytest
import torch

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
    return Tokens(values, torch.arange(values.shape[1]) < torch.tensor(lengths)[:, None])


def batch():
    ids = torch.randint(2, 20, (3, 12))
    ids[:, 0] = BLANK_ID
    return ragged(ids, [12, 1, 8]), ragged(torch.randn(3, 14, 6), [9, 14, 1])


def alone(tokens, row):
    values = tokens.values[row][tokens.valid[row]][None]
    return Tokens(values, torch.ones(values.shape[:2], dtype=torch.bool))


@pytest.mark.parametrize("task", ["retrieval", "multiple-choice", "fill-in-the-blank"])
@pytest.mark.parametrize("switches", [{}, {"attention": False}, {"gating": False}])
def test_a_score_depends_neither_on_padding_nor_on_the_batch(task, switches):
    network, (words, frames) = build_jsfusion(replace(CONFIG, task=task, **switches)), batch()
    other_padding = Tokens(torch.where(frames.valid[..., None], frames.values, 50), frames.valid)
    torch.testing.assert_close(
        network(words, frames), network(words, other_padding)
    )  # in training too
    together = network.eval()(words, frames)
    singly = torch.cat([network(alone(words, row), alone(frames, row)) for row in range(3)])
    torch.testing.assert_close(together, singly)
    assert together.isfinite().all()


def test_the_grid_shrinks_as_published():
    network, sides = build_jsfusion(CONFIG).eval(), []
    for layer in network.decoder.layers:
        layer.register_forward_hook(lambda _, __, grid: sides.append(tuple(grid.shape[2:])))
    network(ragged(torch.full((1, 40), 3), [40]), ragged(torch.randn(1, 40, 6), [40]))
    assert sides == [(38, 38), (36, 36), (17, 17)]
    assert (kept_frames(100)[[0, 1, 39]].tolist(), kept_frames(3).tolist()) == (
        [0, 2, 97],
        [0, 1, 2],
    )


def test_the_word_encoder_is_a_packed_bilstm():
    ours, theirs = WordEncoder(5, 4, 0), torch.nn.LSTM(5, 4, batch_first=True, bidirectional=True)
    theirs.load_state_dict(
        ours.forth.state_dict() | {f"{k}_reverse": v for k, v in ours.back.state_dict().items()}
    )
    words, rnn = ragged(torch.randn(2, 6, 5), [6, 3]), torch.nn.utils.rnn
    expected = rnn.pad_packed_sequence(
        theirs(rnn.pack_padded_sequence(words.values, [6, 3], True))[0], True
    )[0]
    torch.testing.assert_close(ours(words)[words.valid], expected[words.valid])


def test_hinges_by_hand():
    scores = torch.tensor([[12.0, 5], [1, 3]])
    assert retrieval_hinges(scores).mean() == 2.75
    assert retrieval_hinges(scores + torch.tensor([[7], [-2]])).mean() == 2.75
    assert choice_hinges(torch.tensor([[0.0, 12, 5, 11]]), torch.tensor([1])).tolist() == [12]


def test_the_matrix_is_all_single_pairs_and_order_matters():
    network, (words, frames) = build_jsfusion(CONFIG).eval(), batch()
    singly = [
        [network(alone(words, sentence), alone(frames, video)) for sentence in range(3)]
        for video in range(3)
    ]
    torch.testing.assert_close(
        network.matrix(words, frames), torch.stack(list(map(torch.cat, singly)))
    )
    backwards = Tokens(
        torch.stack([frames.values[0], frames.values[1].flip(0), frames.values[2]]), frames.valid
    )
    assert abs(network.train()(words, frames)[1] - network(words, backwards)[1]) > 1e-3
    alpha = network.alignment(words, frames)
    assert (alpha > 0).sum(dim=(1, 2)).tolist() == [9 * 12, 14, 8]


def test_blank_logits_depend_on_the_video_and_not_on_what_stands_in_the_blank():
    network, (words, frames) = (
        build_jsfusion(replace(CONFIG, task="fill-in-the-blank")).eval(),
        batch(),
    )
    before = network(words, frames)
    network.entrance.table.weight.data[BLANK_ID] += 5
    assert torch.equal(network(words, frames), before)
    assert not torch.equal(network(words, Tokens(frames.values * 0, frames.valid)), before)
