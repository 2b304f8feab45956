"""The two kinds of towers under CCLM's fusion model. Each turns examples into arrays, and their batches into views."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor, nn

from crossview.configs import NetworkConfig
from crossview.data.rows import Row
from crossview.data.shards import Sample
from crossview.evaluation.row_inputs import RowInputs
from crossview.methods.cclm.config import CclmConfig
from crossview.methods.cclm.fusion_model import FusionModel
from crossview.methods.cclm.settings import CrossViewSettings
from crossview.models.modules import load_module
from crossview.models.parts import Model
from crossview.nn import SpecialToken, Tokens
from crossview.training.inputs import DecodedPictures
from crossview.training.recipe import Batch

CAPTION_TOKENS = 40


class EncodedView(NamedTuple):
    vector: Tensor  # (B, D), unit rows
    tokens: Tokens


class Towers(nn.Module):
    config: CclmConfig  # of a matcher over them
    pictures: RowInputs | DecodedPictures
    mask_token: SpecialToken
    picture_is_large = False  # and so worth loading in threads

    def ids(self, text: str, limit: int) -> np.ndarray:
        """(L,), with the place of CLS first."""
        raise NotImplementedError

    def add_texts(self, texts: Iterable[str]) -> None:
        """Do ahead what `text_arrays` needs done."""

    def text_arrays(
        self, side: str, text: str, limit: int = CAPTION_TOKENS
    ) -> dict[str, np.ndarray]:
        ids = self.ids(text, limit)
        return {f"{side}_ids": ids, f"{side}_valid": np.ones(len(ids), bool)}

    def picture_array(self, example: Row | Sample, random: np.random.Generator) -> np.ndarray:
        raise NotImplementedError

    def text(self, batch: Batch, side: str) -> EncodedView:
        raise NotImplementedError

    def masked_text(self, ids: Tensor, valid: Tensor, hidden: Tensor) -> Tokens:
        """Encoded anew, so that nothing of the hidden tokens gets through."""
        raise NotImplementedError

    def picture(self, arrays: Tensor) -> EncodedView:
        raise NotImplementedError

    def fusion(self, start: Model | None) -> FusionModel:
        """That of the starting model's photo reranker, if it has the same shape; else a new one."""
        part = start.reranker("photo") if start else None
        if part and self.has_shape(part.config):
            return load_module(replace(part, config=self.config)).fusion
        return self.new_fusion()

    def new_fusion(self) -> FusionModel:
        return FusionModel(self.config)

    def has_shape(self, config: NetworkConfig) -> bool:
        keys = ("form", "width", "layers", "heads")
        return isinstance(config, CclmConfig) and all(
            getattr(config, key) == getattr(self.config, key) for key in keys
        )


def _matcher_config(settings: CrossViewSettings, **sizes: Any) -> CclmConfig:
    own = {
        "layers": settings.fusion_layers,
        "dropout": settings.dropout,
        "candidates": settings.candidates,
    }
    return CclmConfig(reads=("words", "regions"), **own, **sizes)  # type: ignore[arg-type]
