"""CCLM's towers as published, which learn from pixels and token ids along with the fusion model.

They come from a model that this recipe made before, from Swin and XLM-R checkpoints, or from
nothing.

Shapes: B batch, S pixels along a picture's side, L tokens of a text, R tokens of a picture, W a
tower's width, D the width of the vectors that L_con compares.
"""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch.nn.functional as F
from torch import Tensor, nn

from crossview.configs import ImageConfig, TextConfig
from crossview.data.rows import Row
from crossview.data.shards import Sample
from crossview.errors import UsageError
from crossview.methods.cclm.config import CclmConfig, SwinConfig
from crossview.methods.cclm.fusion_model import FusionModel
from crossview.methods.cclm.losses import MaskedWordHead
from crossview.methods.cclm.pretrained import XlmRoberta, read_swin, read_xlm_roberta
from crossview.methods.cclm.settings import SWIN_B, XLM_R_HALF, CrossViewSettings
from crossview.methods.cclm.swin import SwinTower, resized_swin
from crossview.methods.cclm.towers import MAX_CAPTION_TOKENS, EncodedView, Towers
from crossview.models.folders import NewPart
from crossview.models.modules import load_module, whole_part
from crossview.models.parts import Model
from crossview.models.text import Tokenizer, clean_text
from crossview.nn import Attention, ImageTower, SpecialToken, TextTower, Tokens
from crossview.nn.new_towers import new_image_tower
from crossview.training.augment import random_crop
from crossview.training.bpe import train_bpe
from crossview.training.inputs import DecodedPictures
from crossview.training.recipe import Batch, Job

CROP_AREA = (0.7, 1.0)  # the least and the most of a picture that a crop covers
_SMALL_PICTURE_PIXELS = 64  # up to this side, loading pictures in threads is not worth it
_NEW_LAYERS = {"projection", "cross_attention", "cross_norm", "head", "widen"}


