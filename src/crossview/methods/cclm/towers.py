"""The two kinds of towers under CCLM's fusion model. Each turns examples into arrays, and their batches into views."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crossview.configs import NetworkConfig
from crossview.data.rows import Row
from crossview.data.shards import Sample
from crossview.errors import UsageError
from crossview.evaluation.row_inputs import RowInputs
from crossview.methods.cclm.config import CclmConfig, SwinConfig
from crossview.methods.cclm.fusion_model import FusionModel, VectorEntrance
from crossview.methods.cclm.losses import MaskedWordHead
from crossview.methods.cclm.pretrained import Roberta, read_roberta, read_swin
from crossview.methods.cclm.settings import SWIN_B, XLM_R_HALF, CrossViewSettings
from crossview.methods.cclm.swin import SwinTower, resized_swin
from crossview.models.encoder import Encoder
from crossview.models.folders import NewPart
from crossview.models.lexicon import Lexicon
from crossview.models.modules import load_module, whole_part
from crossview.models.parts import Model, largest_regions
from crossview.models.text import Tokenizer, clean_text
from crossview.nn import Attention, SpecialToken, TextTower, Tokens
from crossview.nn.new_towers import new_image_tower
from crossview.training.augment import random_crop
from crossview.training.bpe import train_bpe
from crossview.training.inputs import DecodedPictures, Texts, fit_shared_space
from crossview.training.recipe import Batch, Job
from crossview.training.tuning import TunedTower

CAPTION_TOKENS = 40
CROP_AREA = (0.7, 1.0)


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


class TrainedTowers(Towers):
    """As published: both learn, from pixels and token ids."""

    pictures: DecodedPictures

    def __init__(self, job: Job, settings: CrossViewSettings, corpus: Iterable[str]) -> None:
        super().__init__()
        self.roberta: Roberta | None = None
        if job.start:
            self._load(job.start, settings.image_size)
        else:
            self._build(job, settings, corpus)
        image, text = self.image_tower.config, self.text_tower.config
        for layer in self.text_tower.modules():
            if isinstance(layer, nn.Dropout | Attention):
                setattr(
                    layer, "p" if isinstance(layer, nn.Dropout) else "dropout", settings.dropout
                )
        sizes = {
            "picture_width": image.width,
            "word_width": text.width,
            "width": text.width,
            "heads": text.heads,
        }
        self.config = _matcher_config(
            settings,
            form="states",
            max_words=CAPTION_TOKENS,
            regions=settings.regions,
            weight=None,
            **sizes,
        )
        self.picture_is_large = image.image_size > 64
        self.pictures, self.tokenizer = DecodedPictures(image), Tokenizer(self.tokenizer_file, text)
        self.mask_token = SpecialToken(text.width)
        if self.roberta:
            self.mask_token.vector.data.copy_(self.roberta.mask_token)

    def ids(self, text: str, limit: int) -> np.ndarray:
        return self.tokenizer.ids(text, limit)

    def picture_array(self, example: Row | Sample, random: np.random.Generator) -> np.ndarray:
        size = self.image_tower.config.image_size
        return np.asarray(random_crop(self.pictures.draw(example, random), size, CROP_AREA, random))

    def text(self, batch: Batch, side: str) -> EncodedView:
        tokens = self._encode(self.text_tower.embed(batch[f"{side}_ids"]), batch[f"{side}_valid"])
        return EncodedView(
            F.normalize(self.text_tower.projection(tokens.values[:, 0]), dim=-1), tokens
        )

    def masked_text(self, ids: Tensor, valid: Tensor, hidden: Tensor) -> Tokens:
        return self._encode(self.mask_token.replace(self.text_tower.embed(ids), hidden), valid)

    def picture(self, arrays: Tensor) -> EncodedView:
        tokens = self.image_tower.final_tokens(arrays, self.config.regions)
        return EncodedView(
            F.normalize(self.image_tower.projection(tokens[:, 0]), dim=-1), Tokens.whole(tokens)
        )

    def new_fusion(self) -> FusionModel:
        fusion = super().new_fusion()
        fusion.stack.load_state_dict(self.roberta.fusion if self.roberta else {}, strict=False)
        return fusion

    def word_head(self) -> MaskedWordHead:
        head = MaskedWordHead(self.text_tower.tokens)
        head.load_state_dict(self.roberta.word_head if self.roberta else {}, strict=False)
        return head

    def parts(self) -> dict[str, NewPart]:
        text = replace(
            whole_part(self.text_tower, self.text_tower.config), tokenizer_file=self.tokenizer_file
        )
        return {"image": whole_part(self.image_tower, self.image_tower.config), "text": text}

    def _encode(self, embedded: Tensor, valid: Tensor) -> Tokens:
        return Tokens(self.text_tower.final_tokens(embedded, valid.sum(dim=1) - 1), valid)

    def _load(self, start: Model, image_size: int | None) -> None:
        if start.text.config.readout != "first":
            raise UsageError(
                f"{start.name} does not have CCLM's towers; the default preset starts from any model."
            )
        self.image_tower, self.text_tower = load_module(start.image), load_module(start.text)
        self.tokenizer_file = start.text.tokenizer_file
        if image_size and isinstance(self.image_tower, SwinTower):
            self.image_tower = resized_swin(self.image_tower, image_size)

    def _build(self, job: Job, settings: CrossViewSettings, corpus: Iterable[str]) -> None:
        image, text = settings.image_tower or SWIN_B, settings.text_tower or XLM_R_HALF
        state: dict[str, Tensor] = {}
        text = replace(text, readout="first", output_width=image.output_width)
        if isinstance(image, SwinConfig) and settings.image_checkpoint:
            image, state = read_swin(settings.image_checkpoint, image)
        self.image_tower = (
            SwinTower(image) if isinstance(image, SwinConfig) else new_image_tower(image)
        )
        self.image_tower.load_state_dict(state, strict=False)
        if settings.text_checkpoint:
            self.roberta = read_roberta(settings.text_checkpoint, text, settings.fusion_layers)
            self.text_tower, self.tokenizer_file = (
                TextTower(self.roberta.config),
                self.roberta.tokenizer_file,
            )
            self.text_tower.load_state_dict(self.roberta.tower, strict=False)
        else:
            self.text_tower, self.tokenizer_file = TextTower(text), job.scratch / "tokenizer.json"
            train_bpe(map(clean_text, corpus), text.vocabulary).save(str(self.tokenizer_file))


def _matcher_config(settings: CrossViewSettings, **sizes: Any) -> CclmConfig:
    own = {
        "layers": settings.fusion_layers,
        "dropout": settings.dropout,
        "candidates": settings.candidates,
    }
    return CclmConfig(reads=("words", "regions"), **own, **sizes)  # type: ignore[arg-type]


def is_new_weight(name: str) -> bool:
    """Of trained towers and a fusion model: whether no Swin or XLM-R checkpoint has it."""
    return bool(
        {"projection", "cross_attention", "cross_norm", "head", "widen"} & set(name.split("."))
    )
