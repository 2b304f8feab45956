"""What learning without labels and fine-tuning share: reading the videos, and building the network.

Shapes: N videos, T frames, S the side of a frame, W the image tower's width.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from crossview.configs import ImageConfig
from crossview.data.rows import Row
from crossview.errors import Failure, UnreadableError, UsageError
from crossview.evaluation.row_inputs import RowInputs
from crossview.media.files import media_kind
from crossview.methods.multilevel.augment import jitter_colours
from crossview.methods.multilevel.config import MultiLevelConfig
from crossview.methods.multilevel.networks import ClipNetwork
from crossview.methods.multilevel.settings import MultiLevelSettings
from crossview.methods.multilevel.views import LevelViews, PixelViews
from crossview.models.encoder import Encoder
from crossview.models.modules import load_module
from crossview.models.parts import Model, NetworkPart
from crossview.models.sources import find_model
from crossview.training.data import TrainingData
from crossview.training.extraction import read_rows_in_time
from crossview.training.recipe import Recipe

# The shares of --minutes for going through the videos before training.
_ENCODING_TIME_SHARE = 0.7  # over a frozen tower, which encodes their frames then
_CHECKING_TIME_SHARE = 0.2  # from pixels, where they are only opened

_LARGEST_UNTHREADED_SIDE_PX = 32  # smaller crops are not worth loading in threads
_CENTRE_VIDEOS = 2000


class ClipRecipe(Recipe):
    """A recipe that trains a `ClipNetwork`. Its `prepare` begins with `prepare_clips`."""

    settings: MultiLevelSettings

    # `prepare_clips` sets these.
    start: Model | None
    config: MultiLevelConfig
    network: ClipNetwork
    row_inputs: RowInputs
    sampler: LevelViews | PixelViews  # draws an example's clips from its video
    training: list[Row]
    held_out: list[Row]

    @property
    def is_frozen(self) -> bool:
        """Whether the backbone reads a frozen image tower, and not pixels."""
        return self.config.backbone == "frozen"

    @property
    def loads_in_threads(self) -> bool:
        """Whether making an example takes enough decoding and resizing to be worth threads."""
        return not self.is_frozen and self.config.size > _LARGEST_UNTHREADED_SIDE_PX

    def prepare_clips(self, labelled: bool) -> None:
        """Read and split the videos, and build the network, with a classifier if `labelled`.

        The network goes on from the starting model's clip descriptor if that has the same shape.
        """
        data = TrainingData.read(self.job, self.settings.seed, needs_text=False, takes_shards=False)
        data.check_has_videos()
        rows = _one_row_per_span(data.rows)
        labels = _labels_of(rows) if labelled else ()
        self.start = self.job.start
        if self.start is None and self.settings.backbone == "frozen":
            self.start = find_model()

        earlier = self._earlier_descriptor()
        shape = self._choose_shape(earlier, labelled)
        self.config = replace(shape, labels=labels)
        self.network = ClipNetwork(self.config)
        is_continued = False
        if earlier is not None and earlier.config == shape:
            weights = load_module(earlier).state_dict()
            self.network.load_state_dict(weights, strict=False)  # they lack a classifier's
            is_continued = True

        rows = self._read_videos(rows)
        self.training, self.held_out = data.split(
            rows, self.row_inputs.contents, self.settings, must_measure=False
        )
        if self.is_frozen and not is_continued:
            self.network.backbone.centre = self._mean_frame_state()

    def augmented(self, clips: Tensor) -> Tensor:
        """Return clips of pixels (N, T, S, S, 3) with their colours changed, if that is on."""
        if self.settings.jitter and not self.is_frozen:
            return jitter_colours(clips)
        return clips

    def _earlier_descriptor(self) -> NetworkPart | None:
        if self.start is None or "clip_descriptor" not in self.start.parts:
            return None
        return self.start.network("clip_descriptor")

    def _choose_shape(self, earlier: NetworkPart | None, labelled: bool) -> MultiLevelConfig:
        """Return the network's shape. Fine-tuning keeps that of the descriptor that it tunes."""
        if labelled and earlier is not None and isinstance(earlier.config, MultiLevelConfig):
            return earlier.config

        settings = self.settings
        config = MultiLevelConfig(
            reads=("windows",),
            picture_width=0,
            word_width=0,
            backbone=settings.backbone,
            width=settings.width,
            blocks=settings.blocks,
            stem=settings.stem,
            frames=settings.frames,
            window_s=settings.window_s,
            size=settings.size,
            order_weight=settings.order_weight,
        )
        if config.backbone == "frozen" and self.start is not None:
            return _over_tower(config, self.start)
        return config

    def _read_videos(self, rows: Sequence[Row]) -> list[Row]:
        """Set up `row_inputs` and `sampler`, and return the rows whose videos they could read."""
        no_towers = Model("", {}, 0.0, None)
        encoder = Encoder(self.start or no_towers, remember=True)
        row_inputs = RowInputs(encoder, self.config)
        self.row_inputs = row_inputs
        if self.is_frozen:
            self.sampler = LevelViews(row_inputs)
            return read_rows_in_time(
                self.job, rows, row_inputs, _ENCODING_TIME_SHARE, row_inputs.prepare
            )
        self.sampler = PixelViews(self.settings, self.config)
        return read_rows_in_time(
            self.job, rows, row_inputs, _CHECKING_TIME_SHARE, self._check_videos
        )

    def _check_videos(self, rows: Sequence[Row]) -> None:
        """Open each row's video, and move one that cannot be decoded to the failures."""
        assert isinstance(self.sampler, PixelViews)
        for row in self.row_inputs.usable(rows):
            try:
                self.sampler.check(row.media)
            except UnreadableError as error:
                self.row_inputs.failed.append(Failure(row.media, error.cause))
                self.row_inputs.contents.pop(row.media, None)

    def _mean_frame_state(self) -> Tensor:
        """Return the mean (W,) of the tower's unit states of the training videos' first windows."""
        by_video = []
        for row in self.training[:_CENTRE_VIDEOS]:
            first_window = self.row_inputs.example(row)["windows"][0]
            by_video.append(first_window[:, 0])  # (T, W): a frame's final state is its first row
        states = torch.tensor(np.concatenate(by_video)).float()
        return F.normalize(states).mean(dim=0)


def _one_row_per_span(rows: Sequence[Row]) -> list[Row]:
    """Leave out photos, and all but the last row of a span that has several captions."""
    row_by_span = {}
    for row in rows:
        if media_kind(row.media) != "photo":
            row_by_span[row.media, row.start, row.end] = row
    return list(row_by_span.values())


def _labels_of(rows: Sequence[Row]) -> tuple[str, ...]:
    """Return the different labels of the rows, sorted. Every row has to have one."""
    labels = set()
    for row in rows:
        if not row.label:
            raise UsageError(f"{row.source}: the video has no label.")
        labels.add(row.label)
    return tuple(sorted(labels))


def _over_tower(config: MultiLevelConfig, start: Model) -> MultiLevelConfig:
    """Return the shape that reads a model's image tower a third and two thirds of the way up."""
    tower = start.image.config
    if tower.design != ImageConfig.design:
        raise UsageError("The levels of a Swin tower cannot be read; start from another model.")
    low_depth = max(1, tower.layers // 3)
    mid_depth = max(1, 2 * tower.layers // 3)
    return replace(config, picture_width=tower.width, depths=(low_depth, mid_depth))
