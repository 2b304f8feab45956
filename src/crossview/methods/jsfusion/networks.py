"""JSFusion's networks: one that scores a pair, and one that fills in a blank. Shapes: B batch, W width."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crossview.methods.jsfusion.config import BLANK_ID, JsFusionConfig
from crossview.methods.jsfusion.encoders import Dense, FrameEncoder, WordEncoder
from crossview.methods.jsfusion.grid import HierarchicalDecoder, JointSemanticTensor
from crossview.nn import Positions, Tokens
from crossview.nn.shared_space import SharedSpace


class OwnEntrance(nn.Module):
    """As published: extracted features, and a table of word vectors."""

    def __init__(self, config: JsFusionConfig) -> None:
        super().__init__()
        self.frame_width, self.word_width = config.picture_width, config.word_width
        self.table = nn.Embedding(len(config.vocabulary), config.word_width)

    def frames(self, features: Tensor) -> Tensor:
        return features

    def words(self, ids: Tensor) -> Tensor:
        return self.table(ids) * (ids != BLANK_ID)[..., None]

    def blanks(self, ids: Tensor) -> Tensor:
        return ids == BLANK_ID


class TowerEntrance(nn.Module):
    """A pretrained model's frame vectors and token embeddings. Each token also carries its whole text's vector."""

    def __init__(self, config: JsFusionConfig) -> None:
        super().__init__()
        self.frame_width = self.word_width = config.width
        self.has_sentence = config.task != "fill-in-the-blank"
        self.space = SharedSpace(config.picture_width, config.width)
        self.norm, self.linear = (
            nn.LayerNorm(config.word_width),
            nn.Linear(config.word_width, config.width),
        )
        self.linear.weight.data *= 0.1 if self.has_sentence else 1

    def frames(self, vectors: Tensor) -> Tensor:
        return self.space.pictures(vectors)

    def words(self, embedded: Tensor) -> Tensor:
        words = self.linear(self.norm(embedded))
        if self.has_sentence:
            return words + self.space.texts(embedded[:, :1, : self.space.linear.in_features])
        return words * ~self.blanks(embedded)[..., None]

    def blanks(self, embedded: Tensor) -> Tensor:
        return ~embedded.any(dim=2)


class Encoders(nn.Module):
    """What both networks have below the grid."""

    def __init__(self, config: JsFusionConfig) -> None:
        super().__init__()
        self.entrance = entrance = (
            OwnEntrance(config) if config.form == "own" else TowerEntrance(config)
        )
        is_retrieval = config.task == "retrieval"
        self.positions = Positions(
            entrance.frame_width, "none" if is_retrieval or config.form != "own" else "sinusoidal"
        )
        self.frame_dropout = nn.Dropout(0 if is_retrieval else config.dropout)
        self.frame_encoder = FrameEncoder(entrance.frame_width, config.filters)
        self.word_encoder = WordEncoder(entrance.word_width, config.width, config.dropout)

    def frame_states(self, frames: Tokens) -> tuple[Tensor, Tensor]:
        """What goes into the frame encoder, and what comes out."""
        features = self.frame_dropout(self.positions(self.entrance.frames(frames.values)))
        return features, self.frame_encoder(Tokens(features, frames.valid))

    def word_states(self, words: Tokens) -> tuple[Tensor, Tensor]:
        embedded = self.entrance.words(words.values)
        return embedded, self.word_encoder(Tokens(embedded, words.valid))


class JsFusion(Encoders):
    def __init__(self, config: JsFusionConfig) -> None:
        super().__init__(config)
        width, narrow, self.keeps_words = config.width, config.decoder_width, config.form != "own"
        self.activation = F.leaky_relu if config.task == "retrieval" else torch.tanh
        self.dv = Dense(self.entrance.frame_width + config.filters // 2, width)
        self.dw = Dense(self.entrance.word_width * self.keeps_words + 2 * width, width)
        self.joint = JointSemanticTensor(width, config.attention)
        self.decoder = HierarchicalDecoder(width, narrow, self.activation, config.gating)
        self.dense = nn.ModuleList(
            [Dense(narrow, narrow), Dense(narrow, narrow), Dense(narrow, narrow // 2)]
        )
        self.d8 = nn.Linear(narrow // 2, 1)
        if self.keeps_words:
            self._start_by_comparing()

    def forward(self, words: Tokens, frames: Tokens) -> Tensor:
        """Row with row: (B,)."""
        return self.score(self.encode_frames(frames), self.encode_words(words))

    def encode_frames(self, frames: Tokens) -> Tokens:
        return Tokens(
            self.dv(torch.cat(self.frame_states(frames), dim=2), frames.valid).tanh(), frames.valid
        )

    def encode_words(self, words: Tokens) -> Tokens:
        embedded, states = self.word_states(words)
        states = torch.cat([embedded, states], dim=2) if self.keeps_words else states
        return Tokens(self.dw(states, words.valid).tanh(), words.valid)

    def score(self, frames: Tokens, words: Tokens) -> Tensor:
        """Of encoded pairs: (P,)."""
        cells = self.decoder(
            self.joint(frames, words)[0], frames.valid.sum(dim=1), words.valid.sum(dim=1)
        )
        hidden, every = cells.mean(), frames.valid[:, 0]
        for layer in self.dense:
            hidden = self.activation(layer(hidden, every))
        return self.d8(hidden)[:, 0]

    def matrix(self, words: Tokens, frames: Tokens) -> Tensor:
        """Every video with every sentence: (videos, sentences)."""
        videos, sentences = (
            torch.arange(len(each.valid), device=each.valid.device) for each in (frames, words)
        )
        pairs = torch.cartesian_prod(videos, sentences)
        scores = self.score(
            self.encode_frames(frames).rows(pairs[:, 0]), self.encode_words(words).rows(pairs[:, 1])
        )
        return scores.view(len(videos), len(sentences))

    def alignment(self, words: Tokens, frames: Tokens) -> Tensor:
        """The attention on each frame and word: (B, N, M)."""
        return self.joint(self.encode_frames(frames), self.encode_words(words))[1]

    @torch.no_grad()
    def _start_by_comparing(self) -> None:
        """Frames and words pass through at first, so a cell's channels sum to about their cosine. D3 reads that sum."""
        for dense in (self.dv, self.dw):
            dense.linear.weight.mul_(0.1)
            dense.linear.weight[:, : dense.linear.out_features] += torch.eye(
                dense.linear.out_features
            )
            dense.norm.weight.fill_(0.5)  # where tanh is still nearly straight
        weight = self.joint.d3.linear.weight
        weight.mul_(0.2).add_(torch.randn(len(weight), 1) * 0.1)


