"""JSFusion as the `default` preset's reranker: a correction to a pretrained model's cosine.

The paper learns from nothing where words and frames meet, which takes far more captions than a
user has. A pretrained model knows that already. So here its towers stand in for the two sequence
encoders, and a cell of the grid holds the model's own cosines, at its full width:

    frames ─┐
            ├─▶ cosines ─▶ Joint Semantic Tensor ─▶ decoder ─▶ D5 … D8 ─┐
    words ──┤                                                           ├─▶ correction
            └─▶ realignment of the sentence and the mean frame ─────────┘

The grid never sees what a word or a frame is, only how well they fit. So it cannot learn the
training clips by heart, and what it learns holds in every language.

Shapes: B pairs, N frames, M words, D the model's width, S bands of sound, C channels of a cell.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crossview.media.spectra import BANDS
from crossview.methods.jsfusion.config import JsFusionConfig
from crossview.methods.jsfusion.encoders import Dense
from crossview.methods.jsfusion.grid import HierarchicalDecoder, JointSemanticTensor
from crossview.nn import Tokens
from crossview.nn.realignment import (
    COSINE_SCALE,
    NO_MATCH,
    SCORE_IN_COSINES,
    CorrectingReranker,
    phrase_cosines,
)

COSINE_CHANNELS = 6
SOUND_CHANNELS = 4
_LIKENESS_SCALE = 5  # cosines between pictures spread wider than those with words


class AlignedJsFusion(CorrectingReranker):
    """Reads "words" and "frames" as unit vectors, and "sound" as spectra if it was trained so.

    The first row of the words is the whole sentence's vector.
    """

    def __init__(self, config: JsFusionConfig) -> None:
        super().__init__(config)
        channels = COSINE_CHANNELS
        if config.audio:
            channels += SOUND_CHANNELS
            self.heard = nn.Linear(BANDS, SOUND_CHANNELS)
            self.said = nn.Linear(config.word_width, SOUND_CHANNELS)

        width = config.decoder_width
        self.joint = JointSemanticTensor(config.width, config.attention, channels)
        self.decoder = HierarchicalDecoder(config.width, width, F.leaky_relu, config.gating)
        self.dense = nn.ModuleList(
            [Dense(width, width), Dense(width, width), Dense(width, width // 2)]
        )
        self.d8 = nn.Linear(width // 2, 1, bias=False)  # a bias would change no order
        nn.init.zeros_(self.d8.weight)

    def summary(self, frames: Tokens) -> Tensor:
        """Return one unit vector (B, D) for each clip."""
        return F.normalize(frames.mean(), dim=-1)

    def fused(self, words: Tokens, frames: Tokens, sound: Tokens | None = None) -> Tensor:
        """Return the part of the correction (B,) that the paper's modules give."""
        joint_tensor, _ = self._joint_tensor(words, frames, sound)
        cells = self.decoder(joint_tensor, frames.valid.sum(dim=1), words.valid.sum(dim=1))
        hidden = cells.mean()
        every_pair = frames.valid[:, 0]  # all true, since a clip has at least one frame
        for layer in self.dense:
            hidden = F.leaky_relu(layer(hidden, every_pair))
        return SCORE_IN_COSINES * self.d8(hidden)[:, 0]

    def alignment(self, words: Tokens, frames: Tokens, sound: Tokens | None = None) -> Tensor:
        """Return alpha (B, N, M), the attention on each pair of a frame and a word."""
        _, alpha = self._joint_tensor(words, frames, sound)
        return alpha

    def _joint_tensor(
        self, words: Tokens, frames: Tokens, sound: Tokens | None
    ) -> tuple[Tensor, Tensor]:
        cells = self._cosines(words, frames)  # (B, N, M, C)
        if sound is not None:
            # No pretrained model puts sound among the words, so this product is learned as in the
            # paper.
            heard = self.heard(sound.values).tanh()[:, :, None]  # (B, N, 1, channels)
            said = self.said(COSINE_SCALE * words.values).tanh()[:, None]  # (B, 1, M, channels)
            cells = torch.cat([cells, heard * said], dim=3)
        valid = frames.valid[:, :, None] & words.valid[:, None, :]  # (B, N, M)
        return self.joint.of_cells(cells, valid)

    def _cosines(self, words: Tokens, frames: Tokens) -> Tensor:
        """Return what the pretrained model says of each frame and each word: (B, N, M, C)."""
        weights = words.values.norm(dim=2)[:, None]  # (B, 1, M); a word that tells more is longer
        by_word = frames.values @ words.values.transpose(1, 2)  # (B, N, M)
        by_sentence = by_word[:, :, :1]  # (B, N, 1)
        is_padding = ~frames.valid[:, :, None]
        best_of_clip = by_sentence.masked_fill(is_padding, NO_MATCH).amax(dim=1, keepdim=True)

        by_phrase = phrase_cosines(by_word.transpose(1, 2)).transpose(1, 2)
        likeness_to_clip = frames.values @ self.summary(frames)[:, :, None]  # (B, N, 1)

        channels = torch.broadcast_tensors(
            COSINE_SCALE * by_word,
            COSINE_SCALE * by_phrase,
            COSINE_SCALE * by_sentence,
            COSINE_SCALE * (by_sentence - best_of_clip),
            _LIKENESS_SCALE * (likeness_to_clip - 1),
            weights,
        )
        return torch.stack(channels, dim=3)
