"""Pictures in a terminal: finding out whether it can show them, and the codes that draw them.

There are two protocols. iTerm2's is also spoken by WezTerm and Konsole, and kitty's by Ghostty.
The terminal is not asked which it knows, since waiting for an answer would swallow typed keys.
"""

import base64
import io
import os
import re
import sys
import time
import zlib
from dataclasses import dataclass
from typing import Literal

from crossview.cli.output import note, results_reach_a_terminal

Protocol = Literal["iterm", "kitty"]

_ROWS = 5
_MAX_COLUMNS = 30
_COLUMNS_IN_A_SQUARE_ROW = 2  # a character is about twice as high as it is wide
_INDENT = " " * 8  # past a hit's score

_PROTOCOL_BY_NAME: dict[str, Protocol] = {
    "kitty": "kitty",
    "ghostty": "kitty",
    "iterm": "iterm",
    "wezterm": "iterm",
    "konsole": "iterm",
}
_FIRST_KONSOLE_WITH_PICTURES = "220400"
_FIRST_KITTY_WITH_PLACEHOLDERS = (0, 28)

_TMUX_QUESTION = "#{allow-passthrough}|#{client_termname} #{client_termtype}"
_TMUX_TIMEOUT_S = 1
_TMUX_REDRAW_S = 0.02

_ESCAPE = "\x1b"
_END_OF_CODE = "\x1b\\"
_SAVE_CURSOR = "\x1b7"
_RESTORE_CURSOR = "\x1b8"
_DEFAULT_COLOUR = "\x1b[39m"

_KITTY_ROW_PX = 32
_KITTY_CHUNK_CHARACTERS = 4096
_KITTY_PLACEHOLDER = "\U0010eeee"
_KITTY_NUMBERS = "\u0305\u030d\u030e\u0310\u0312"  # the accents that stand for 0 to 4
_KITTY_MAX_ID = 0xFFFFFF


