"""Models from the Hugging Face hub: downloading, finding and checking their files."""

import contextlib
import hashlib
import os
import re
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from typing import Any, ClassVar

from crossview.checksums import stamp_of
from crossview.errors import CrossviewError, DownloadError, explained
from crossview.models.checkpoints import TOKENIZER_FILES, checkpoint_tensors
from crossview.models.memos import recall_hashes, remember_hashes
from crossview.progress import Bar, say
from crossview.storage import cache_folder, cache_root, digest, read_json, write_json

_HUB_FILES = ["*config.json", "model*.safetensors", "*token*.json", *TOKENIZER_FILES]
_NO_CONNECTION = "the hub cannot be reached, or the connection broke; run this again"
_BLOB_NAME = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")

Check = Callable[[Path, str], object]  # raises if the files of a folder are not a whole model


def has_tensors(folder: Path, name: str) -> object:
    return checkpoint_tensors(folder)


def sound_snapshot(name: str, check: Check = has_tensors, download: bool = True) -> Path:
    """Return the checked folder of a hub model. Only its first use goes online."""
    folder = downloaded(name, check)
    if folder:
        _refuse_damage(folder)
        return folder
    incomplete = _local_snapshot(name)
    if incomplete:  # the client would not download a damaged file again
        _refuse_damage(incomplete)
    if not download:
        raise DownloadError(f"{name} has not been downloaded.")
    return _download(name, check)


def downloaded(name: str, check: Check = has_tensors) -> Path | None:
    """Return a name's folder if all its files are here. A receipt spares the client's import."""
    files = read_receipt(cache_root() / "downloads" / digest(name))
    if files and all(os.path.exists(file) for file in files):
        return files[0].parent
    folder = _local_snapshot(name)
    if folder:
        with contextlib.suppress(OSError, KeyError, ValueError, CrossviewError):  # it was cut short
            _accept(folder, name, check)
            return folder
    return None


def read_receipt(receipt: Path) -> list[Path] | None:
    """Return the files of one download, or None if the receipt is absent or damaged."""
    try:
        saved = read_json(receipt)
    except (OSError, ValueError):
        return None
    if not isinstance(saved, list) or not all(isinstance(file, str) for file in saved):
        return None
    return [Path(file) for file in saved] or None


def damaged_downloads(folder: Path, afresh: bool = False) -> list[Path]:
    """Return the files of a snapshot that are not what the hub gave, at the ends of their links.

    A file that was found sound is read again only after a write to it, unless `afresh` is set.
    """
    key = digest("snapshot", folder)
    earlier = recall_hashes(key) or {}
    now = dict(earlier)
    damaged = []
    for file in filter(Path.is_file, _needed_files(folder)):
        stamp = list(stamp_of(file))
        known = earlier.get(file.name, {})
        if known.get("stamp") == stamp and not afresh:
            continue
        # Where the client cannot make links, the hash that we saw first is all there is to go by.
        expected = _published_hash(file) or known.get("hash") or _sha256(file)
        if _has_hash(file, expected):
            now[file.name] = {"hash": expected, "stamp": stamp}
        else:
            now[file.name] = {"hash": expected}
            damaged.append(file.resolve())
    if now != earlier:
        remember_hashes(key, now)
    return damaged


def download_damage(file: Path) -> str:
    return f"The downloaded model file {file} is damaged; delete it, and its next use downloads it again."


def _refuse_damage(folder: Path) -> None:
    damaged = damaged_downloads(folder)
    if damaged:
        raise CrossviewError(download_damage(damaged[0]))


def _needed_files(folder: Path) -> list[Path]:
    """Other programs may have downloaded more files into the same snapshot."""
    return [file for file in sorted(folder.iterdir()) if any(map(file.match, _HUB_FILES))]


def _published_hash(file: Path) -> str | None:
    """The client links each file to a blob, which is named after the hub's hash of it."""
    if not file.is_symlink():
        return None
    blob = file.readlink()
    if blob.parent.name == "blobs" and _BLOB_NAME.fullmatch(blob.name):
        return blob.name
    return None


