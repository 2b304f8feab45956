"""Frozen towers."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from crossview.data.rows import Row
from crossview.data.shards import Sample
from crossview.errors import UsageError
from crossview.evaluation.row_inputs import RowInputs
from crossview.methods.cclm.fusion_model import FusionModel, VectorEntrance
from crossview.methods.cclm.settings import CrossViewSettings
from crossview.methods.cclm.towers import CAPTION_TOKENS, EncodedView, Towers, _matcher_config
from crossview.models.encoder import Encoder
from crossview.models.lexicon import Lexicon
from crossview.models.modules import load_module
from crossview.models.parts import Model, largest_regions
from crossview.nn import SpecialToken, TextTower, Tokens
from crossview.training.inputs import Texts, fit_shared_space
from crossview.training.recipe import Batch
from crossview.training.tuning import TunedTower


class FrozenTowers(Towers):
    """A pretrained model's, read from the cache. Only the text tower's projection can be tuned."""

    pictures: RowInputs

    def __init__(
        self, start: Model, settings: CrossViewSettings, lexicon: Lexicon | None, is_tuned: bool
    ) -> None:
        super().__init__()
        image, text = start.image.config, start.text.config
        if settings.fusion_width % 32:
            raise UsageError("fusion_width has to be a multiple of 32.")
        self.config = _matcher_config(
            settings,
            picture_width=image.output_width,
            word_width=text.word_width,
            max_words=CAPTION_TOKENS,
            regions=settings.regions and min(settings.regions, largest_regions(image)),
            width=settings.fusion_width,
            heads=settings.fusion_width // 32,
        )
        self.encoder = Encoder(start, remember=True, lexicon=lexicon)
        self.pictures, self.texts = (
            RowInputs(self.encoder, self.config),
            Texts(self.encoder.tokenizer, self.encoder),
        )
        self.tuned = TunedTower(load_module(start.text), 0 if is_tuned else "frozen", cached=True)
        self.mask_token = SpecialToken(text.width)

    def ids(self, text: str, limit: int) -> np.ndarray:
        return np.r_[0, self.encoder.tokenizer.ids(text, limit - 1)]

    def add_texts(self, texts: Iterable[str]) -> None:
        self.texts.add(texts)

    def text_arrays(
        self, side: str, text: str, limit: int = CAPTION_TOKENS
    ) -> dict[str, np.ndarray]:
        return super().text_arrays(side, text, limit) | {f"{side}_features": self.texts[text][0]}

    def picture_array(self, example: Row | Sample, random: np.random.Generator) -> np.ndarray:
        assert isinstance(example, Row)
        return self.pictures.inputs.media(self.pictures.candidate(example))["regions"]

    def text(self, batch: Batch, side: str) -> EncodedView:
        ids, valid = batch[f"{side}_ids"], batch[f"{side}_valid"]
        vector = self.tuned(
            batch[f"{side}_features"], ids[:, 0]
        )  # at this depth, the second is not looked at
        # The fusion model's losses leave the first stage alone: search depends on it with or without them.
        return EncodedView(vector, self._words(vector.detach(), self._embed(ids), valid))

    def masked_text(self, ids: Tensor, valid: Tensor, hidden: Tensor) -> Tokens:
        embedded = self.mask_token.replace(self._embed(ids), hidden)
        return self._words(
            embedded.new_zeros(len(ids), 0), embedded, valid
        )  # the text's vector would give it away

    def picture(self, arrays: Tensor) -> EncodedView:
        return EncodedView(arrays[:, 0], Tokens.whole(arrays))

    def fit_space(self, fusion: FusionModel, rows: Sequence[Row]) -> None:
        """Start a new fusion model in the space where these rows' pictures and texts lie."""
        assert isinstance(fusion.entrance, VectorEntrance)
        if not fusion.entrance.space.centres.any():
            fit_shared_space(fusion.entrance.space, self.pictures, rows)

    def _embed(self, ids: Tensor) -> Tensor:
        assert isinstance(self.tuned.tower, TextTower)
        return self.tuned.tower.embed(ids)

    def _words(self, vector: Tensor, embedded: Tensor, valid: Tensor) -> Tokens:
        parts = (
            F.pad(part, (0, self.config.word_width - part.shape[-1]))
            for part in (vector[:, None], embedded[:, 1:])
        )
        return Tokens(torch.cat([part.to(embedded.dtype) for part in parts], dim=1), valid)