@dataclass(frozen=True)
class PictureTerminal:
    """A terminal on standard output that shows pictures."""

    protocol: Protocol
    in_tmux: bool

    def draw(self, jpeg: bytes) -> None:
        """Draw a thumbnail on the next lines. One that is missing or damaged is left out."""
        from PIL import Image, ImageOps

        try:
            picture = Image.open(io.BytesIO(jpeg))
            picture.load()
        except OSError:
            return
        columns = round(_ROWS * _COLUMNS_IN_A_SQUARE_ROW * picture.width / picture.height)
        columns = min(max(columns, 1), _MAX_COLUMNS)
        if self.protocol == "iterm":
            self._draw_inline(jpeg, columns)
            return

        # kitty takes no JPEG, and stretches a picture to fill its cells.
        size_px = (columns * _KITTY_ROW_PX // _COLUMNS_IN_A_SQUARE_ROW, _ROWS * _KITTY_ROW_PX)
        png = io.BytesIO()
        ImageOps.pad(picture.convert("RGBA"), size_px).save(png, "PNG", compress_level=1)
        if self.in_tmux:
            self._draw_on_placeholders(png.getvalue(), columns)
            return
        print(_INDENT, end="")
        self._send_png(png.getvalue(), f"c={columns},r={_ROWS}")
        print()

    def _draw_inline(self, jpeg: bytes, columns: int) -> None:
        options = f"inline=1;size={len(jpeg)};width={columns};height={_ROWS};preserveAspectRatio=1"
        code = f"{_ESCAPE}]1337;File={options}:{base64.b64encode(jpeg).decode()}\a"
        if not self.in_tmux:
            print(_INDENT + code)
            return
        # tmux does not know that a picture takes room. So the room is made first, and tmux is given
        # time to put the terminal's cursor at its top.
        print("\n" * _ROWS + f"{_ESCAPE}[{_ROWS}A{_INDENT}", end="", flush=True)
        time.sleep(_TMUX_REDRAW_S)
        self._send(_SAVE_CURSOR + code + _RESTORE_CURSOR)
        print("\n" * _ROWS, end="", flush=True)

    def _draw_on_placeholders(self, png: bytes, columns: int) -> None:
        """Send the picture, and print characters that stand for it, which tmux moves as text."""
        # An id that is used again replaces its picture, so it is made from the picture itself.
        picture_id = zlib.crc32(png) % _KITTY_MAX_ID + 1
        self._send_png(png, f"U=1,i={picture_id},c={columns},r={_ROWS}")

        # The text's colour names the picture. A row's first cell gives its row and column.
        red, green, blue = picture_id.to_bytes(3)
        colour = f"{_ESCAPE}[38;2;{red};{green};{blue}m"
        other_cells = _KITTY_PLACEHOLDER * (columns - 1)
        for row in range(_ROWS):
            first_cell = _KITTY_PLACEHOLDER + _KITTY_NUMBERS[row] + _KITTY_NUMBERS[0]
            print(_INDENT + colour + first_cell + other_cells + _DEFAULT_COLOUR)

    def _send_png(self, png: bytes, placement: str) -> None:
        """Send kitty a picture in chunks. q=2 stops its reply, which would reach the shell."""
        options = f"a=T,f=100,q=2,{placement}"
        unsent = base64.b64encode(png).decode()
        while unsent:
            chunk = unsent[:_KITTY_CHUNK_CHARACTERS]
            unsent = unsent[_KITTY_CHUNK_CHARACTERS:]
            has_more = int(bool(unsent))
            self._send(f"{_ESCAPE}_G{options},m={has_more};{chunk}{_END_OF_CODE}")
            options = "q=2"

    def _send(self, code: str) -> None:
        """Write a code for the terminal itself, wrapped so that tmux hands it on."""
        if self.in_tmux:
            code = f"{_ESCAPE}Ptmux;{code.replace(_ESCAPE, 2 * _ESCAPE)}{_END_OF_CODE}"
        sys.stdout.write(code)


def picture_terminal(wanted: bool | None) -> PictureTerminal | None:
    """Return the terminal to draw thumbnails on, or None if there are to be none.

    wanted: None draws them on a terminal that is known to show pictures, and True on any terminal.
    """
    if wanted is False or not results_reach_a_terminal():
        return None
    in_tmux = bool(os.environ.get("TMUX"))
    if in_tmux:
        passthrough, _, name = _ask_tmux().partition("|")
        if passthrough in ("0", "off"):
            if wanted:
                note("tmux holds pictures back; run: tmux set -g allow-passthrough on")
            return None
        if _is_kitty_without_placeholders(name):  # it would show a block of empty boxes
            return None
    else:
        name = _terminal_name()

    for known_name, protocol in _PROTOCOL_BY_NAME.items():
        if known_name in name.lower():
            return PictureTerminal(protocol, in_tmux)
    return PictureTerminal("iterm", in_tmux) if wanted else None


def _is_kitty_without_placeholders(name: str) -> bool:
    version = re.search(r"kitty\((\d+)\.(\d+)", name)
    if version is None:
        return False
    return (int(version[1]), int(version[2])) < _FIRST_KITTY_WITH_PLACEHOLDERS


def _terminal_name() -> str:
    """Return what the environment calls the terminal.

    A terminal inherits the variables of the one that started it, so the surest come first.
    """
    term = os.environ.get("TERM", "")
    is_behind_multiplexer = term.startswith(("screen", "tmux")) or "ZELLIJ" in os.environ
    if is_behind_multiplexer or term == "dumb":
        return ""
    if term in ("xterm-kitty", "xterm-ghostty", "wezterm"):
        return term
    if "TERM_PROGRAM" in os.environ:
        return os.environ["TERM_PROGRAM"]
    if os.environ.get("KONSOLE_VERSION", "") >= _FIRST_KONSOLE_WITH_PICTURES:
        return "konsole"
    return os.environ.get("LC_TERMINAL", "")  # iTerm2 sets it, and ssh passes it on


def _ask_tmux() -> str:
    """Ask tmux about the terminal that is attached now, which may not be the one it started in."""
    import subprocess

    line = ["tmux", "display-message", "-p", _TMUX_QUESTION]
    try:
        answer = subprocess.run(
            line, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TMUX_TIMEOUT_S
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return answer.stdout.decode(errors="replace")
