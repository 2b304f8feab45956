"""Arrays that were costly to compute, kept on disk under a key for what they were computed from."""

import io
import sqlite3
import threading
from collections.abc import Callable, Sequence

import numpy as np

from crossview.storage import cache_folder


class FeatureCache:
    """One SQLite file. Several threads and processes may use it at once."""

    def __init__(self, name: str) -> None:
        file = cache_folder("features") / f"{name}.sqlite"
        self._database = sqlite3.connect(file, timeout=600, check_same_thread=False)
        self._database.execute("CREATE TABLE IF NOT EXISTS features (key TEXT PRIMARY KEY, array BLOB)")
        self._lock = threading.Lock()

    def get(self, key: str) -> np.ndarray | None:
        with self._lock:
            row = self._database.execute("SELECT array FROM features WHERE key = ?", (key,)).fetchone()
        return None if row is None else np.load(io.BytesIO(row[0]), allow_pickle=False)

    def put(self, arrays: dict[str, np.ndarray]) -> None:
        with self._lock, self._database:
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
