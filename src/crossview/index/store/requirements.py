"""What LanceDB needs of a CPU and of a folder.

Both are checked beforehand, as LanceDB would crash or fail with an obscure message.
"""

import errno
import os
import platform
import uuid
from pathlib import Path

import numpy as np

from crossview.errors import CrossviewError, UsageError, explained
from crossview.storage import OWN_FOLDER_MARK, check_own_folder, make_folder

# These say that nothing can be written, and not that the file system lacks hard links.
_CANNOT_WRITE_ERRORS = (errno.EACCES, errno.ENOSPC, errno.EDQUOT)


def check_cpu() -> None:
    """Refuse a CPU on which the installed build of LanceDB would crash."""
    if not _lacks_avx2():
        return
    from importlib.metadata import distributions

    if not any(distributions(name="lancedb-compat")):
        raise CrossviewError(
            "This CPU lacks AVX2, which LanceDB needs; "
            "run pip uninstall lancedb, then pip install lancedb-compat."
        )


def _lacks_avx2() -> bool:
    features = np._core._multiarray_umath.__cpu_features__  # type: ignore[attr-defined]
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    return is_x86 and not features["X86_V3"]  # this level is AVX2 and the extensions of its time


def claim_folder(folder: Path) -> None:
    """Make an index's folder if need be, mark it as ours, and check that it can be written."""
    check_own_folder(folder)
    mark = folder / OWN_FOLDER_MARK
    is_new = not mark.exists() and not (folder / "index.json").exists()
    if is_new and _is_occupied(folder):
        raise UsageError(f"{folder} holds other files; give the index a folder of its own.")
    try:
        make_folder(folder, mode=0o700)  # thumbnails and paths are private
        mark.touch()
        _check_hard_links(folder, mark)
    except OSError as error:
        raise CrossviewError(f"Cannot write the index {folder}: {explained(error)}.") from None


def _is_occupied(folder: Path) -> bool:
    """Tell whether this is a file, or a folder that holds anything but hidden files."""
    return folder.is_file() or any(folder.glob("[!.]*"))


def _check_hard_links(folder: Path, existing_file: Path) -> None:
    link = folder / f".link-{uuid.uuid4().hex}"
    try:
        os.link(existing_file, link)
    except OSError as error:
        if error.errno in _CANNOT_WRITE_ERRORS:
            raise
        raise CrossviewError(
            f"{folder} is on a file system without hard links, such as exFAT, "
            "which the index needs; choose another place with --index."
        ) from None
    link.unlink()
