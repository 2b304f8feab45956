"""Files are decoded in processes of their own, so that one which crashes or hangs a decoder costs only itself."""

import contextlib
import os
import pickle
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any

from crossview.configs import ImageConfig
from crossview.errors import UnreadableError
from crossview.index.pipeline.frames import Finished, Frame, Source, read_frames
from crossview.media import photos
from crossview.processes import start_module

PATIENCE_S = 120  # without a sign of progress
_IDLE_S = 60
# A decoder asks its parent before it takes on a large photo, so that only one holds such a photo.
_ASKING_FOR_TURN = "turn?"
_TURN_GIVEN = "go"

_idle: list["_Decoder"] = []
_idle_lock = threading.Lock()


def decode(source: Source, config: ImageConfig) -> Iterator[Frame | Finished]:
    with _idle_lock:
        decoder = _idle.pop() if _idle else None
    if decoder is None or decoder.process.poll() is not None:
        decoder = _Decoder()
    try:
        for event in decoder.read(source, config):
            if isinstance(event, Finished):
                break
            yield event
    except BaseException:  # also when the scan stops midway
        decoder.process.kill()
        raise
    with _idle_lock:
        _idle.append(decoder)
    yield event


class _Decoder:
    def __init__(self) -> None:
        self.process = start_module(
            __name__, stderr=subprocess.DEVNULL, start_new_session=True
        )  # Ctrl-C is ours
        self._waiting: object = None  # a new object for each wait
        self._has_hung = False
        threading.Thread(target=self._watch, daemon=True).start()

    def read(self, source: Source, config: ImageConfig) -> Iterator[Frame | Finished]:
        try:
            self._send((source._replace(path=source.path.absolute()), config))
            while True:
                event = self._receive()
                while event == _ASKING_FOR_TURN:
                    with photos.one_large_photo:
                        self._send(_TURN_GIVEN)
                        event = self._receive()  # the next message tells that the turn is over
                if event:
                    yield event
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            self.process.kill()
            self.process.wait()
            cause = (
                f"its decoder made no progress for {PATIENCE_S} s"
                if self._has_hung
                else "it crashed its decoder"
            )
            yield Finished(source.content, UnreadableError(source.path, cause))

    def _send(self, message: object) -> None:
        assert self.process.stdin
        pickle.dump(message, self.process.stdin)
        self.process.stdin.flush()

    def _receive(self) -> Any:
        assert self.process.stdout
        self._waiting = object()
        message = pickle.load(self.process.stdout)
        self._waiting = None
        return message

    def _watch(self) -> None:
        """Counts its own naps and not the clock, which also runs while we are suspended."""
        seconds, last = 0, self._waiting
        while self.process.poll() is None:
            time.sleep(1)
            seconds, last = seconds + 1 if self._waiting is last else 0, self._waiting
            if last is not None and seconds >= PATIENCE_S:
                self._has_hung = True
                self.process.kill()
            with _idle_lock:
                if seconds >= _IDLE_S and self in _idle:
                    _idle.remove(self)
                    self.process.kill()
        with contextlib.suppress(OSError, ValueError), self.process:  # closes the pipes
            pass


def _serve() -> None:
    answers, jobs, told_at = os.fdopen(os.dup(1), "wb"), queue.SimpleQueue[Any](), time.monotonic()
    os.dup2(2, 1)  # what a library prints must not land among the answers

    def listen() -> None:
        with contextlib.suppress(EOFError, pickle.UnpicklingError):
            while True:
                jobs.put(pickle.load(sys.stdin.buffer))
        os._exit(0)  # the parent is gone

    def tell(event: Frame | Finished | str | None = None) -> None:
        nonlocal told_at
        if event or time.monotonic() - told_at > 1:
            pickle.dump(event, answers)
            answers.flush()
            told_at = time.monotonic()

    def wait_for_turn() -> contextlib.nullcontext[None]:
        tell(_ASKING_FOR_TURN)
        jobs.get()
        return contextlib.nullcontext()

    photos.take_turns_through(wait_for_turn)
    threading.Thread(target=listen, daemon=True).start()
    while True:
        source, config = jobs.get()
        for event in read_frames(source, config, tell):
            tell(event)


if __name__ == "__main__":
    _serve()
