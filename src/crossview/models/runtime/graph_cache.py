"""The folders of prepared graphs in the cache, and how a sound one is told from a damaged one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from filelock import FileLock

from crossview.models.memos import Memo, is_damaged, read_sealed, write_sealed

GRAPH_FILE = "graph.blob"
CHOICE_FILE = "choice.json"  # written last: how the graph was made, its size and its checksum


@dataclass(frozen=True)
class PreparedGraph:
    """A graph from the cache, with what was chosen when it was prepared."""

    blob: np.ndarray  # the compiled graph's bytes, mapped from the disk
    precision: str
    merges: bool  # whether it merges tokens


def lock_of(folder: Path) -> FileLock:
    """Return the lock that is held by whoever prepares or deletes the folder."""
    return FileLock(folder.with_suffix(".lock"))


def record_choice(folder: Path, choice: dict[str, Any]) -> None:
    """Declare the folder's graph ready. Call it once the graph is on the disk."""
    blob = _map_blob(folder)
    write_sealed(folder / CHOICE_FILE, choice | {"bytes": len(blob), "checksum": _checksum(blob)})


def read_choice(folder: Path) -> Memo | None:
    """Return how the graph was made, if it seems to be there. The graph itself is not read."""
    choice = read_sealed(folder / CHOICE_FILE)
    try:
        size = (folder / GRAPH_FILE).stat().st_size
    except OSError:  # cleaners of caches delete large files and leave small ones
        return None
    if choice and choice["bytes"] == size:
        return choice
    return None


def read_graph(folder: Path) -> PreparedGraph | None:
    """Return the graph if every byte of it is as it was prepared."""
    choice = read_choice(folder)
    if not choice:
        return None
    try:
        blob = _map_blob(folder)
    except FileNotFoundError:  # another process is preparing it again
        return None
    if _checksum(blob) != choice["checksum"]:
        return None
    return PreparedGraph(blob, choice["precision"], choice["merges"])


def is_graph_damaged(folder: Path) -> bool:
    """Tell whether a folder's graph is not as it was prepared.

    An unfinished graph is not damaged, nor is an earlier release's, which has no checksum.
    """
    if is_damaged(folder / CHOICE_FILE):
        return True
    if not (folder / CHOICE_FILE).exists():
        return (folder / GRAPH_FILE).exists()
    has_checksum = read_sealed(folder / CHOICE_FILE) is not None
    return has_checksum and read_graph(folder) is None


def _map_blob(folder: Path) -> np.ndarray:
    return np.memmap(folder / GRAPH_FILE, np.uint8, "c")


def _checksum(blob: np.ndarray) -> str:
    """Hash it in one call. In pieces, each would wait for the GIL while a search imports."""
    hasher = xxhash.xxh3_64()
    hasher.update(blob.data)
    return hasher.hexdigest()
