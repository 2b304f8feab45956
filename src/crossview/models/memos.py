"""Small JSON files in the cache. Each has a checksum, and a damaged one counts as absent."""

import contextlib
import json
from pathlib import Path
from typing import Any

from crossview.checksums import checksum_of
from crossview.storage import cache_folder, cache_root, read_json, write_json

Memo = dict[str, Any]

_SEAL = "seal"  # the key that holds the checksum of all the others


def read_sealed(file: Path) -> Memo | None:
    """Return what `write_sealed` wrote, or None if that is absent or damaged."""
    try:
        saved = read_json(file)
    except (OSError, ValueError):
        return None
    if not isinstance(saved, dict):
        return None
    seal = saved.pop(_SEAL, None)
    if seal != _seal_of(saved):
        return None
    return saved


def write_sealed(file: Path, memo: Memo) -> None:
    """Write a memo together with its checksum."""
    write_json(file, memo | {_SEAL: _seal_of(memo)})


def is_damaged(file: Path) -> bool:
    """Tell whether a memo is damaged. That of an earlier release, which has no seal, is not."""
    try:
        saved = read_json(file)
    except FileNotFoundError:
        return False
    except (OSError, ValueError):
        return True
    has_seal = isinstance(saved, dict) and _SEAL in saved
    return has_seal and read_sealed(file) is None


def recall_hashes(key: str) -> Memo | None:
    """Return what `remember_hashes` kept under a key, if it is still there."""
    return read_sealed(cache_root() / "hashes" / key)


def remember_hashes(key: str, memo: Memo) -> None:
    """Keep the outcome of reading large files. With a read-only cache, they are read again."""
    with contextlib.suppress(OSError):
        write_sealed(cache_folder("hashes") / key, memo)


def _seal_of(memo: Memo) -> str:
    return checksum_of(json.dumps(memo, sort_keys=True).encode())
