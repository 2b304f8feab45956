"""Progress bars on standard error. The library draws none until `show_progress` asks for them."""

import os
import re
import sys
from typing import Any

from tqdm import tqdm

CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

_shown = False


def plain(value: object) -> str:
    """With its control characters spelled out, so that a terminal does not obey them."""
    return CONTROLS.sub(lambda found: ascii(found[0])[1:-1], str(value))


def show_progress(shown: bool = True) -> None:
    global _shown
    _shown = shown


class Bar(tqdm):
    """A bar with a rate and the time left. In a log it is redrawn rarely, and short work draws nothing."""

    def __init__(self, iterable: Any = None, desc: str = "", **options: Any) -> None:
        terminal = sys.stderr.isatty()
        # Some terminals report no size, in which tqdm would fit no bar at all.
        has_size = terminal and os.get_terminal_size(sys.stderr.fileno()).lines > 0
        size = {"dynamic_ncols": True} if has_size else {"ncols": 100, "nrows": 24, "position": 0}
        options.update(size, disable=options.get("disable") or not _shown, leave=False, smoothing=0.05)
        options.setdefault("delay", 0.5)
        super().__init__(iterable, plain(desc), mininterval=0.1 if terminal else 10, maxinterval=60, **options)


def say(message: str) -> None:
    """Tell a watching user something, without tearing a bar."""
    if _shown:
        tqdm.write(plain(message), file=sys.stderr)
