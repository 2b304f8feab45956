"""`contrastive`: bring pictures and their captions or labels together. At `paper`, KELIP's second stage."""

import itertools
import math
from dataclasses import replace
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crossview.data.rows import Row
from crossview.errors import UsageError
from crossview.evaluation.classify import label_choices
from crossview.evaluation.items import Items
from crossview.models.encoder import Encoder
from crossview.models.text import Tokenizer, clean_text
from crossview.nn.contrast import Temperature, multi_crop_loss
from crossview.nn.losses import info_nce, related_rows, sigmoid_loss
from crossview.recipes.contrastive_pairs import Pairs, WrongPairs, texts_of
from crossview.recipes.contrastive_settings import PRESETS, ContrastiveSettings
from crossview.training.data import TrainingData, index_for
from crossview.training.extraction import extract
from crossview.training.inputs import DecodedPictures, Texts
from crossview.training.recipe import Batch, Outcome, Recipe
from crossview.training.streams import Examples, Stream
from crossview.training.tower_judging import HeldOut
from crossview.training.towers import image_tower, starting_model, text_tower
from crossview.training.tuning import Anchor, TunedTower, anchor_texts, picture_anchor

BPE_SHARD_CAPTIONS = (
    3_500_000  # as many as KELIP learned its vocabulary from; fewer under --minutes
)


