"""Vectors one after another in a file that only grows. A vector's place in it is its slot."""

import threading
import weakref
from pathlib import Path

import numpy as np
import pyarrow as pa

from crossview.errors import CrossviewError

_LENGTH_TOLERANCE = (
    0.01  # of a squared length; rounding to float16 changes it by less than a tenth of this
)


class StoredVectors:
    """Stands in for an array (R, D) of which row r is the vector in slots[r].

    It reads and does not map, as mapped pages would count against the process until it held the whole file.
    """

    def __init__(self, file: Path, width: int, slots: np.ndarray) -> None:
        self._file, self._lock = file.open("rb", buffering=0), threading.Lock()
        weakref.finalize(self, self._file.close)
        self._slots, self.shape = slots, (len(slots), width)

    def __len__(self) -> int:
        return len(self._slots)

    def __getitem__(self, rows: slice | np.ndarray | list[int]) -> np.ndarray:
        wanted = self._slots[rows]
        order = np.argsort(wanted)
        slots, stored = wanted[order], np.zeros((len(wanted), self.shape[1]), np.float16)
        starts = np.flatnonzero(
            np.diff(slots, prepend=-2) != 1
        ).tolist()  # of runs, each of which is one read
        with self._lock:
            for start, stop, slot in zip(starts, [*starts[1:], len(slots)], slots[starts].tolist()):
                self._file.seek(slot * self.shape[1] * 2)
                self._file.readinto(stored[start:stop].data)
        vectors = np.empty(stored.shape, np.float32)
        vectors[order] = stored
        if not are_unit_vectors(vectors).all():  # a large file is not hashed at each search
            raise CrossviewError(f"{self._file.name} is damaged; run crossview doctor --repair.")
        return vectors


def vectors_of(rows: pa.RecordBatch) -> np.ndarray:
    """Return the vectors (R, D) of some rows of the vectors table."""
    column = rows["vector"]
    return column.flatten().to_numpy().reshape(-1, column.type.list_size)


def are_unit_vectors(vectors: np.ndarray) -> np.ndarray:
    """Every stored vector has length one, unless it is damaged: (R, D) → (R,)."""
    vectors = vectors.astype(np.float32, copy=False)
    return np.abs(np.einsum("rd,rd->r", vectors, vectors) - 1) < _LENGTH_TOLERANCE


def write_vectors(file: Path, first_slot: int, vectors: np.ndarray) -> None:
    """Over whatever a killed run left there."""
    with file.open("r+b") as stream:
        stream.seek(first_slot * vectors.shape[1] * 2)
        stream.write(np.ascontiguousarray(vectors, np.float16).data)
