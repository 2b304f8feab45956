"""Child processes that run one of our own modules."""

import os
import subprocess
import sys
from typing import Any


def start_module(name: str, *arguments: str, **options: Any) -> "subprocess.Popen[bytes]":
    """By default with pipes to and from it. It imports what we would, whatever its working folder holds."""
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
        "PYTHONIOENCODING": "utf-8",
    }
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE} | options
    return subprocess.Popen(
        [sys.executable, "-P", "-m", name, *arguments], env=environment, **options
    )


def usable_cores() -> int:
    """Ray and torchrun share out a machine by setting OMP_NUM_THREADS."""
    given = os.environ.get("OMP_NUM_THREADS", "")
    if given.isdecimal() and int(given):
        return int(given)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
