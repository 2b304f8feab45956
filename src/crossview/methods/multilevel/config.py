"""The shape of the network that describes or classifies clips."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from crossview.configs import Levels, NetworkConfig

if TYPE_CHECKING:
    from torch import nn

    from crossview.data.rows import Row
    from crossview.evaluation.report import Section
    from crossview.models.encoder import Encoder
    from crossview.models.inputs import Inputs


@dataclass(frozen=True, kw_only=True)
class MultiLevelConfig(NetworkConfig):
    """A clip descriptor or, with labels, a classifier. It reads "windows" of a video.

    The backbone "two-stream" reads the image tower's vectors and the flow of tiny frames. "frozen"
    reads three levels of that tower, and is found only in stored models. The others read pixels.
    """

    design = "multi-level"
    stored_fields = (
        *NetworkConfig.stored_fields,
        "backbone",
        "width",
        "blocks",
        "stem",
        "frames",
        "window_s",
        "size",
        "order_weight",
        "depths",
    )
    examples_per_batch = 1  # one video's windows are a large batch already

    backbone: Literal["two-stream", "frozen", "resnet", "s3d"]
    width: int  # the channels of the low and mid levels, or of the ResNet's first stage
    blocks: int  # in each stage of the ResNet
    stem: int  # the side of the ResNet's first kernel
    frames: int  # in a window
    window_s: float
    size: int  # of a frame's side, in pixels
    order_weight: float  # in a descriptor, of how the clip changes over time
    depths: tuple[int, ...] = ()  # the image tower's blocks after which a frozen backbone reads
    remembered_videos: int = 0  # by the appearance stream
    neighbours: int = 0  # of each of those, which set how far it attracts a clip

    @property
    def reads_pixels(self) -> bool:
        """Whether the backbone is one of the paper's, which need no image tower."""
        return self.backbone in ("resnet", "s3d")

    @property
    def decode_side(self) -> int:
        """The short side at which frames are decoded to be cropped: 128 pixels for crops of 112."""
        return self.size * 8 // 7

    @property
    def levels(self) -> Levels:
        """Where a frozen backbone reads the image tower."""
        return Levels(self.depths)

    @property
    def reads_image_tower(self) -> bool:
        """Whether the network would be lost if the image tower changed."""
        return not self.reads_pixels or super().reads_image_tower

    def build_module(self) -> "nn.Module":
        """Return a new network of this shape."""
        from crossview.methods.multilevel.networks import ClipNetwork

        return ClipNetwork(self)

    def inputs_class(self) -> "type[Inputs]":
        """Return the class that reads a video's windows for this network."""
        from crossview.methods.multilevel.inputs import MultiLevelInputs

        return MultiLevelInputs

    def probe_sections(
        self, encoder: "Encoder", training: "Sequence[Row]", tests: "Sequence[Row]"
    ) -> "list[Section]":
        """Return the report's activation maps over a few of the test rows."""
        from crossview.methods.multilevel.activations import activation_section

        return activation_section(encoder, training, tests)
