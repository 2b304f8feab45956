"""What LanceDB needs of a CPU and a folder. It is checked beforehand, as LanceDB would crash or fail obscurely."""

import errno
import os
import platform
import uuid
from pathlib import Path

import numpy as np

from crossview.errors import CrossviewError, UsageError, explained
from crossview.storage import OWN_FOLDER_MARK, check_own_folder, make_folder


def check_cpu() -> None:
    features = np._core._multiarray_umath.__cpu_features__  # type: ignore[attr-defined]
    if (
        platform.machine().lower() in ("x86_64", "amd64") and not features["X86_V3"]
    ):  # AVX2 and its peers
        from importlib.metadata import distributions

        if not any(distributions(name="lancedb-compat")):
            raise CrossviewError(
                "This CPU lacks AVX2, which LanceDB needs; run pip uninstall lancedb, then pip install lancedb-compat."
            )


def claim_folder(folder: Path) -> None:
    """Make it if need be, and see that it can be written as an index is."""
    mark, link = folder / OWN_FOLDER_MARK, folder / f".link-{uuid.uuid4().hex}"
    check_own_folder(folder)
    is_new = not mark.exists() and not (folder / "index.json").exists()
    if is_new and (folder.is_file() or any(folder.glob("[!.]*"))):
        raise UsageError(f"{folder} holds other files; give the index a folder of its own.")
    try:
        make_folder(folder, mode=0o700)  # thumbnails and places are private
        mark.touch()
        try:
            os.link(mark, link)
        except OSError as error:
            if error.errno in (errno.EACCES, errno.ENOSPC, errno.EDQUOT):
                raise
            raise CrossviewError(
                f"{folder} is on a file system without hard links, such as exFAT, which the index needs; "
                "choose another place with --index."
            ) from None
        link.unlink()
    except OSError as error:
        raise CrossviewError(f"Cannot write the index {folder}: {explained(error)}.") from None
