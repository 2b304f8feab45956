"""Train on the user's marks, by running `crossview train` in a process of its own.

Its memory, its faults and torch then stay out of the server.
"""

import contextlib
import os
import re
import shutil
import subprocess
import tempfile
import threading
from pathlib import Path
from typing import Any, Literal

from crossview.errors import CrossviewError, UsageError, require_extra
from crossview.evaluation.comparison import MIN_GROUPS
from crossview.index.index import Index
from crossview.index.marks.marks import MARKS_SUFFIX
from crossview.processes import start_module
from crossview.storage import read_json

MAX_MINUTES = 10
FILES_NEEDED = 3 * MIN_GROUPS  # a third of a small set is held out

_CURSOR_UP = "\x1b[A"  # a progress bar leaves lines that hold only this
_DRAWN_BAR = re.compile(r"\|.*\|")

TrainingState = Literal["idle", "running", "finished", "failed"]


class Trainer:
    """Starts, follows and stops the one training run that a server can have."""

    def __init__(self, index: Index, config: Path | None) -> None:
        self.model_folder = index.folder / "trained"
        self._log_file = index.folder / "training.log"
        self._index = index
        self._config = config
        self._process: subprocess.Popen[bytes] | None = None
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        self._lock = threading.Lock()

    def files_missing(self) -> int:
        """Return how many more files need a right mark or a caption for a model to be judged."""
        marks = self._index.marks.all()
        marked_right = {mark.content_id: mark.media for mark in marks if mark.relevant}
        readable_count = 0
        for content_id, path in marked_right.items():
            if self._index.locate(content_id) or os.path.isfile(path):
                readable_count += 1
        return max(0, FILES_NEEDED - readable_count)

    def state(self) -> TrainingState:
        """Return where the run stands. A model that an earlier server left counts as finished."""
        if self._process is not None and self._process.poll() is None:
            return "running"
        if (self.model_folder / "config.json").exists():
            return "finished"
        if self._process is not None:
            return "failed"
        return "idle"

    def message(self) -> str:
        """Return the run's summary, or the last thing that it printed."""
        state = self.state()
        if state == "idle":
            return ""
        if state == "finished":
            return self._report()["summary"]
        last_line = self._last_log_line()
        if last_line:
            return _DRAWN_BAR.sub(" ·", last_line)
        if state == "running":
            return "Starting."
        return "The process was stopped."

    def verdict(self) -> str | None:
        """Return how the trained model compares with the current one, once the run has finished."""
        if self.state() != "finished":
            return None
        return self._report()["verdict"]

    def start(self) -> None:
        """Start to tune the index's model on the marks. An earlier result is dropped."""
        require_extra("train", "Training")
        with self._lock:
            if self.state() == "running":
                raise CrossviewError("Training is running already.")
            missing = self.files_missing()
            if missing:
                raise UsageError(
                    f"Mark or caption {missing} more files first, so that the result can be judged."
                )
            settings = self._index.store.settings()
            if settings is None:  # the marks outlive the index
                raise UsageError("There is no index yet, and so no model to tune; add a folder.")
            shutil.rmtree(self.model_folder, ignore_errors=True)
            self.close()
            marks_file = self._copy_marks()
            base_model = self._index.store.model_location(settings.model)
            self._start_process(marks_file, base_model)

    def discard(self) -> None:
        """Stop the run if there is one, and drop its result."""
        with self._lock:
            self.close()
            self._process = None
            shutil.rmtree(self.model_folder, ignore_errors=True)

    def close(self) -> None:
        """Stop the run if there is one, and delete its copy of the marks. A result is kept."""
        if self._process is not None:
            self._process.kill()
            self._process.wait()
        if self._scratch is not None:
            self._scratch.cleanup()

    def _copy_marks(self) -> Path:
        """Copy the marks that can be read, because `train` refuses a file with a bad line."""
        self._scratch = tempfile.TemporaryDirectory(prefix="crossview-")
        folder = Path(self._scratch.name)
        copy = folder / f"index{MARKS_SUFFIX}"
        copy.write_text(self._index.marks.manifest(self._index.locate), "utf-8")
        # Training takes the vectors from the index that lies beside the marks. Where links are
        # forbidden, it encodes the files again.
        with contextlib.suppress(OSError):
            (folder / "index").symlink_to(self._index.folder, target_is_directory=True)
        return copy

    def _start_process(self, marks_file: Path, base_model: str) -> None:
        arguments = [
            "train",
            "contrastive",
            str(marks_file),
            f"--out={self.model_folder}",
            f"--minutes={MAX_MINUTES}",
            f"--from={base_model}",
        ]
        if self._config:
            arguments.append(f"--config={self._config}")
        with self._log_file.open("w") as log:
            self._process = start_module(
                "crossview", *arguments, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def _report(self) -> dict[str, Any]:
        return read_json(self.model_folder / "report.json")

    def _last_log_line(self) -> str:
        lines = self._log_file.read_text("utf-8", "replace").split("\n")
        for line in reversed(lines):
            if line.strip(" " + _CURSOR_UP):
                return line.strip()
        return ""
