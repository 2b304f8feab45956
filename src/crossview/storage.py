"""Where crossview keeps its own files, and how it writes them so that none is left half written."""

import contextlib
import errno
import functools
import hashlib
import json
import os
import reprlib
import shutil
import time
import unicodedata
import uuid
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import platformdirs

from crossview.errors import UsageError

# Every folder that crossview writes holds this file, so that a scan can pass over it.
OWN_FOLDER_MARK = ".crossview"

PathLike = str | os.PathLike[str]
Result = TypeVar("Result")

# Windows refuses to replace a file that anyone has open, and to open one that is being replaced.
# A search or a virus scanner lets go of it soon.
_REPLACE_PATIENCE_S = 5.0
_READ_PATIENCE_S = 0.5
_RETRY_PAUSE_S = 0.01


def absolute(path: PathLike) -> Path:
    """Return the real path of what a user gave: absolute, with `~` and links resolved.

    It is spelled as on the disk, so that one file has one path.
    """
    _check_path(path)
    return spelled_as_on_disk(os.path.realpath(os.path.expanduser(path)))


def spelled_as_on_disk(path: PathLike) -> Path:
    """Return an absolute path with each name as its folder lists it. Links are not resolved.

    macOS, Windows and many shares open a file whatever the case of its name, and macOS also however
    its accents are encoded. A name that does not exist stays as it is.
    """
    spelled, *names = Path(path).parts
    for name in names:
        spelled = os.path.join(spelled, _listed_name(spelled, name))
    return Path(spelled)


def _listed_name(folder: str, name: str) -> str:
    # Listing a folder is slow, and needless if the file answers to no other spelling.
    encodings = [unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)]
    other_spellings = {name.swapcase(), *encodings} - {name}
    if not any(os.path.lexists(os.path.join(folder, other)) for other in other_spellings):
        return name
    try:
        os.lstat(os.path.join(folder, name))
        listing = _names_by_folded_name(folder, os.stat(folder).st_mtime_ns)
    except OSError:
        return name
    alike = listing.get(_folded(name), [name])
    return name if name in alike else alike[0]


@functools.lru_cache(maxsize=32)
def _names_by_folded_name(folder: str, mtime_ns: int) -> dict[str, list[str]]:
    """List a folder. The time serves only as a part of the cache's key."""
    listing: dict[str, list[str]] = {}
    for name in os.listdir(folder):
        listing.setdefault(_folded(name), []).append(name)
    return listing


def _folded(name: str) -> str:
    return unicodedata.normalize("NFD", name).casefold()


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


def _patiently(action: Callable[[], Result], patience_s: float) -> Result:
    """Call `action`, and try again for a while if it is refused permission."""
    deadline = time.monotonic() + patience_s
    while True:
        try:
            return action()
        except PermissionError:
            if time.monotonic() > deadline:
                raise
            time.sleep(_RETRY_PAUSE_S)


def read_bytes(path: Path) -> bytes:
    """Return the bytes of a file that somebody may be replacing right now."""
    return _patiently(path.read_bytes, _READ_PATIENCE_S)


def move_over(source: Path, target: Path) -> None:
    """Put a file in the place of another, which somebody may be reading right now."""
    _patiently(lambda: source.replace(target), _REPLACE_PATIENCE_S)


def read_json(path: Path) -> Any:
    """Return the value in a JSON file."""
    return json.loads(read_bytes(path))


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
        move_over(draft, target)
        sync_folder(target.parent)
    finally:
        draft.unlink(missing_ok=True)
