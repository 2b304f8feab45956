"""Named arrays in one Arrow file, which opens at once whatever its size: only the pages that are touched are read."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from crossview.storage import replacing

Arrays = dict[str, Any]  # NumPy arrays, Arrow arrays, and values that JSON can hold


def save_arrays(file: Path, arrays: Mapping[str, Any]) -> None:
    columns, forms, plain = {}, {}, {}
    for name, value in arrays.items():
        if isinstance(value, np.ndarray):
            forms[name] = value.dtype.str, value.shape
            value = pa.array(np.ascontiguousarray(value).reshape(-1).view(np.uint8))
        if isinstance(value, pa.ChunkedArray):
            value = value.combine_chunks()
        if isinstance(value, pa.Array):
            columns[name] = pa.LargeListArray.from_arrays([0, len(value)], value)
        else:
            plain[name] = value
    batch = pa.record_batch(columns, metadata={"notes": json.dumps([forms, plain])})
    with (
        replacing(file) as draft,
        pa.OSFile(str(draft), "wb") as sink,
        pa.ipc.new_file(sink, batch.schema) as writer,
    ):
        writer.write_batch(batch)


def open_arrays(file: Path) -> Arrays:
    batch = pa.ipc.open_file(pa.memory_map(str(file))).get_batch(0)
    forms, arrays = json.loads(batch.schema.metadata[b"notes"])
    for name, column in zip(batch.schema.names, batch.columns):
        arrays[name] = column.values
        if name in forms:
            dtype, shape = forms[name]
            arrays[name] = np.ndarray(shape, dtype, column.values.buffers()[1])
    return arrays


def prefixed(prefix: str, arrays: Mapping[str, Any]) -> Arrays:
    return {f"{prefix}.{name}": value for name, value in arrays.items()}


def section(prefix: str, arrays: Mapping[str, Any]) -> Arrays:
    """What `prefixed` was given."""
    return {
        name.removeprefix(f"{prefix}."): value
        for name, value in arrays.items()
        if name.startswith(f"{prefix}.")
    }