class TrainedTowers(Towers):
    """An image tower, and a bidirectional text tower that is read at CLS.

    If the text tower starts from nothing, its vocabulary is learned from `corpus`.
    """

    pictures: DecodedPictures
    image_tower: ImageTower | SwinTower
    text_tower: TextTower
    tokenizer_file: Path

    def __init__(self, job: Job, settings: CrossViewSettings, corpus: Iterable[str]) -> None:
        super().__init__()
        self.xlm_r: XlmRoberta | None = None  # set if the text tower starts from that checkpoint
        if job.start:
            self._load_towers(job.start, settings.image_size)
        else:
            image_config = settings.image_tower or SWIN_B
            self.image_tower = _new_image_tower(image_config, settings.image_checkpoint)
            self._build_text_tower(settings, image_config.output_width, corpus, job.scratch)
        _set_dropout(self.text_tower, settings.dropout)

        image_config = self.image_tower.config
        text_config = self.text_tower.config
        self.config = _matcher_config(image_config, text_config, settings)
        self.has_large_pictures = image_config.image_size > _SMALL_PICTURE_PIXELS
        self.pictures = DecodedPictures(image_config)
        self.tokenizer = Tokenizer(self.tokenizer_file, text_config)
        self.mask_token = SpecialToken(text_config.width)
        if self.xlm_r:
            self.mask_token.vector.data.copy_(self.xlm_r.mask_token)

    def _load_towers(self, start: Model, image_size: int | None) -> None:
        """Take both towers from the starting model. A Swin tower is resized for `image_size`."""
        if start.text.config.readout != "first":
            raise UsageError(
                f"{start.name} does not have CCLM's towers; "
                "the default preset starts from any model."
            )
        self.image_tower = load_module(start.image)
        self.text_tower = load_module(start.text)
        self.tokenizer_file = start.text.tokenizer_file
        if image_size and isinstance(self.image_tower, SwinTower):
            self.image_tower = resized_swin(self.image_tower, image_size)

    def _build_text_tower(
        self, settings: CrossViewSettings, output_width: int, corpus: Iterable[str], scratch: Path
    ) -> None:
        """Make the text tower and its tokenizer's file, from XLM-R or else from nothing."""
        config = settings.text_tower or XLM_R_HALF
        config = replace(config, readout="first", output_width=output_width)
        if settings.text_checkpoint:
            self.xlm_r = read_xlm_roberta(settings.text_checkpoint, config, settings.fusion_layers)
            self.text_tower = TextTower(self.xlm_r.config)
            self.text_tower.load_state_dict(self.xlm_r.tower, strict=False)
            self.tokenizer_file = self.xlm_r.tokenizer_file
        else:
            self.text_tower = TextTower(config)
            self.tokenizer_file = scratch / "tokenizer.json"
            tokenizer = train_bpe(map(clean_text, corpus), config.vocabulary)
            tokenizer.save(str(self.tokenizer_file))

    def token_ids(self, text: str, max_tokens: int) -> np.ndarray:
        """Return a text's token ids (L,). The tokenizer's start token serves as CLS."""
        return self.tokenizer.ids(text, max_tokens)

    def picture_array(self, example: Row | Sample, random: np.random.Generator) -> np.ndarray:
        """Return the pixels (S, S, 3) of a random crop of the picture."""
        picture = self.pictures.draw(example, random)
        crop = random_crop(picture, self.image_tower.config.image_size, CROP_AREA, random)
        return np.asarray(crop)

    def encode_text(self, batch: Batch, side: str) -> EncodedView:
        """Return the texts' last states, and the vectors unit(Linear(CLS))."""
        embedded = self.text_tower.embed(batch[f"{side}_ids"])  # (B, L, W)
        tokens = self._last_states(embedded, batch[f"{side}_valid"])
        projected = self.text_tower.projection(tokens.values[:, 0])  # (B, D)
        return EncodedView(F.normalize(projected, dim=-1), tokens)

    def encode_masked_text(self, ids: Tensor, valid: Tensor, hidden: Tensor) -> Tokens:
        """Return Text(masked x), which is (B, L, W)."""
        embedded = self.mask_token.replace(self.text_tower.embed(ids), hidden)
        return self._last_states(embedded, valid)

    def _last_states(self, embedded: Tensor, valid: Tensor) -> Tokens:
        end_positions = valid.sum(dim=1) - 1  # (B,)
        return Tokens(self.text_tower.final_tokens(embedded, end_positions), valid)

    def encode_picture(self, arrays: Tensor) -> EncodedView:
        """Return the last states of pixels (B, S, S, 3), and the vectors unit(Linear(CLS))."""
        states = self.image_tower.final_tokens(arrays, self.config.regions)  # (B, R, W)
        projected = self.image_tower.projection(states[:, 0])  # (B, D)
        return EncodedView(F.normalize(projected, dim=-1), Tokens.whole(states))

    def new_fusion(self) -> FusionModel:
        """Return a new fusion model, which has XLM-R's upper layers if the tower has its lower."""
        fusion = super().new_fusion()
        if self.xlm_r:
            fusion.stack.load_state_dict(self.xlm_r.fusion, strict=False)
        return fusion

    def new_word_head(self) -> MaskedWordHead:
        """Return an MLM head whose output layer is tied to the text tower's embeddings."""
        head = MaskedWordHead(self.text_tower.tokens)
        if self.xlm_r:
            head.load_state_dict(self.xlm_r.word_head, strict=False)
        return head

    def parts(self) -> dict[str, NewPart]:
        """Return both towers as parts that are ready to be saved."""
        image = whole_part(self.image_tower, self.image_tower.config)
        text = whole_part(self.text_tower, self.text_tower.config)
        return {"image": image, "text": replace(text, tokenizer_file=self.tokenizer_file)}


def is_new_weight(name: str) -> bool:
    """Tell whether a parameter is one that no Swin or XLM-R checkpoint supplies.

    The name is that of a parameter of trained towers, or of a network on top of them.
    """
    return any(layer in _NEW_LAYERS for layer in name.split("."))


def _new_image_tower(config: ImageConfig, swin_checkpoint: str | None) -> ImageTower | SwinTower:
    """Return a ViT or a Swin. Only a Swin can start from a checkpoint, whose sizes it takes."""
    if not isinstance(config, SwinConfig):
        return new_image_tower(config)
    if not swin_checkpoint:
        return SwinTower(config)
    config, weights = read_swin(swin_checkpoint, config)
    tower = SwinTower(config)
    tower.load_state_dict(weights, strict=False)
    return tower


def _set_dropout(tower: TextTower, probability: float) -> None:
    """Give a tower dropout, both in its attention and on what each layer adds."""
    for layer in tower.modules():
        if isinstance(layer, nn.Dropout):
            layer.p = probability
        elif isinstance(layer, Attention):
            layer.dropout = probability


def _matcher_config(
    image_config: ImageConfig, text_config: TextConfig, settings: CrossViewSettings
) -> CclmConfig:
    """Return the shape of a fusion model, with the matching head, over these towers' states."""
    return CclmConfig(
        reads=("words", "regions"),
        form="states",
        picture_width=image_config.width,
        word_width=text_config.width,
        max_words=MAX_CAPTION_TOKENS,
        regions=settings.regions,
        width=text_config.width,
        layers=settings.fusion_layers,
        heads=text_config.heads,
        dropout=settings.dropout,
        candidates=settings.candidates,
        weight=None,  # as in the paper, the matching head alone orders the candidates
    )
