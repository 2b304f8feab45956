"""Expected failures. Each message is one sentence that a user can act on."""

import contextlib
import errno
import importlib.util
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_MAKE_ROOM, _MAKE_WRITABLE = (
    "free some space and run this again",
    "make it writable, or choose another place",
)
REMEDIES = {errno.ENOSPC: _MAKE_ROOM, errno.EDQUOT: _MAKE_ROOM, errno.EROFS: _MAKE_WRITABLE}
REMEDIES[errno.EACCES] = "change its permissions, or choose another place"


class CrossviewError(Exception):
    """The work could not be finished. The command line exits with 1."""


class UsageError(CrossviewError, ValueError):
    """The request itself is wrong. The command line exits with 2."""


class UnreadableError(CrossviewError):
    """One media file cannot be read; `cause` says why."""

    def __init__(self, path: object, cause: str) -> None:
        super().__init__(f"Cannot read {path}: {cause}.")
        self.path, self.cause = path, cause

    def __reduce__(self) -> tuple[type, tuple[object, str]]:
        return type(self), (self.path, self.cause)


class Failure(NamedTuple):
    """An unreadable file, in a report of work that went on without it."""

    path: Path
    cause: str


class NotFoundError(UsageError):
    """An id names nothing in the index."""


class DownloadError(CrossviewError):
    """A model is not here yet, and cannot be fetched."""


def explained(error: OSError) -> str:
    """The system's words, and what to do about them."""
    return "; ".join(filter(None, [error.strerror or str(error), REMEDIES.get(error.errno or 0)]))


@contextlib.contextmanager
def system_errors() -> Iterator[None]:
    """Around a library that is written in Rust, and passes on a full disk as words in an error of its own."""
    try:
        yield
    except Exception as error:
        if found := re.search(r"\(os error (\d+)\)|Os \{ code: (\d+)", str(error)):
            raise OSError(number := int(found[1] or found[2]), os.strerror(number)) from None
        raise


# The packages by which each of pip's extras is known to be installed.
_EXTRAS = {
    "torch": ("torch", "transformers"),
    "speech": ("torch", "transformers"),
    "train": ("torch", "transformers", "accelerate", "matplotlib", "tensorboard"),
    "cluster": ("ray",),
}


def has_extra(extra: str) -> bool:
    """Tell whether an extra is installed, without the seconds that importing it would take."""
    return all(importlib.util.find_spec(package) for package in _EXTRAS[extra])


def require_extra(extra: str, feature: str) -> None:
    """Say which `pip install` a feature needs. Call it before any work is done."""
    if not has_extra(extra):
        raise CrossviewError(
            f"{feature} needs the {extra} extra; "
            f'in crossview\'s folder, run pip install ".[{extra}]".'
        )
