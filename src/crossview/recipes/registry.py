"""`train`: from a recipe's name and settings to a run."""

import importlib
import os
import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from crossview.data.tasks import task_named
from crossview.errors import UsageError, require_extra
from crossview.models.sources import find_model
from crossview.storage import PathLike, absolute, listed
from crossview.training.budget import Budget
from crossview.training.settings import did_you_mean, read_settings_file, resolve_settings

if TYPE_CHECKING:
    from crossview.training.recipe import Recipe
    from crossview.training.run import Trained

RECIPES = {
    "contrastive": "crossview.recipes.contrastive:Contrastive",
    "cross-view": "crossview.methods.cclm.recipe:CrossView",
    "fusion": "crossview.methods.fusion.recipe:Fusion",
    "mae": "crossview.methods.kelip.recipe:Mae",
    "multi-level": "crossview.methods.multilevel.recipe:MultiLevel",
    "sequence-fusion": "crossview.methods.jsfusion.recipe:SequenceFusion",
}


def train(
    recipe: "str | type[Recipe]",
    data: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    start: PathLike | None = None,
    preset: str = "default",
    task: str | None = None,
    val: PathLike | None = None,
    minutes: float | None = None,
    config: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    resume: bool = False,
) -> "Trained | None":
    """Train a recipe into the folder `out`. Under torchrun, only the main process gets a result.

    recipe is a name, "module:Class" or a subclass of `Recipe`; start is the model to begin from.
    The preset is overridden by the config file, and that by settings.
    """
    if minutes is not None and not minutes > 0:
        raise UsageError("Give --minutes a number above zero.")
    budget = Budget() if minutes is None else Budget(60 * minutes)
    paths = [absolute(path) for path in listed(data)]
    if not paths:
        raise UsageError("Name the data to train on.")
    for path in [*paths, *([absolute(val)] if val else [])]:
        if not path.exists():
            raise UsageError(f"There is no file or folder {path}.")
    require_extra("train", "Training")
    from crossview.training.run import run_recipe

    kind = _find_recipe(recipe)
    if preset not in kind.presets:
        raise UsageError(f"There is no preset {preset!r}; {did_you_mean(preset, kind.presets)}")
    task = task and task_named(task, kind.tasks)
    from_file = read_settings_file(config) if config else {}
    chosen = resolve_settings(
        kind.settings_type, kind.preset(preset, task), from_file, settings or {}
    )
    model = find_model(start) if start else None
    return run_recipe(
        kind.for_task(task),
        chosen,
        paths,
        absolute(val) if val else None,
        model,
        budget,
        absolute(out),
        resume,
        task,
    )


def _find_recipe(recipe: "str | type[Recipe]") -> "type[Recipe]":
    from crossview.training.recipe import Recipe

    found: object = recipe
    if isinstance(recipe, str):
        module, colon, name = RECIPES.get(recipe, recipe).partition(":")
        if not colon:
            raise UsageError(f"There is no recipe {recipe!r}; {did_you_mean(recipe, RECIPES)}")
        if recipe not in RECIPES and os.getcwd() not in sys.path:
            sys.path.append(os.getcwd())  # as `python -m` would have it
        try:
            found = getattr(importlib.import_module(module), name)
        except (ImportError, AttributeError, ValueError, TypeError) as error:
            raise UsageError(f"Cannot load the recipe {recipe}: {error}.") from None
    if not (isinstance(found, type) and issubclass(found, Recipe)):
        raise UsageError(f"{recipe} is not a subclass of crossview.Recipe.")
    return found
