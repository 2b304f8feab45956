"""What a method has to say to be trained."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal

from torch import Tensor, nn

from crossview.evaluation.report import Section
from crossview.models.folders import NewPart
from crossview.models.parts import Model
from crossview.training.budget import Budget
from crossview.training.settings import Settings
from crossview.training.streams import Stream

Batch = dict[str, Tensor]  # every tensor has a row for each example
Verdict = Literal["better", "no gain", "worse", "unmeasured"]


@dataclass(frozen=True)
class Job:
    """What the user asked for."""

    data: list[Path]
    val: Path | None
    start: Model | None  # --from
    budget: Budget
    scratch: Path  # a folder that lasts until the model is saved
    # Makes a choice that depends on the clock once, in the main process. The other processes, and a
    # resumed run, get the same answer. It has to be JSON.
    decide: Callable[[str, Callable[[], Any]], Any]
    task: str | None = None


@dataclass(frozen=True)
class Outcome:
    """What a recipe made, and how it measured."""

    parts: dict[str, NewPart]  # only those that changed
    start: Model | None  # what they changed from; None if from nothing
    verdict: Verdict
    summary: str
    measurements: list[dict[str, Any]] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    logit_scale: float | None = None
    logit_bias: float | None = None


class Recipe(ABC):
    """A method's data, modules and loss.

    A step has two halves. The loop runs `encode` on any process and in chunks, so it sees a part of the
    batch, perhaps twice. `loss` sees what it made of the whole batch. Randomness belongs in the stream, or in
    torch's generator, which the loop seeds for each step.
    """

    settings_type: ClassVar[type[Settings]] = Settings
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"default": {}}
    tasks: ClassVar[tuple[str, ...]] = ()  # what --task may name

    module: nn.Module  # set by `prepare`; its parameters that require a gradient are trained
    progress = 0.0  # from 0 to 1; set by the loop before each step

    def __init__(self, job: Job, settings: Any) -> None:
        self.job, self.settings = job, settings

    @classmethod
    def for_task(cls, task: str | None) -> "type[Recipe]":
        """The class that trains this task, with this one's settings."""
        return cls

    @classmethod
    def preset(cls, name: str, task: str | None) -> Mapping[str, Any]:
        return cls.presets[name]

    @abstractmethod
    def prepare(self) -> list[Stream]:
        """Check the data, build `module`, and return the streams that take turns."""

    @abstractmethod
    def encode(self, batch: Batch) -> Batch:
        """Examples → features, row for row."""

    @abstractmethod
    def loss(self, features: Batch) -> Tensor | dict[str, Tensor]:
        """A number, or named terms that are summed and logged apart."""

    def rate_factor(self, name: str) -> float:
        """The multiple of the learning rate for this parameter of `module`."""
        return 1.0

    def after_step(self) -> None:  # noqa: B027
        """Called after each update of the weights."""

    @abstractmethod
    def finish(self) -> Outcome:
        """Measure, and hand over the parts. Runs in the main process only."""
