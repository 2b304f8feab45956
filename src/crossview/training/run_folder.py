"""A run's output folder: whether it may be written to or resumed, and holding it meanwhile."""

import contextlib
import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from crossview.errors import UsageError
from crossview.media.walk import Walk
from crossview.storage import OWN_FOLDER_MARK, check_own_folder, digest, read_json

_HASHED_BYTES = 256 << 20  # of each data file; its size stands for the rest


def data_hash(path: Path) -> str:
    if path.is_dir():
        return digest(
            [(found.relative, found.size) for found in sorted(Walk(path))],
            sorted((tar.name, tar.stat().st_size) for tar in path.glob("*.tar*")),
        )
    with path.open("rb") as file:
        return digest(hashlib.sha256(file.read(_HASHED_BYTES)).hexdigest(), path.stat().st_size)


def earlier_decisions(out: Path, record: dict[str, Any], resume: bool) -> dict[str, Any]:
    """Refuse an output folder that is not ours to write to."""
    check_own_folder(out)
    if not out.exists() or (out.is_dir() and not any(out.glob("[!.]*"))):
        return {}
    if not (out / "run.json").is_file() or not (out / OWN_FOLDER_MARK).exists():
        raise UsageError(f"{out} holds something else; give --out a new folder.")
    if not resume:
        if (out / "config.json").exists():
            raise UsageError(f"{out} holds a finished model; give --out a new folder.")
        raise UsageError(
            f"{out} holds an unfinished run; add --resume, or give --out a new folder."
        )
    earlier = read_json(out / "run.json")
    free = {"chunk_size", "checkpoint_seconds"}  # so that a run can go on with less memory
    changed = [key for key in record if key != "settings" and earlier.get(key) != record[key]]
    changed += [
        k
        for k, value in record["settings"].items()
        if k not in free and earlier["settings"].get(k) != value
    ]
    if changed:
        raise UsageError(
            f"The run in {out} had another {changed[0]}, so it cannot be resumed; give --out a new folder."
        )
    return earlier["decisions"]


@contextlib.contextmanager
def claimed(out: Path) -> Iterator[None]:
    """Hold the folder against a second run. If we made it and fail before any training, it goes again."""
    is_new = not out.exists()
    out.mkdir(parents=True, exist_ok=True)
    lock = FileLock(out / ".lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise UsageError(f"Another run is writing to {out}.") from None
    try:
        (out / OWN_FOLDER_MARK).touch()
        yield
    finally:
        lock.release()
        (out / ".lock").unlink(missing_ok=True)
        if not (out / "run.json").exists():
            (out / OWN_FOLDER_MARK).unlink(missing_ok=True)
            if is_new and not any(out.iterdir()):
                out.rmdir()
