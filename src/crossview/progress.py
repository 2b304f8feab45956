"""Progress bars on standard error. The library draws none until `show_progress` asks for them."""

import sys
from typing import Any

from tqdm import tqdm

_shown = False


def show_progress(shown: bool = True) -> None:
    global _shown
    _shown = shown


class Bar(tqdm):
    """A bar with a rate and the time left. In a log it is redrawn rarely, and short work draws nothing."""

    def __init__(self, *args: Any, **options: Any) -> None:
        terminal = sys.stderr.isatty()
        options.pop("name", None)  # given by the model hub's client
        options.update(disable=options.get("disable") or not _shown, leave=False, dynamic_ncols=True, smoothing=0.05)
        options.setdefault("delay", 0.5)
        super().__init__(*args, mininterval=0.1 if terminal else 10, maxinterval=60, **options)


def say(message: str) -> None:
    """Tell a watching user something, without tearing a bar."""
    if _shown:
        tqdm.write(message, file=sys.stderr)
