"""Progress on standard error. The library shows none until `show_progress` asks for it."""

import os
import re
import sys
from typing import Any

from tqdm import tqdm

CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

_LOG_INTERVAL_S = 10

_shown = False


def plain(value: object) -> str:
    """With its control characters spelled out, so that a terminal does not obey them."""
    return CONTROLS.sub(lambda found: ascii(found[0])[1:-1], str(value))


def show_progress(shown: bool = True) -> None:
    global _shown
    _shown = shown


def is_shown() -> bool:
    return _shown and sys.stderr is not None  # it is None if the command was started without one


def _terminal_size() -> os.terminal_size | None:
    """Return the size of the terminal on standard error, or None if a bar cannot be drawn there."""
    if os.environ.get("TERM") == "dumb":
        return None
    try:
        if sys.stderr.isatty():
            return os.get_terminal_size(sys.stderr.fileno())
    except (AttributeError, OSError, ValueError):
        pass  # Windows calls NUL a terminal, but refuses to tell its size.
    return None


class Bar(tqdm):
    """A bar with a rate and the time left. Short work shows nothing.

    A pipe or a log gets a plain line now and then in place of the bar.
    """

    def __init__(self, iterable: Any = None, desc: str = "", **options: Any) -> None:
        size = _terminal_size()
        self._is_drawn = size is not None
        if size is None:
            options.update(mininterval=_LOG_INTERVAL_S, ncols=0, nrows=24)  # no columns, no bar
        elif size.lines > 0:
            options.update(mininterval=0.1, dynamic_ncols=True)
        else:  # Some terminals report a size of nothing, in which tqdm would fit no bar at all.
            options.update(mininterval=0.1, ncols=100, nrows=24, position=0)
        options["disable"] = options.get("disable") or not is_shown()
        options.setdefault("delay", 0.5)
        options.update(leave=False, smoothing=0.05, maxinterval=60)
        super().__init__(iterable, plain(desc), **options)

    def display(self, msg: str | None = None, pos: int | None = None) -> bool:
        if self._is_drawn:
            return super().display(msg, pos)
        if msg is None:  # tqdm passes an empty message to wipe the bar
            print(plain(self), file=self.fp, flush=True)
        return False  # so that tqdm does not move the cursor back

    def clear(self, nolock: bool = False) -> None:
        if self._is_drawn:
            super().clear(nolock)


def say(message: str) -> None:
    """Tell a watching user something, without tearing a bar."""
    if not is_shown():
        return
    if _terminal_size() is None:
        print(plain(message), file=sys.stderr, flush=True)
    else:
        tqdm.write(plain(message), file=sys.stderr)
