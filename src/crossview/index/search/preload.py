"""For a search from a shell: loads the text tower on another core while the rest of crossview is being imported."""

import contextlib
from pathlib import Path

from crossview.errors import CrossviewError
from crossview.models.runtime.choice import runtime_choice
from crossview.models.sources import find_model
from crossview.storage import read_json


def load_text_tower(index: Path) -> None:
    with contextlib.suppress(
        CrossviewError, OSError, ValueError, KeyError, TypeError
    ):  # the search names any fault
        if runtime_choice(None) in ("auto", "openvino"):
            from crossview.models.runtime.openvino_runtime import open_early

            name = read_json(index / "index.json")["model"]
            open_early(
                find_model(index / name if name.startswith("./") else name, download=False).text
            )
