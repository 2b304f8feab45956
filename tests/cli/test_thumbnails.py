"""Thumbnails reach a terminal that can show them, in its own protocol, and nothing else."""

import base64
import contextlib
import io
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi.testclient import TestClient
from PIL import Image
from samples import difference, save_photo

import crossview
from crossview.cli import main
from crossview.web.app import create_app

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it has no pseudo-terminals")

TERMINAL_VARIABLES = ["TERM_PROGRAM", "LC_TERMINAL", "KONSOLE_VERSION", "TMUX", "ZELLIJ"]
ITERM_PICTURE = re.compile(rb"\x1b\]1337;File=inline=1;[^:]*:([^\a]*)\a")
KITTY_CHUNK = re.compile(rb"\x1b_G([^;]*);([^\x1b]*)\x1b\\")
KITTY_PLACEHOLDER = "\U0010eeee".encode()

DRAW_ONE_PICTURE = """
import pathlib, sys, time
from crossview.cli.thumbnails import picture_terminal
terminal = picture_terminal(None)
if terminal:
    terminal.draw(pathlib.Path(sys.argv[1]).read_bytes())
print("finished", flush=True)
time.sleep(30)
"""


@pytest.fixture(autouse=True)
def plain_terminal(monkeypatch):
    monkeypatch.setenv("TERM", "xterm-256color")
    for name in TERMINAL_VARIABLES:
        monkeypatch.delenv(name, raising=False)


def read_screen(screen, until=None):
    """Return what a pseudo-terminal is sent, up to these bytes or until it is closed."""
    shown = b""
    with contextlib.suppress(OSError):  # which is how Linux says that it was closed
        while chunk := os.read(screen, 1 << 16):
            shown += chunk
            if until and until in shown:
                break
    return shown


def shown_by_search(*options, **environment):
    """Return the bytes that a list of two photos sends to a pseudo-terminal."""
    screen, device = os.openpty()
    with ThreadPoolExecutor() as threads, pytest.MonkeyPatch.context() as patch:
        shown = threads.submit(read_screen, screen)
        for name, value in environment.items():
            patch.setenv(name, value)
        with open(device, "w") as terminal, pytest.raises(SystemExit):
            patch.setattr(sys, "stdout", terminal)
            main(["search", "--kind", "photo", "-k", "2", *options])
    os.close(screen)
    return shown.result()


def iterm_pictures(shown):
    return [base64.b64decode(encoded) for encoded in ITERM_PICTURE.findall(shown)]


def kitty_pictures(shown):
    pictures = []
    encoded = b""
    for options, chunk in KITTY_CHUNK.findall(shown):
        assert len(chunk) <= 4096
        assert b"q=2" in options  # or the terminal would type a reply
        encoded += chunk
        if options.endswith(b"m=0"):
            pictures.append(Image.open(io.BytesIO(base64.b64decode(encoded)), formats=["PNG"]))
            encoded = b""
    return pictures


def test_each_terminal_gets_what_it_can_show(index, photos, run, monkeypatch):
    index.add([photos])
    jpegs = index.thumbnails(index.browse(2))

    assert iterm_pictures(shown_by_search(TERM_PROGRAM="iTerm.app")) == jpegs
    assert iterm_pictures(shown_by_search(KONSOLE_VERSION="230804")) == jpegs
    assert iterm_pictures(shown_by_search("--thumbnails")) == jpegs

    shown = shown_by_search(TERM="xterm-kitty")
    first, _ = kitty_pictures(shown)
    thumbnail = Image.open(io.BytesIO(jpegs[0]))
    assert difference(first.convert("RGB").resize(thumbnail.size), thumbnail) < 2
    assert KITTY_PLACEHOLDER not in shown  # which an older kitty would show as empty boxes

    assert b"\x1b" not in shown_by_search()
    assert b"\x1b" not in shown_by_search(KONSOLE_VERSION="211203")
    assert b"\x1b" not in shown_by_search(TERM_PROGRAM="vscode", LC_TERMINAL="iTerm2")
    assert b"\x1b" not in shown_by_search(TERM="screen", TERM_PROGRAM="WezTerm")
    assert b"\x1b" not in shown_by_search(TERM="xterm-kitty", CROSSVIEW_THUMBNAILS="0")
    for option in ("--no-thumbnails", "--json", "--paths"):
        assert b"\x1b" not in shown_by_search(option, TERM="xterm-kitty")
    assert "\x1b" not in run("search", "--kind", "photo", "--thumbnails").out

    with TestClient(create_app(index)):
        monkeypatch.setattr(crossview, "Index", None)  # so that only the server has them
        assert iterm_pictures(shown_by_search(TERM_PROGRAM="WezTerm")) == jpegs


@pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")
@pytest.mark.parametrize("passthrough", ["on", "off"])
def test_tmux_hands_a_picture_on_if_it_may(passthrough, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tmux")  # a socket's path has to be short
    photo = save_photo(folder / "a.jpg", 0)
    # Not every system has kitty's terminfo, and tmux only needs the name to hold "kitty".
    terminfo = folder / "terminfo"
    described = subprocess.check_output(["infocmp", "-x", "xterm-256color"], text=True)
    renamed = described.replace("xterm-256color|", "xterm-kitty|")
    subprocess.run(["tic", "-x", "-o", terminfo, "-"], input=renamed, text=True, check=True)
    environment = os.environ | {"TERM": "xterm-kitty", "TERMINFO": str(terminfo)}
    (folder / "settings").write_text(f"set -g allow-passthrough {passthrough}\n")
    tmux = ["tmux", "-u", "-S", folder / "socket", "-f", folder / "settings"]
    line = [*tmux, "new-session", sys.executable, "-c", DRAW_ONE_PICTURE, photo]

    screen, device = os.openpty()
    with subprocess.Popen(line, stdin=device, stdout=device, stderr=device, env=environment):
        os.close(device)
        shown = read_screen(screen, until=b"finished")
        subprocess.run([*tmux, "kill-server"])
        read_screen(screen)
    os.close(screen)

    assert b"finished" in shown
    assert len(kitty_pictures(shown)) == int(passthrough == "on")
    assert (KITTY_PLACEHOLDER in shown) == (passthrough == "on")
