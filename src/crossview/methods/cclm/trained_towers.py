"""Trained towers."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import torch.nn.functional as F
from torch import Tensor, nn

from crossview.data.rows import Row
from crossview.data.shards import Sample
from crossview.errors import UsageError
from crossview.methods.cclm.config import SwinConfig
from crossview.methods.cclm.fusion_model import FusionModel
from crossview.methods.cclm.losses import MaskedWordHead
from crossview.methods.cclm.pretrained import Roberta, read_roberta, read_swin
from crossview.methods.cclm.settings import SWIN_B, XLM_R_HALF, CrossViewSettings
from crossview.methods.cclm.swin import SwinTower, resized_swin
from crossview.methods.cclm.towers import CAPTION_TOKENS, EncodedView, Towers, _matcher_config
from crossview.models.folders import NewPart
from crossview.models.modules import load_module, whole_part
from crossview.models.parts import Model
from crossview.models.text import Tokenizer, clean_text
from crossview.nn import Attention, SpecialToken, TextTower, Tokens
from crossview.nn.new_towers import new_image_tower
from crossview.training.augment import random_crop
from crossview.training.bpe import train_bpe
from crossview.training.inputs import DecodedPictures
from crossview.training.recipe import Batch, Job

CROP_AREA = (0.7, 1.0)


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


def is_new_weight(name: str) -> bool:
    """Of trained towers and a fusion model: whether no Swin or XLM-R checkpoint has it."""
    return bool(
        {"projection", "cross_attention", "cross_norm", "head", "widen"} & set(name.split("."))
    )
