"""Checksums of the files that crossview writes, by which damage is noticed before it is served."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import xxhash

# A file is hashed block by block, so that one which only grows need not be read again from its start.
BLOCK_BYTES = 64 << 20
# Hashing this much takes about 30 ms, which a search can afford each time that it opens a file.
CHEAP_BYTES = 256 << 20
_READ_BYTES = 1 << 20

Stamp = tuple[int, int, int]  # a file's size, and the times of its last modification and change


def stamp_of(file: Path) -> Stamp:
    """Return what the file system says of a file. Any write to it changes this."""
    status = file.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def checksum_of(data: bytes | memoryview) -> str:
    return xxhash.xxh3_64_hexdigest(data)


def with_checksum(record: dict[str, Any]) -> dict[str, Any]:
    """Return a JSON object with one more key, by which `is_intact` can check the others."""
    return {**record, "checksum": checksum_of(json.dumps(record, sort_keys=True).encode())}


def is_intact(stored: object) -> bool:
    if not isinstance(stored, dict):
        return False
    record = {key: value for key, value in stored.items() if key != "checksum"}
    return with_checksum(record) == stored


@dataclass(frozen=True)
class FileChecksum:
    """The checksums of a file's bytes, and the stamp that the file had when they were taken."""

    stamp: Stamp
    blocks: tuple[str, ...]

    @classmethod
    def of(cls, file: Path, earlier: "FileChecksum | None" = None) -> Self:
        """Read a file. With `earlier`, it has only been appended to since, so its full blocks are not read again."""
        stamp = stamp_of(file)
        known = earlier.blocks[: earlier.size // BLOCK_BYTES] if earlier else ()
        new = _hash_blocks(file, len(known) * BLOCK_BYTES, stamp[0])
        return cls(stamp, (*known, *new))

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        size, mtime_ns, ctime_ns = saved["stamp"]
        return cls((size, mtime_ns, ctime_ns), tuple(saved["blocks"]))

    def to_json(self) -> dict[str, Any]:
        return {"stamp": list(self.stamp), "blocks": list(self.blocks)}

    @property
    def size(self) -> int:
        return self.stamp[0]

    def matches(self, file: Path) -> bool:
        """Read the file, and tell whether it still begins with the bytes that were checksummed."""
        try:
            return tuple(_hash_blocks(file, 0, self.size)) == self.blocks
        except FileNotFoundError:
            return False

    def matches_cheaply(self, file: Path) -> bool:
        """Do the same, but trust a large file that nothing has written to. Only a failing disk deceives this."""
        if self.size > CHEAP_BYTES and self.is_untouched(file):
            return True
        return self.matches(file)

    def is_untouched(self, file: Path) -> bool:
        try:
            return stamp_of(file) == self.stamp
        except FileNotFoundError:
            return False


def _hash_blocks(file: Path, start: int, stop: int) -> Sequence[str]:
    hashes = []
    buffer = memoryview(bytearray(_READ_BYTES))
    with file.open("rb", buffering=0) as stream:
        stream.seek(start, os.SEEK_SET)
        for block_start in range(start, stop, BLOCK_BYTES):
            hasher = xxhash.xxh3_64()
            left = min(BLOCK_BYTES, stop - block_start)
            while left > 0:
                count = stream.readinto(buffer[:left])
                if not count:  # the file was cut short, so this hash will differ
                    break
                hasher.update(buffer[:count])
                left -= count
            hashes.append(hasher.hexdigest())
    return hashes
