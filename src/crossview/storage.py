"""Where crossview keeps its own files, and how it writes them so that none is left half written."""

import contextlib
import errno
import hashlib
import json
import os
import reprlib
import shutil
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import platformdirs

from crossview.errors import UsageError

# Every folder that crossview writes holds this file, so that a scan can pass over it.
OWN_FOLDER_MARK = ".crossview"

PathLike = str | os.PathLike[str]


def absolute(path: PathLike) -> Path:
    """Return the real path of what a user gave: absolute, with `~` and links resolved."""
    _check_path(path)
    return Path(os.path.realpath(os.path.expanduser(path)))


def listed(paths: PathLike | Iterable[PathLike]) -> list[PathLike]:
    """Return an argument that may be one path or several as a list of paths."""
    is_single = isinstance(paths, str | bytes | os.PathLike)
    path_list: list[Any]
    if isinstance(paths, Iterable) and not is_single:
        path_list = list(paths)
    else:
        path_list = [paths]
    for path in path_list:
        _check_path(path)
    return path_list


def _check_path(path: object) -> None:
    text = os.fspath(path) if isinstance(path, os.PathLike) else path
    if not isinstance(text, str) or "\0" in text:
        raise UsageError(f"{reprlib.repr(path)} is not a path; give a string or a pathlib.Path.")


def index_location(given: PathLike | None) -> Path:
    """Return the index's folder: the given one, or else CROSSVIEW_INDEX, or else the default."""
    if given is not None:
        return absolute(given)
    from_environment = os.environ.get("CROSSVIEW_INDEX")
    if from_environment:
        return absolute(from_environment)
    return absolute(platformdirs.user_data_path("crossview") / "index")


def cache_root() -> Path:
    """Return the folder of all caches: CROSSVIEW_CACHE, or else the system's place for them."""
    from_environment = os.environ.get("CROSSVIEW_CACHE")
    if from_environment:
        return absolute(from_environment)
    return absolute(platformdirs.user_cache_path("crossview"))


def cache_folder(name: str) -> Path:
    """Return a folder for things that can be computed again, and make it if it is missing."""
    root = cache_root()
    folder = root / name
    if not folder.is_dir():
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(exist_ok=True)
        (folder / OWN_FOLDER_MARK).touch()
    return folder


def digest(*values: Any) -> str:
    """Return a short, stable name for plain JSON values, paths and bytes.

    Anything else raises a TypeError, because how it prints would change with the code.
    """

    def as_text(value: object) -> str:
        if isinstance(value, os.PathLike | bytes):
            return str(value)
        raise TypeError(f"A {type(value).__name__} is not plain JSON; give digest its stored form.")

    text = json.dumps(values, sort_keys=True, default=as_text)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def printable(value: object) -> str:
    """Return the value as text, with a question mark for whatever is not valid UTF-8.

    A file's name need not be valid UTF-8, but JSON and our tables have to be.
    """
    return str(value).encode(errors="replace").decode()


def check_own_folder(folder: Path) -> None:
    """Refuse a folder for an index or a model if its path is not valid UTF-8.

    The libraries that write there take only text for a path.
    """
    if printable(folder) != str(folder):
        raise UsageError(f"The path {folder} is not valid UTF-8; choose another place.")


def read_json(path: Path) -> Any:
    """Return the value in a JSON file."""
    return json.loads(path.read_bytes())


def read_derived(path: Path) -> Any:
    """Read a JSON file that can be made again. Return None if it is absent or damaged."""
    try:
        return read_json(path)
    except (FileNotFoundError, ValueError):
        return None


def sync(file: Path) -> None:
    """Wait until the file is on the disk, before something that refers to it is written."""
    with file.open("rb+") as written:
        os.fsync(written.fileno())


def sync_folder(folder: Path) -> None:
    """Wait until the names in a folder are on the disk.

    Without this, a power cut can undo a rename or a deletion.
    """
    if os.name == "nt":  # Windows cannot open a folder, and NTFS journals its names
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        # EINVAL is how a network share says that it has nothing to force.
        if error.errno != errno.EINVAL:
            raise
    finally:
        os.close(descriptor)


def make_folder(folder: Path, mode: int = 0o777) -> None:
    """Make a folder and any that are missing above it, so that they outlast a power cut."""
    missing = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(mode, parents=True, exist_ok=True)
    for new_folder in missing:
        sync_folder(new_folder.parent)


def write_json(path: Path, value: Any) -> None:
    """Replace a file with this value as JSON, wholly or not at all."""
    write_text(path, json.dumps(value, indent=1))


def write_text(path: Path, text: str) -> None:
    """Replace a file with this text, wholly or not at all."""
    with replacing(path) as draft:
        # In JSON, these escapes keep a file's name that is not UTF-8.
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a draft to write, which takes the place of path once it is whole and on the disk.

    If path is a link, the file that it leads to is replaced. That file's permissions are kept.
    """
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        if target.exists():
            # This comes before any writing, so that a private file is never readable by others.
            draft.touch(0o600)
        yield draft
        sync(draft)
        with contextlib.suppress(FileNotFoundError):
            shutil.copymode(target, draft)
        draft.replace(target)
        sync_folder(target.parent)
    finally:
        draft.unlink(missing_ok=True)