class BlankFiller(Encoders):
    """The grid has one word: the state of the sentence at its blank."""

    def __init__(self, config: JsFusionConfig) -> None:
        super().__init__(config)
        width = 2 * config.width
        self.dv, self.dw = Dense(config.filters // 2, width), Dense(width, width)
        self.joint = JointSemanticTensor(width, config.attention)
        self.decoder = HierarchicalDecoder(width, width, torch.tanh, config.gating, across=False)
        self.dense = nn.ModuleList(Dense(width, width) for _ in range(3))
        self.output = nn.Linear(width, len(config.labels))

    def forward(self, words: Tokens, frames: Tokens) -> Tensor:
        """Logits (B, labels)."""
        every, at_blank = frames.valid[:, 0], self.entrance.blanks(words.values) & words.valid
        query = self.dw(Tokens(self.word_states(words)[1], at_blank).mean(), every).tanh()  # (B, W)
        seen = Tokens(self.dv(self.frame_states(frames)[1], frames.valid).tanh(), frames.valid)
        tensor = self.joint(seen, Tokens.whole(query[:, None]))[0]
        hidden = self.decoder(tensor, frames.valid.sum(dim=1), every.long()).values.sum(dim=1)
        for layer in self.dense:
            hidden = layer(hidden, every).tanh()
        return self.output((hidden + query) / 2)


def build_jsfusion(config: JsFusionConfig) -> JsFusion | BlankFiller:
    return BlankFiller(config) if config.task == "fill-in-the-blank" else JsFusion(config)
