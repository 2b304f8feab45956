"""Progress bars on standard error. The library draws none until `show_progress` asks for them."""

import os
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
        # Some terminals report no size, in which tqdm would fit no bar at all.
        has_size = terminal and os.get_terminal_size(sys.stderr.fileno()).lines > 0
        size = {"dynamic_ncols": True} if has_size else {"ncols": 100, "nrows": 24}
        options.update(size, disable=options.get("disable") or not _shown, leave=False, smoothing=0.05)
        options.setdefault("delay", 0.5)
        super().__init__(*args, mininterval=0.1 if terminal else 10, maxinterval=60, **options)


def say(message: str) -> None:
    """Tell a watching user something, without tearing a bar."""
    if _shown:
        tqdm.write(message, file=sys.stderr)