def _has_hash(file: Path, expected: str) -> bool:
    """The hub hashes large files with SHA-256, and others as git does. Mirrors may use SHA-1."""
    if len(expected) == 64:
        return _sha256(file) == expected
    data = file.read_bytes()
    git_header = b"blob %d\0" % len(data)
    return expected in (hashlib.sha1(git_header + data).hexdigest(), hashlib.sha1(data).hexdigest())


def _sha256(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _accept(folder: Path, name: str, check: Check) -> None:
    """Write the receipts of a whole model. Raises FileNotFoundError if a file is missing."""
    for file in _needed_files(folder):
        file.stat()  # a link outlasts the blob that it led to
    check(folder, name)
    files = [str(file) for file in folder.iterdir() if file.is_file()]
    with contextlib.suppress(OSError):  # without a receipt, the client is asked each time
        for alias in (name, f"{name.partition('@')[0]}@{folder.name}"):
            write_json(cache_folder("downloads") / digest(alias), files)


def _local_snapshot(name: str) -> Path | None:
    try:
        return _fetch(name, offline=True)
    except (OSError, ValueError):
        return None


def _download(name: str, check: Check) -> Path:
    say(f"Downloading {name.partition('@')[0]}, once.")
    try:
        folder = _fetch(name, offline=False)
    except Exception as error:  # the client passes on the errors of its transports too
        raise DownloadError(f"Cannot download {name}: {_why_not_downloaded(error)}.") from None
    _refuse_damage(folder)
    try:
        _accept(folder, name, check)
    except FileNotFoundError:  # with no connection, the client hands back whatever part it has
        raise DownloadError(f"Cannot download {name}: {_NO_CONNECTION}.") from None
    return folder


def _why_not_downloaded(error: BaseException) -> str:
    from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled

    # The client wraps most answers of the hub in an error about its own cache.
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, HfHubHTTPError):
            return _why_refused(cause)
        if isinstance(cause, OfflineModeIsEnabled):
            return "HF_HUB_OFFLINE forbids downloads; unset it for this first use"
        cause = cause.__cause__
    if isinstance(error, OSError) and error.strerror:
        return explained(error)
    return _NO_CONNECTION


def _why_refused(error: Any) -> str:
    """Put the hub's answer into words. Only a passing fault is worth running the command again."""
    from huggingface_hub.errors import GatedRepoError, RevisionNotFoundError

    status = error.response.status_code
    if isinstance(error, GatedRepoError):
        return "the hub refuses it, as it is gated; accept its terms on its page, and set HF_TOKEN"
    if isinstance(error, RevisionNotFoundError):
        return "the hub has no such revision of it; check what follows the @"
    if status == HTTPStatus.NOT_FOUND:
        return "the hub has no such model; check its name"
    if status == HTTPStatus.UNAUTHORIZED:  # the hub does not tell a stranger which of the two it is
        return (
            "the hub has no such model, or refuses it as private; check its name, or set HF_TOKEN"
        )
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        return f"the hub has had too many requests (HTTP {status}); wait some minutes and run this again"
    if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.REQUEST_TIMEOUT:
        return (
            f"the hub cannot be reached, as its server fails (HTTP {status}); run this again later"
        )
    return f"the hub refused the request (HTTP {status}); check HF_TOKEN, HF_ENDPOINT and any proxy"


class _DownloadBar(Bar):
    """The hub's client opens three bars. Only one has a total that holds: that of the bytes written."""

    opened: ClassVar[list[Bar]] = []  # it does not close them

    def __init__(self, iterable: Any = None, desc: str = "", **options: Any) -> None:
        is_extra = desc.startswith(("Fetching", "Downloading bytes"))
        options = {
            key: value
            for key, value in options.items()
            if key not in ("name", "bar_format", "disable")
        }
        super().__init__(iterable, "Downloading", disable=is_extra, delay=0, **options)
        self.opened.append(self)

    def set_description(self, *_: Any, **__: Any) -> None:
        pass

    set_postfix_str = set_description


def _fetch(name: str, offline: bool) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import logging

    logging.set_verbosity_error()
    repository, _, revision = name.partition("@")
    options: dict[str, Any] = {
        "allow_patterns": _HUB_FILES,
        "local_files_only": offline,
        "tqdm_class": _DownloadBar,
    }
    try:
        return Path(snapshot_download(repository, revision=revision or None, **options))
    finally:
        while _DownloadBar.opened:
            _DownloadBar.opened.pop().close()
