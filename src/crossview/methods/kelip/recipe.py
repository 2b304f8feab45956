"""`mae`: teach the image tower from pictures alone, by filling in hidden patches. KELIP's first stage."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from crossview.data.rows import Row
from crossview.data.shards import Sample
from crossview.data.splits import hold_out
from crossview.errors import UsageError
from crossview.evaluation.report import Section, paragraph, picture
from crossview.methods.kelip.networks import MaskedAutoencoder
from crossview.methods.kelip.settings import PRESETS, MaeSettings
from crossview.models.pictures import fit_picture
from crossview.training.augment import random_crop, random_flip
from crossview.training.data import TrainingData
from crossview.training.extraction import extract
from crossview.training.inputs import DecodedPictures
from crossview.training.recipe import Batch, Outcome, Recipe, Verdict
from crossview.training.streams import Draw, Examples, Stream
from crossview.training.towers import image_tower, starting_model
from crossview.training.tuning import STRENGTHS, TunedTower, picture_anchor

CROP_AREA = (0.2, 1.0)
MEASURED_PICTURES, SHOWN_PICTURES = 16, 6
MIN_AGREEMENT = 0.99  # mean cosine to the old vectors, which the text tower was trained to meet


class Mae(Recipe):
    settings_type, presets = MaeSettings, PRESETS
    settings: MaeSettings

    def prepare(self) -> list[Stream]:
        settings = self.settings
        data = TrainingData.read(self.job, settings.seed, needs_text=False)
        self.start = starting_model(self.job, settings.image_tower)
        tower = image_tower(self.start, settings.image_tower)
        self.image = TunedTower(tower, settings.image_depth if self.start else "all")
        decoder = settings.decoder_width, settings.decoder_layers, settings.decoder_width // 32
        self.mae = MaskedAutoencoder(
            tower, settings.mask_ratio, *decoder, settings.normalise_target
        )
        self.module = self.mae

        self.pictures = DecodedPictures(tower.config)
        distinct = list({(row.media, row.start): row for row in data.rows}.values())
        rows = extract(self.job, distinct, self.pictures, share=0.3)
        training, self.held_out = hold_out(
            rows, self.pictures.contents, settings.holdout, settings.seed
        )
        if len(training) < 2 and not data.shards:
            raise UsageError(f"There are too few readable pictures to train on ({len(training)}).")

        self.anchor = None
        if self.start and "text" in self.start.parts and settings.anchor:
            self.anchor = picture_anchor(self.image, None, self.pictures, training)
        streams: list[Stream] = [Examples("pictures", training, self._example, in_threads=True)]
        streams += [data.shard_stream(self._example)] if data.shards else []
        streams = [stream for stream in streams if len(stream) > 1]

        # Measured on held-out pictures where there are any, always under the same masks.
        self.probe = self._probe(self.held_out or training, data)
        with torch.no_grad():
            self.loss_before = self.mae(*self.probe).mean().item()
        return streams

    def encode(self, batch: Batch) -> Batch:
        return {"errors": self.mae(batch["pixels"], batch["order"])}

    def loss(self, features: Batch) -> dict[str, Tensor]:
        terms = {"reconstruction": features["errors"].mean()}
        return terms | (
            {"image_anchor": self.settings.anchor * self.anchor.drift()} if self.anchor else {}
        )

    def finish(self) -> Outcome:
        pixels, order = (part.to(self.mae.positions.device) for part in self.probe)
        loss_after = self.mae(pixels, order).mean().item()
        summary = (
            f"The error on hidden patches of {len(pixels)} {'held-out' if self.held_out else 'training'} pictures went "
            f"from {self.loss_before:.3f}, with an untrained decoder, to {loss_after:.3f}. Search was not measured."
        )
        columns = [
            part[:SHOWN_PICTURES].cpu() for part in (pixels, *self.mae.reconstruct(pixels, order))
        ]
        sheet = Image.fromarray(torch.cat([torch.cat(list(row), dim=1) for row in columns]).numpy())
        sheet = sheet.resize((144 * len(columns[0]), 144 * 3), Image.Resampling.BOX)
        explanation = paragraph(
            "From the top: the pictures, what the tower saw, and the gaps filled in. With "
            "normalise_target, a filled patch has its brightness and contrast from the original."
        )
        verdict: Verdict = "unmeasured"
        strength, tuned = 1.0, self.image.snapshot()
        if self.start and "text" in self.start.parts:
            strength = self._strongest_that_stays_searchable(tuned)
            if self.anchor:
                summary += f" The change is saved at strength {strength:g}, so that its text part still fits."
            elif strength < 1:
                strength, verdict = 1.0, "worse"
                summary += " Its text part no longer fits; train contrastive --from this model before searching with it."
            self.image.blend(tuned, strength)
        return Outcome(
            {"image": self.image.new_part()} if strength else {},
            self.start,
            verdict,
            summary,
            [
                {
                    "group": "reconstruction error",
                    "count": len(pixels),
                    "before": self.loss_before,
                    "after": loss_after,
                }
            ],
            [
                Section(
                    "Reconstructions",
                    explanation + picture(sheet, "pictures, masked, and filled in"),
                )
            ],
        )

    def _strongest_that_stays_searchable(self, tuned: dict[str, Tensor]) -> float:
        pixels = self.probe[0].numpy()
        self.image.blend(tuned, 0)
        before = self.image.vectors(pixels)
        for strength in reversed(STRENGTHS):
            self.image.blend(tuned, strength)
            if (self.image.vectors(pixels) * before).sum(axis=1).mean() >= MIN_AGREEMENT:
                return strength
        return 0.0

    def _example(self, example: Row | Sample, random: np.random.Generator) -> dict[str, np.ndarray]:
        whole, config = self.pictures.draw(example, random), self.pictures.config
        if self.settings.augmentation == "none":
            pixels = fit_picture(whole, config)
        else:
            pixels = np.asarray(
                random_flip(random_crop(whole, config.image_size, CROP_AREA, random), random)
            )
        return {"pixels": pixels, "order": random.permutation(self.mae.patch_count)}

    def _probe(self, rows: list[Row], data: TrainingData) -> tuple[Tensor, Tensor]:
        stream: Stream = (
            Examples("probe", rows, self._example) if rows else data.shard_stream(self._example)
        )
        batch = next(stream.batches(Draw(self.settings.seed, min(len(stream), MEASURED_PICTURES))))
        return batch["pixels"], batch["order"]
