"""Expected failures. Each message is one sentence that a user can act on."""


class CrossviewError(Exception):
    """The work could not be finished. The command line exits with 1."""


class UsageError(CrossviewError, ValueError):
    """The request itself is wrong. The command line exits with 2."""


class UnreadableError(CrossviewError):
    """One media file cannot be read; `cause` says why."""

    def __init__(self, path: object, cause: str) -> None:
        super().__init__(f"Cannot read {path}: {cause}.")
        self.cause = cause


class NotFoundError(UsageError):
    """An id names nothing in the index."""


class DownloadError(CrossviewError):
    """A model is not here yet, and cannot be fetched."""
