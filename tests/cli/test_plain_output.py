"""Pipes and logs get results and plain lines. Only a terminal gets bars and dividers."""

import io
import os
import sys

import pytest

from crossview.progress import CONTROLS, Bar, say, show_progress


class NullDevice(io.TextIOWrapper):
    """Like NUL on Windows, it claims to be a terminal and has no size."""

    def __init__(self):
        super().__init__(io.FileIO(os.devnull, "w"))

    def isatty(self):
        return True


@pytest.fixture
def progress(monkeypatch):
    """Turn progress on, as the command line does."""
    monkeypatch.setenv("TERM", "xterm")
    show_progress()
    yield
    show_progress(False)


def work_under_two_bars():
    with Bar(desc="Outer", total=2, delay=0) as outer, Bar(desc="Inner", delay=0):
        outer.update()
        say("Halfway.")
        outer.refresh()


def test_a_pipe_gets_one_result_on_each_line(run, unsure, photos):
    unsure.add([photos])
    outcome = run("search", "a dog")
    lines = outcome.out.splitlines()
    assert len(lines) == 4
    for line in lines:
        assert str(photos) in line
    assert "Nothing matches well" in outcome.err


def test_a_terminal_gets_the_divider(run, unsure, photos, monkeypatch):
    unsure.add([photos])
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert run("search", "a dog").out.startswith("-- nothing matches well")


def test_a_log_gets_progress_as_plain_lines(progress, capsys):
    work_under_two_bars()
    lines = capsys.readouterr().err.removesuffix("\n").split("\n")
    assert [line for line in lines if CONTROLS.search(line)] == []
    labels = [line.partition(":")[0] for line in lines]
    assert labels == ["Outer", "Inner", "Halfway.", "Outer"]
    assert "1/2" in lines[-1]


@pytest.mark.skipif(sys.platform == "win32", reason="it has no pseudo-terminals")
def test_a_terminal_gets_a_bar(progress, monkeypatch):
    screen, device = os.openpty()
    with open(device, "w") as terminal, open(screen, "rb", buffering=0) as shown:
        monkeypatch.setattr(sys, "stderr", terminal)
        work_under_two_bars()
        assert shown.read(1000).startswith(b"\rOuter:   0%|")


@pytest.mark.parametrize("make_stream", [NullDevice, lambda: None], ids=["no size", "closed"])
def test_indexing_needs_no_usable_standard_error(run, tiny_model, photos, monkeypatch, make_stream):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", make_stream())
    outcome = run("index", photos, "--model", tiny_model)
    assert outcome.code == 0
    assert outcome.out == ""
