"""Arrays that were costly to compute, kept on disk under a key for what they were computed from."""

import contextlib
import io
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from crossview.errors import CrossviewError
from crossview.storage import cache_folder


class FeatureCache:
    """One SQLite file. Several threads and processes may use it at once."""

    def __init__(self, name: str) -> None:
        self._file, self._lock = cache_folder("features") / f"{name}.sqlite", threading.Lock()
        with self._turn():
            self._database = sqlite3.connect(self._file, timeout=600, check_same_thread=False)
            self._database.execute("CREATE TABLE IF NOT EXISTS features (key TEXT PRIMARY KEY, array BLOB)")

    def get(self, key: str) -> np.ndarray | None:
        with self._turn():
            row = self._database.execute("SELECT array FROM features WHERE key = ?", (key,)).fetchone()
        return None if row is None else np.load(io.BytesIO(row[0]), allow_pickle=False)

    def put(self, arrays: dict[str, np.ndarray]) -> None:
        with self._turn(), self._database:
            for key, array in arrays.items():
                np.save(saved := io.BytesIO(), array)
                self._database.execute("REPLACE INTO features VALUES (?, ?)", (key, saved.getvalue()))

    def fetch(self, keys: Sequence[str], compute: Callable[[list[int]], np.ndarray]) -> np.ndarray:
        """An array for each key. compute gets the positions of the keys that are new, each key once."""
        known = {key: array for key in keys if (array := self.get(key)) is not None}
        if missing := {key: position for position, key in enumerate(keys) if key not in known}:
            computed = dict(zip(missing, compute(list(missing.values()))))
            self.put(computed)
            known |= computed
        return np.stack([known[key] for key in keys])

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.DatabaseError as error:
            raise CrossviewError(
                f"Cannot use the cache {self._file}: {error}; free some space, make it writable, or delete it."
            ) from None