class Contrastive(Recipe):
    settings_type, presets = ContrastiveSettings, PRESETS
    settings: ContrastiveSettings

    def prepare(self) -> list[Stream]:
        settings = self.settings
        data = TrainingData.read(self.job, settings.seed, needs_text=True)
        if wordless := [row for row in data.rows if not clean_text(row.text or row.label or "")]:
            raise UsageError(f"{wordless[0].source}: the caption or label has no words in it.")
        self.labels = {
            each.label: each
            for each in label_choices([r for r in data.rows if r.label], settings.label_names)
        }
        # A first split, by name alone, so that too little data is known before any of it is read.
        self._build(data, data.split(data.rows, None, settings)[0])

        self.texts.add(anchor_texts() if self._is_anchored(self.text) else [])
        # Training the projections alone takes seconds, so then nearly all of the time can go to reading.
        is_shallow = self.image.cached and self.text.cached and self.image.cut == self.text.cut == 0
        share = 0.8 if is_shallow else 0.35
        rows = extract(
            self.job,
            data.rows,
            self.pictures,
            share,
            lambda new: self.texts.add(texts_of(new, self.labels)),
        )
        training, held_out = data.split(rows, self.pictures.contents, settings)
        everything = HeldOut(
            held_out, list(self.labels.values()), self.image, self.pictures, self.text, self.texts
        )
        self.held_out = everything.within_budget(self.job)

        self.anchors = {}
        if self._is_anchored(self.text):
            self.anchors["text_anchor"] = Anchor(
                self.text, self.texts.stacked(anchor_texts()), 16 if self.text.depth else 512
            )
        if self._is_anchored(self.image):
            self.anchors["image_anchor"] = picture_anchor(
                self.image, self.encoder, self.pictures, training
            )

        pairs = Pairs(
            settings, self.pictures, self.texts, self.labels, self.image.depth == "frozen"
        )
        self.wrong = WrongPairs(pairs, data.wrong, held_out, settings.seed)
        streams: list[Stream] = [
            Examples(
                "captions",
                [row for row in training if row.text],
                pairs.captioned,
                not self.image.cached,
            ),
            Examples(
                "labels",
                [row for row in training if row.label],
                pairs.labelled,
                not self.image.cached,
            ),
            *([data.shard_stream(pairs.captioned)] if data.shards else []),
        ]
        return [stream for stream in streams if len(stream) > 1]

    def encode(self, batch: Batch) -> Batch:
        crops = self.image(batch["picture"])[:, None]  # (B, 1, D)
        if (small := batch.get("small_crops")) is not None:
            crops = torch.cat(
                [crops, self.image(small.flatten(0, 1)).unflatten(0, small.shape[:2])], dim=1
            )
        identities = {key: batch[key] for key in ("shows", "says")}
        return {"crops": crops, "texts": self.text(batch["text"], batch["end"]), **identities}

    def loss(self, features: Batch) -> dict[str, Tensor]:
        related = related_rows(features["shows"], features["says"])  # (B, B)
        contrast = multi_crop_loss(
            features["crops"], features["texts"], partial(self.pair_loss, related=related)
        )
        terms = {"contrast": contrast} | {
            name: self.settings.anchor * each.drift() for name, each in self.anchors.items()
        }
        if wrong := self.wrong.sample(contrast.device):
            # A pair marked wrong should score below the batch's true pairs.
            level = (features["crops"][:, 0] * features["texts"]).sum(dim=1).mean().detach()
            cosines = (self.image(wrong["picture"]) * self.text(wrong["text"], wrong["end"])).sum(
                dim=1
            )
            terms["wrong"] = F.softplus(self.temperature.scale.detach() * (cosines - level)).mean()
        return terms

    def pair_loss(self, pictures: Tensor, texts: Tensor, related: Tensor) -> Tensor:
        """One crop of each picture (B, D) against the texts (B, D). Override this to try another loss."""
        if self.temperature.bias is None:
            return info_nce(pictures, texts, self.temperature.scale, related)
        return sigmoid_loss(pictures, texts, self.temperature.scale, self.temperature.bias, related)

    def after_step(self) -> None:
        self.temperature.clamp_()

    def finish(self) -> Outcome:
        blend = self.settings.blend and self.is_pretrained
        result = self.held_out.judge(blend)
        parts = {"image": self.image.new_part(), "text": self.text.new_part(self.tokenizer_file)}
        changed = {name: part for name, part in parts.items() if part.tensors and result.strength}
        # A blended model keeps its start's scale and bias, by which search tells a confident hit.
        scale, bias = self.temperature.logit_scale, self.temperature.bias
        return replace(
            result.outcome(changed, self.start),
            logit_scale=None if blend else scale.item(),
            logit_bias=None if blend or bias is None else bias.item(),
        )

    def _build(self, data: TrainingData, training: list[Row]) -> None:
        settings = self.settings
        self.start = start = starting_model(self.job, settings.image_tower)
        self.encoder = Encoder(start, remember=True) if start else None
        self.is_pretrained = start is not None and "text" in start.parts
        cache = settings.cache_frozen and not data.shards
        is_corrected = start and start.lexicon and start.lexicon.corrections
        if is_corrected and not (cache and settings.text_depth in (0, "frozen")):
            raise UsageError(
                "That model's languages would be lost; keep text_depth=0 and cache_frozen, or teach them last."
            )

        image = image_tower(start, settings.image_tower)
        self.image, config = (
            TunedTower(image, settings.image_depth if start else "all", cache),
            image.config,
        )
        self.pictures: Items | DecodedPictures = DecodedPictures(config)
        if self.encoder and self.image.cached:
            cut = None if self.image.depth == "frozen" else self.image.cut
            self.pictures = Items(self.encoder, index_for(self.job.data[0]).store, cut)
        elif settings.small_crops and settings.small_crop_size < config.patch_size:
            raise UsageError(
                f"small_crop_size has to be at least one patch, which is {config.patch_size} pixels."
            )

        from_shards = self.job.decide(
            "bpe", lambda: int(min(BPE_SHARD_CAPTIONS, 200 * self.job.budget.seconds))
        )
        corpus = itertools.chain(texts_of(training, self.labels), data.shard_texts(from_shards))
        new_text = settings.text_tower
        if new_text is None and start is None:  # the settings describe only the image tower
            new_text = PRESETS["paper"]["text_tower"]
        tower, self.tokenizer_file = text_tower(
            start, new_text, config.output_width, corpus, self.job.scratch
        )
        self.text = TunedTower(tower, settings.text_depth if self.is_pretrained else "all", cache)
        tokenizer = Tokenizer(self.tokenizer_file, tower.config, start.lexicon if start else None)
        self.texts = Texts(tokenizer, self.encoder if self.text.cached else None, self.text.cut)

        sigmoid = settings.loss == "sigmoid"
        scale, bias = (
            (math.log(10), -10.0) if sigmoid else (math.log(1 / 0.07), None)
        )  # SigLIP's, CLIP's
        if start and self.is_pretrained and (start.logit_bias is not None or not sigmoid):
            scale, bias = start.logit_scale, start.logit_bias if sigmoid else None
        self.temperature = Temperature(
            -math.log(settings.temperature) if settings.temperature else scale, bias
        )
        self.module = nn.ModuleDict(
            {"image": self.image, "text": self.text, "temperature": self.temperature}
        )

    def _is_anchored(self, tower: TunedTower) -> bool:
        return self.is_pretrained and self.settings.anchor > 0 and tower.depth != "frozen"
