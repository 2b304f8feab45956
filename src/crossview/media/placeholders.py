"""Telling a *placeholder*: a file of iCloud or OneDrive that is only in the cloud.

Its name, size and times are on the disk. Reading it makes the system download it.
"""

import os

_MACOS_DATALESS = 0x40000000  # SF_DATALESS, in `st_flags`
# FILE_ATTRIBUTE_RECALL_ON_DATA_ACCESS, FILE_ATTRIBUTE_RECALL_ON_OPEN and FILE_ATTRIBUTE_OFFLINE.
_WINDOWS_NOT_ON_DISK = 0x400000 | 0x40000 | 0x1000


def is_placeholder(status: os.stat_result) -> bool:
    """Tell from the result of `os.stat` whether reading the file would download it."""
    if getattr(status, "st_flags", 0) & _MACOS_DATALESS:
        return True
    return bool(getattr(status, "st_file_attributes", 0) & _WINDOWS_NOT_ON_DISK)
