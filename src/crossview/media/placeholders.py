"""Telling a *placeholder*: a file of iCloud or OneDrive that is only in the cloud.

Its name, size and times are on the disk. Reading it makes the system download it. A folder can be
one too, and then listing it does. Before macOS 14, iCloud instead replaced a.jpg by a *stub* named
.a.jpg.icloud.
"""

import os
from pathlib import Path

ONLY_IN_CLOUD = "it is only in the cloud"

_STUB_SUFFIX = ".icloud"
_MACOS_DATALESS = 0x40000000  # SF_DATALESS, in `st_flags`
# FILE_ATTRIBUTE_RECALL_ON_DATA_ACCESS, FILE_ATTRIBUTE_RECALL_ON_OPEN and FILE_ATTRIBUTE_OFFLINE.
_WINDOWS_NOT_ON_DISK = 0x400000 | 0x40000 | 0x1000


def is_placeholder(status: os.stat_result) -> bool:
    """Tell from the result of `os.stat` whether reading the file would download it."""
    if getattr(status, "st_flags", 0) & _MACOS_DATALESS:
        return True
    return bool(getattr(status, "st_file_attributes", 0) & _WINDOWS_NOT_ON_DISK)


def is_in_cloud(path: Path) -> bool:
    """Tell whether the file at this path has left the disk for the cloud, in whichever way."""
    try:
        return is_placeholder(os.stat(path))
    except OSError:
        has_stub = os.path.exists(path.parent / f".{path.name}{_STUB_SUFFIX}")
        return has_stub or _is_below_a_placeholder(path)


def name_behind_stub(name: str) -> str | None:
    """Return the name of the file that a stub stands for, or None if this is no stub's name."""
    if name.startswith(".") and name.endswith(_STUB_SUFFIX):
        return name[1:].removesuffix(_STUB_SUFFIX)
    return None


def _is_below_a_placeholder(path: Path) -> bool:
    """Tell whether the nearest folder above the path that can be seen is only in the cloud."""
    for folder in path.parents:
        try:
            return is_placeholder(os.stat(folder))
        except OSError:
            continue
    return False
