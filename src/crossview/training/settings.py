"""Typed settings: a preset, then a file, then single overrides, all checked before any work starts."""

import difflib
import json
import tomllib
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)

from crossview.data.tables import read_text
from crossview.errors import UsageError
from crossview.storage import PathLike, absolute

Share = Annotated[float, Field(ge=0, lt=1)]


class Settings(BaseModel):
    """What the loop needs. A recipe adds its own in a subclass."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    """Decides the split, the first weights, the batches and the augmentation."""
    epochs: PositiveFloat = 10
    """Passes over the data."""
    steps: PositiveInt | None = None
    """A number of steps, in place of epochs."""
    min_steps: NonNegativeInt = 0
    """More epochs are run if they would give fewer steps than this."""
    batch_size: Annotated[int, Field(ge=2)] = 256
    """Examples in a step, over all processes."""
    chunk_size: PositiveInt = 256
    """Examples that one process holds activations for. In contrastive and mae it changes memory, not the gradient."""
    learning_rate: PositiveFloat = 1e-4
    """At the end of the warm-up."""
    schedule: Literal["cosine", "linear", "drops"] = "cosine"
    """How the rate falls from there: to zero, or by a factor now and then."""
    drop_every: Annotated[float, Field(gt=0, lt=1)] | PositiveInt = 0.5
    """For drops. Below 1, a share of the run; from 1, a number of steps."""
    drop_factor: Share = 0.1
    """For drops."""
    warmup: Share | PositiveInt = 0.05
    """Below 1, a share of the run; from 1, a number of steps."""
    weight_decay: NonNegativeFloat = 0.0
    """On matrices only."""
    betas: tuple[Share, Share] = (0.9, 0.98)
    """AdamW's."""
    clip_norm: PositiveFloat = 1.0
    """The longest gradient allowed."""
    precision: Literal["auto", "f32", "bf16"] = "auto"
    """auto is bf16 on a CUDA GPU that has it, else f32."""
    holdout: Share = 0.15
    """The share of groups kept for measuring, when neither --val nor a split column says which."""
    checkpoint_seconds: NonNegativeFloat = 60
    """Time between checkpoints."""


Chosen = TypeVar("Chosen", bound=Settings)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    known = list(known)
    near = difflib.get_close_matches(word, known, n=1, cutoff=0.5)
    return f"did you mean {near[0]}?" if near else f"choose among {', '.join(known)}."


def resolve_settings(kind: type[Chosen], *layers: Mapping[str, Any]) -> Chosen:
    """Later layers win."""
    values = {
        key.strip().replace("-", "_"): value for layer in layers for key, value in layer.items()
    }
    for key in values:
        if key not in kind.model_fields:
            raise UsageError(f"There is no setting {key!r}; {did_you_mean(key, kind.model_fields)}")
    try:
        return kind(**values)
    except ValidationError as error:
        faults = error.errors()
        if not faults[0]["loc"]:
            raise UsageError(faults[0]["msg"].removeprefix("Value error, ")) from None
        key = str(faults[0]["loc"][0])
        wanted = " or ".join(
            f["msg"].removeprefix("Input should ").removeprefix("Value error, ").lower()
            for f in faults
            if f["loc"][0] == key
        )
        raise UsageError(
            f"The setting {key} cannot be {values[key]!r}; it should {wanted}."
        ) from None


def read_settings_file(file: PathLike) -> dict[str, Any]:
    """TOML or JSON. The run.json of an earlier run works too."""
    text = read_text(absolute(file))
    try:
        values = json.loads(text) if text.lstrip().startswith("{") else tomllib.loads(text)
    except ValueError as error:
        raise UsageError(f"{file} is neither TOML nor JSON: {error}.") from None
    return values.get("settings", values)


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """KEY=VALUE, where a value that is not JSON is a word."""
    values = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise UsageError(f"Write a setting as KEY=VALUE, not {assignment!r}.")
        try:
            values[key] = None if text.strip().lower() == "none" else json.loads(text)
        except ValueError:
            values[key] = text.strip()
    return values
