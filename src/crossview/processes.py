"""Starting child processes that run our own modules, and counting the cores to run them on."""

import os
import subprocess
import sys
from typing import Any


def start_module(name: str, *arguments: str, **options: Any) -> "subprocess.Popen[bytes]":
    """Run `python -m name` as a child process, by default with pipes to and from it.

    The child imports what this process would, whatever its working folder holds. The `options` are
    those of `subprocess.Popen`.
    """
    import_folders = [folder for folder in sys.path if folder]  # "" is the working folder
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join(import_folders),
        "PYTHONIOENCODING": "utf-8",
    }
    options.setdefault("stdin", subprocess.PIPE)
    options.setdefault("stdout", subprocess.PIPE)
    if sys.platform == "win32" and options.pop("start_new_session", False):
        # Windows ignores that option. There it takes a new group to keep Ctrl-C from a child.
        options["creationflags"] = subprocess.CREATE_NEW_PROCESS_GROUP
    # -P keeps the working folder off the child's import path.
    command = [sys.executable, "-P", "-m", name, *arguments]
    return subprocess.Popen(command, env=environment, **options)


def usable_cores() -> int:
    """Return the number of cores that this process may keep busy."""
    # Ray and torchrun share out a machine by setting this variable.
    allotted = os.environ.get("OMP_NUM_THREADS", "")
    if allotted.isdecimal() and int(allotted) > 0:
        return int(allotted)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
