"""Training on the user's marks, in a process of its own, so that its memory and its faults stay there."""

import contextlib
import os
import re
import shutil
import subprocess
import tempfile
import threading
from pathlib import Path
from typing import Literal

from crossview.errors import CrossviewError, UsageError
from crossview.evaluation.comparison import MIN_GROUPS
from crossview.index.index import Index
from crossview.index.marks.marks import MARKS_SUFFIX
from crossview.processes import start_module
from crossview.storage import read_json

MINUTES = 10
FILES_NEEDED = 3 * MIN_GROUPS  # a third of a small set is held out

State = Literal["idle", "running", "finished", "failed"]


class Trainer:
    def __init__(self, index: Index, config: Path | None) -> None:
        self._index, self._config = index, config
        self.out, self._log = index.folder / "trained", index.folder / "training.log"
        self._process: subprocess.Popen[bytes] | None = None
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        self._lock = threading.Lock()

    def files_missing(self) -> int:
        """How many more files need a right mark or a caption before a model can be judged."""
        right = {mark.content_id: mark.media for mark in self._index.marks.all() if mark.relevant}
        at_hand = sum(
            bool(self._index.locate(content)) or os.path.isfile(path)
            for content, path in right.items()
        )
        return max(0, FILES_NEEDED - at_hand)

    def state(self) -> State:
        if self._process and self._process.poll() is None:
            return "running"
        if (self.out / "config.json").exists():
            return "finished"
        return "failed" if self._process else "idle"

    def message(self) -> str:
        """The run's summary, or the last thing that it printed."""
        state = self.state()
        if state == "finished":
            return read_json(self.out / "report.json")["summary"]
        lines = self._log.read_text("utf-8", "replace").split("\n") if state != "idle" else []
        last = next((line.strip() for line in reversed(lines) if line.strip(" \x1b[A")), "")
        return re.sub(r"\|.*\|", " ·", last) or {
            "running": "Starting.",
            "failed": "The process was stopped.",
        }.get(state, "")

    def verdict(self) -> str | None:
        return (
            read_json(self.out / "report.json")["verdict"] if self.state() == "finished" else None
        )

    def start(self) -> None:
        with self._lock:
            settings = self._index.store.settings()
            if self.state() == "running":
                raise CrossviewError("Training is running already.")
            if (missing := self.files_missing()) or not settings:
                raise UsageError(
                    f"Mark or caption {missing} more files first, so that the result can be judged."
                )
            shutil.rmtree(self.out, ignore_errors=True)
            command = ["crossview", "train", "contrastive", str(self._copy_marks())]
            command += [
                f"--out={self.out}",
                f"--minutes={MINUTES}",
                f"--from={self._index.store.model_location(settings.model)}",
            ]
            command += [f"--config={self._config}"] if self._config else []
            with self._log.open("w") as log:
                self._process = start_module(
                    *command, stdin=subprocess.DEVNULL, stdout=log, stderr=log
                )

    def discard(self) -> None:
        """Stop the run if there is one, and drop its result."""
        with self._lock:
            self.close()
            self._process = None
            shutil.rmtree(self.out, ignore_errors=True)

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
        if self._scratch:
            self._scratch.cleanup()

    def _copy_marks(self) -> Path:
        """`train` refuses a file with a line that it cannot read, so it is given a copy without those."""
        self.close()
        self._scratch = tempfile.TemporaryDirectory(prefix="crossview-")
        folder = Path(self._scratch.name)
        copy = folder / f"index{MARKS_SUFFIX}"
        copy.write_text(self._index.marks.manifest(self._index.locate), "utf-8")
        # Training takes the vectors of the index beside the marks. Where links are forbidden, it makes them.
        with contextlib.suppress(OSError):
            (folder / "index").symlink_to(self._index.folder, target_is_directory=True)
        return copy
