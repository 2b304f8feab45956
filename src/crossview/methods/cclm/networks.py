"""The fusion model with each of its heads. All take a text's tokens and a picture's. Shapes: B batch, A labels."""

import copy

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crossview.methods.cclm.config import CclmConfig
from crossview.methods.cclm.fusion_model import FusionModel, blocks_of, shape_of
from crossview.nn import Decoder, Positions, SpecialToken, TextTokenizer, Tokens

ANSWERS_RANKED = 128


def mlp(width: int, outputs: int) -> nn.Sequential:
    last = nn.Linear(2 * width, outputs)
    nn.init.normal_(last.weight, std=0.02)
    nn.init.zeros_(last.bias)
    return nn.Sequential(nn.Linear(width, 2 * width), nn.LayerNorm(2 * width), nn.GELU(), last)


class Matcher(nn.Module):
    def __init__(self, config: CclmConfig, fusion: FusionModel) -> None:
        super().__init__()
        self.fusion, self.head = fusion, mlp(config.width, 2)

    def forward(self, words: Tokens, regions: Tokens) -> Tensor:
        """The logit of a match: (B,)."""
        return self.head(self.fusion(words, regions).values[:, 0])[:, 1]


class Classifier(nn.Module):
    """XVNLI."""

    def __init__(self, config: CclmConfig, fusion: FusionModel) -> None:
        super().__init__()
        self.fusion, self.head = fusion, mlp(config.width, len(config.labels))

    def forward(self, words: Tokens, regions: Tokens) -> Tensor:
        """Logits (B, A)."""
        return self.head(self.fusion(words, regions).values[:, 0])

    def loss(self, labels: Tensor, *views: Tokens) -> Tensor:
        """(B,)"""
        return F.cross_entropy(self(*views), labels, reduction="none")


class TwoPictureClassifier(Classifier):
    """NLVR2 and MaRVL. Each layer runs twice: once on the first picture, and a copy of it on the second."""

    def __init__(self, config: CclmConfig, fusion: FusionModel) -> None:
        super().__init__(config, fusion)
        self.second = copy.deepcopy(fusion.stack)
        for first, second in zip(blocks_of(fusion.stack), blocks_of(self.second)):
            second.cross_attention.key = first.cross_attention.key
            second.cross_attention.value = first.cross_attention.value

    def forward(self, words: Tokens, *pictures: Tokens) -> Tensor:
        entrance = self.fusion.entrance
        text = entrance.text(words)
        views = [entrance.other(entrance.picture(regions), text) for regions in pictures]
        values = text.values
        for copies in zip(self.fusion.stack.blocks, self.second.blocks):
            for block, view in zip(copies, views, strict=True):
                values = block(values, text.mask, context=view)
        return self.head(values[:, 0])


class Answerer(nn.Module):
    """xGQA. A decoder that attends to the fused question spells the answer."""

    answers: Tensor

    def __init__(self, config: CclmConfig, fusion: FusionModel) -> None:
        super().__init__()
        self.fusion, self.decoder = fusion, Decoder(shape_of(config))
        self.decoder.load_state_dict(fusion.stack.state_dict())
        answers = nn.utils.rnn.pad_sequence(
            [torch.tensor(ids) for ids in config.answer_tokens], batch_first=True
        )
        self.register_buffer(
            "answers", answers, persistent=False
        )  # (A, N), each with its end token, then zeros
        vocabulary = int(answers.max()) + 1
        self.tokens, self.start = (
            TextTokenizer(vocabulary, config.width),
            SpecialToken(config.width),
        )
        self.positions, self.output = Positions(config.width), nn.Linear(config.width, vocabulary)

    def forward(self, words: Tokens, regions: Tokens) -> Tensor:
        """Each listed answer's log-probability (B, A); minus infinity unless its first token is among the likeliest."""
        questions, scores = self.fusion(words, regions), []
        firsts = self._next_tokens(questions, self.answers[:1, :0].expand(len(questions.valid), 0))[
            :, 0
        ]  # (B, V)
        likeliest = (
            firsts[:, self.answers[:, 0]].topk(min(ANSWERS_RANKED, len(self.answers))).indices
        )  # (B, K)
        for row, chosen in enumerate(likeliest):
            scores.append(
                self._log_probability(
                    questions.rows(torch.full_like(chosen, row)), self.answers[chosen]
                )
            )
        return firsts.new_full((len(firsts), len(self.answers)), -torch.inf).scatter(
            1, likeliest, torch.stack(scores)
        )

    def loss(self, labels: Tensor, words: Tokens, regions: Tokens) -> Tensor:
        return -self._log_probability(self.fusion(words, regions), self.answers[labels])

    def _log_probability(self, questions: Tokens, answers: Tensor) -> Tensor:
        chances = self._next_tokens(questions, answers[:, :-1]).gather(2, answers[..., None])[
            ..., 0
        ]  # (B, N)
        return (chances * (answers > 0)).sum(dim=1)

    def _next_tokens(self, questions: Tokens, so_far: Tensor) -> Tensor:
        """(B, N) → log-probabilities (B, N + 1, V)"""
        values, valid = self.start.prepend(self.tokens(so_far))
        return self.output(
            self.decoder(Tokens(self.positions(values), valid), questions).values
        ).log_softmax(dim=-1)


def build_cclm(config: CclmConfig, fusion: FusionModel | None = None) -> nn.Module:
    """The configured head, on a trained fusion model or a new one."""
    heads = {
        "matching": Matcher,
        "xvnli": Classifier,
        "marvl": TwoPictureClassifier,
        "xgqa": Answerer,
    }
    return heads[config.head](config, fusion or FusionModel(config))
