"""Tensors in safetensors files, mapped from disk as arrays: no torch, and only the rows touched are read."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from crossview.checksums import stamp_of
from crossview.errors import CrossviewError, system_errors
from crossview.models.memos import recall_hashes, remember_hashes
from crossview.storage import digest, read_json, sync

_DTYPES = {"F32": "<f4", "F16": "<f2", "BF16": "<u2", "F64": "<f8", "U8": "u1"}


class DamagedModelError(CrossviewError):
    """A file of a model is not as it was saved. `cause` says so, without any advice."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.cause}; restore it from where it came."


def read_model_json(file: Path) -> Any:
    try:
        return read_json(file)
    except ValueError:
        raise DamagedModelError(f"{file} is damaged or incomplete") from None


@dataclass(frozen=True)
class StoredTensor:
    file: Path
    offset: int
    shape: tuple[int, ...]
    dtype: str

    def read(self, rows: np.ndarray | None = None) -> np.ndarray:
        """The tensor, or some rows of it, as float32 unless it is bytes. Writing to it never reaches the file."""
        stored = np.memmap(self.file, _DTYPES[self.dtype], "c", self.offset, self.shape or (1,))
        values = np.asarray(stored if rows is None else stored[rows])
        if self.dtype == "BF16":  # the upper half of a float32
            values = (values.astype(np.uint32) << 16).view(np.float32)
        return values if self.dtype == "U8" else values.astype(np.float32, copy=False)

    def chunks(self, count: int) -> list["StoredTensor"]:
        """Equal parts along the first axis."""
        shape = (self.shape[0] // count, *self.shape[1:])
        size = int(np.prod(shape)) * np.dtype(_DTYPES[self.dtype]).itemsize
        return [
            StoredTensor(self.file, self.offset + i * size, shape, self.dtype) for i in range(count)
        ]


Weights = dict[str, StoredTensor]


def open_weights(file: Path) -> Weights:
    try:
        with file.open("rb") as stream:
            header_size = int.from_bytes(stream.read(8), "little")
            header = json.loads(stream.read(min(header_size, 100 << 20)))
        header.pop("__metadata__", None)
        start = 8 + header_size
        if start + max(entry["data_offsets"][1] for entry in header.values()) > file.stat().st_size:
            raise ValueError("cut short")
    except ValueError:
        raise DamagedModelError(f"{file} is damaged or incomplete") from None
    return {
        name: StoredTensor(
            file, start + entry["data_offsets"][0], tuple(entry["shape"]), entry["dtype"]
        )
        for name, entry in header.items()
        if entry["dtype"] in _DTYPES
    }


def save_weights(
    file: Path, tensors: Mapping[str, np.ndarray], metadata: dict[str, str] | None = None
) -> None:
    from safetensors.numpy import save_file

    with system_errors():
        save_file(
            {name: np.asarray(array, order="C") for name, array in tensors.items()}, file, metadata
        )
    sync(file)


def hash_weights(weights: Weights, afresh: bool = False) -> str:
    """Return a hash of the values alone, whichever files hold them.

    That reads them all, so it is remembered until a file is written to, or `afresh` is set.
    """
    files = sorted({tensor.file for tensor in weights.values()})
    stamps = [(file, stamp_of(file)) for file in files]
    places = [(name, tensor.file, tensor.offset) for name, tensor in weights.items()]
    key = digest(stamps, places)
    memo = recall_hashes(key)
    if memo and not afresh:
        return memo["sha256"]

    hasher = hashlib.sha256()
    for name, tensor in sorted(weights.items()):
        hasher.update(name.encode())
        hasher.update(tensor.read().data)
    fresh = {"sha256": hasher.hexdigest()}
    if fresh != memo:
        remember_hashes(key, fresh)
    return fresh["sha256"]
