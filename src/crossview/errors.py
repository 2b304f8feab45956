"""Expected failures. Each message is one sentence that a user can act on."""

import contextlib
from collections.abc import Iterator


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


class NotFoundError(UsageError):
    """An id names nothing in the index."""


class DownloadError(CrossviewError):
    """A model is not here yet, and cannot be fetched."""


@contextlib.contextmanager
def needs_extra(extra: str, feature: str) -> Iterator[None]:
    """Around the imports that only an extra installs."""
    try:
        yield
    except ImportError:
        raise CrossviewError(
            f'{feature} needs the {extra} extra; in crossview\'s folder, run pip install ".[{extra}]".'
        ) from None
