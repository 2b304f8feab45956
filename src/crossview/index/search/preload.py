"""Speeds up a search from a shell, by loading the text tower while crossview is being imported."""

import contextlib
from pathlib import Path

from crossview.errors import CrossviewError
from crossview.models.runtime.choice import runtime_choice
from crossview.models.sources import find_model
from crossview.storage import read_json


def load_text_tower(index: Path) -> None:
    """Have OpenVINO load the text tower of the index's model on another core.

    Any fault is passed over here, as the search itself will meet it and name it.
    """
    with contextlib.suppress(CrossviewError, OSError, ValueError, KeyError, TypeError):
        if runtime_choice(None) not in ("auto", "openvino"):
            return
        from crossview.models.runtime.openvino_runtime import open_early

        model = find_model(_model_location(index), download=False)
        open_early(model.text)


def _model_location(index: Path) -> str | Path:
    """Read the model's name straight from the settings, as the store is slow to import."""
    name = read_json(index / "index.json")["model"]
    is_inside_index = name.startswith("./")
    if is_inside_index:
        return index / name
    return name
