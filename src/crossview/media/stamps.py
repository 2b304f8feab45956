"""A file's inode and its time of last change, which not every system gives in `os.stat`."""

import contextlib
import ctypes
import functools
import marshal
import os
import sys
from collections.abc import Sequence
from typing import Any

from crossview.media.placeholders import is_placeholder
from crossview.storage import PathLike

_IS_WINDOWS = sys.platform == "win32"
_MARSHAL_VERSION = 2  # later ones write equal numbers differently, by who else refers to them
_INODE_MASK = 2**63 - 1  # so that an inode fits a signed 64-bit column

_FILE_READ_ATTRIBUTES = 0x80  # asking for no more than this never collides with another program
_FILE_SHARE_ALL = 0x7
_OPEN_EXISTING = 3
_FILE_BASIC_INFO = 0
_INVALID_HANDLE = ctypes.c_void_p(-1).value
# Windows counts time in ticks since the year 1601.
_NS_PER_TICK = 100
_TICKS_UNTIL_1970 = 116_444_736_000_000_000


def inode_of(status: os.stat_result) -> int:
    """Return a file's inode, or 0 if its file system has none, as WebDAV and SSHFS on Windows."""
    inode = status.st_ino & _INODE_MASK
    return 0 if inode == _INODE_MASK else inode  # all bits set is another way to say "none"


def change_time_ns(path: PathLike, status: os.stat_result) -> int:
    """Return when a file last changed, even if its modification time was then put back.

    On Windows, `st_ctime` is when the file was created, so the system is asked separately. Where it
    keeps no such time, as on FAT, the time of creation has to do.
    """
    if not _IS_WINDOWS or is_placeholder(status):
        return status.st_ctime_ns
    ticks = _windows_change_ticks(path)
    if ticks <= _TICKS_UNTIL_1970:
        return status.st_ctime_ns
    return (ticks - _TICKS_UNTIL_1970) * _NS_PER_TICK


def stamps_in(folder: str, names: Sequence[str]) -> bytes:
    """Return the sizes and times of many files in one folder, packed to be hashed."""
    numbers: list[int] = []
    if _IS_WINDOWS:
        for path in (os.path.join(folder, name) for name in names):
            with contextlib.suppress(OSError):  # whoever reads the file will say why
                status = os.stat(path)
                numbers += (status.st_size, status.st_mtime_ns, change_time_ns(path, status))
        return marshal.dumps(numbers, _MARSHAL_VERSION)

    # Through the folder's descriptor, the system need not follow the whole path for each file.
    descriptor = os.open(folder, os.O_RDONLY)
    for name in names:
        try:
            status = os.stat(name, dir_fd=descriptor)
        except OSError:
            continue
        numbers += (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    os.close(descriptor)
    return marshal.dumps(numbers, _MARSHAL_VERSION)


class _FileBasicInfo(ctypes.Structure):
    """The FILE_BASIC_INFO of Windows."""

    _fields_ = (
        ("CreationTime", ctypes.c_int64),
        ("LastAccessTime", ctypes.c_int64),
        ("LastWriteTime", ctypes.c_int64),
        ("ChangeTime", ctypes.c_int64),
        ("FileAttributes", ctypes.c_uint32),
    )


def _windows_change_ticks(path: PathLike) -> int:
    """Return a file's ChangeTime, or 0 if Windows does not tell it."""
    kernel = _windows_kernel()
    opened = kernel.CreateFileW(
        os.fspath(path), _FILE_READ_ATTRIBUTES, _FILE_SHARE_ALL, None, _OPEN_EXISTING, 0, None
    )
    if opened == _INVALID_HANDLE:
        return 0
    handle = ctypes.c_void_p(opened)
    info = _FileBasicInfo()  # a call that fails leaves it at zero
    try:
        size = ctypes.sizeof(info)
        kernel.GetFileInformationByHandleEx(handle, _FILE_BASIC_INFO, ctypes.pointer(info), size)
    finally:
        kernel.CloseHandle(handle)
    return info.ChangeTime


@functools.cache
def _windows_kernel() -> Any:
    kernel = vars(ctypes)["WinDLL"]("kernel32")  # only on Windows does ctypes have this name
    kernel.CreateFileW.restype = ctypes.c_void_p  # or a handle would be cut to 32 bits
    return kernel
