"""Arrays that were costly to compute, kept on disk under a key for what they were computed from."""

import hashlib
import io
import sqlite3
import threading

import numpy as np

from crossview.models.runtimes import Runtime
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


class RememberingRuntime:
    """A runtime that computes each distinct input once, ever."""

    def __init__(self, runtime: Runtime, fingerprint: str) -> None:
        self.name, self.batch_size = runtime.name, runtime.batch_size
        self._runtime, self._cache = runtime, FeatureCache(f"{fingerprint}-{runtime.name}")

    def __call__(self, *inputs: np.ndarray) -> np.ndarray:
        keys = [hashlib.sha256(b"".join(part.tobytes() for part in row)).hexdigest() for row in zip(*inputs)]
        known = {key: array for key in keys if (array := self._cache.get(key)) is not None}
        if missing := {key: row for row, key in enumerate(keys) if key not in known}:
            computed = dict(zip(missing, self._runtime(*(array[list(missing.values())] for array in inputs))))
            self._cache.put(computed)
            known |= computed
        return np.stack([known[key] for key in keys])
