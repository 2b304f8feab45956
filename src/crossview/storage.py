"""Where crossview keeps its own files, and how it writes them so that a kill leaves no half file."""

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
    _check_path(path)
    return Path(os.path.realpath(os.path.expanduser(path)))


def listed(paths: PathLike | Iterable[PathLike]) -> list[PathLike]:
    """Of an argument that is one path or several."""
    is_several = isinstance(paths, Iterable) and not isinstance(paths, str | bytes | os.PathLike)
    several: list[Any] = list(paths) if is_several else [paths]  # type: ignore[arg-type]
    for path in several:
        _check_path(path)
    return several


def _check_path(path: object) -> None:
    spelled = os.fspath(path) if isinstance(path, os.PathLike) else path
    if not isinstance(spelled, str) or "\0" in spelled:
        raise UsageError(f"{reprlib.repr(path)} is not a path; give a string or a pathlib.Path.")


def index_location(given: PathLike | None) -> Path:
    default = (
        os.environ.get("CROSSVIEW_INDEX") or platformdirs.user_data_path("crossview") / "index"
    )
    return absolute(default if given is None else given)


def cache_root() -> Path:
    return absolute(os.environ.get("CROSSVIEW_CACHE") or platformdirs.user_cache_path("crossview"))


def cache_folder(name: str) -> Path:
    """A folder for things that can be computed again."""
    root = cache_root()
    if not (root / name).is_dir():
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        (root / name).mkdir(exist_ok=True)
        (root / name / OWN_FOLDER_MARK).touch()
    return root / name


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
    """A file's name need not be valid UTF-8, but JSON and our tables have to be."""
    return str(value).encode(errors="replace").decode()


def check_own_folder(folder: Path) -> None:
    """For an index or a model. The libraries that write there take only text for a path."""
    if printable(folder) != str(folder):
        raise UsageError(f"The path {folder} is not valid UTF-8; choose another place.")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def read_derived(path: Path) -> Any:
    """Of a file that can be made again: None if it is absent or damaged."""
    try:
        return read_json(path)
    except (FileNotFoundError, ValueError):
        return None


def sync(file: Path) -> None:
    """Wait until the file is on the disk, before something that refers to it is written."""
    with file.open("rb+") as written:
        os.fsync(written.fileno())


def sync_folder(folder: Path) -> None:
    """Wait until the names in a folder are on the disk. Without this, a power cut can undo a rename or a deletion."""
    if os.name == "nt":  # Windows cannot open a folder, and NTFS journals its names
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if (
            error.errno != errno.EINVAL
        ):  # which is how a network share says that it has nothing to force
            raise
    finally:
        os.close(descriptor)


def make_folder(folder: Path, mode: int = 0o777) -> None:
    """Make a folder and any that are missing above it, so that they outlast a power cut."""
    missing = [each for each in (folder, *folder.parents) if not each.exists()]
    folder.mkdir(mode, parents=True, exist_ok=True)
    for each in missing:
        sync_folder(each.parent)


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1))


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(
            text, "utf-8", "backslashreplace"
        )  # which in JSON keeps a name that is not UTF-8


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a draft to write, which takes the place of path once it is whole and on the disk.

    If path is a link, the file that it leads to is replaced. That file's permissions are kept.
    """
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        if (
            target.exists()
        ):  # before anything is written, so that a private file is never readable by others
            draft.touch(0o600)
        yield draft
        sync(draft)
        with contextlib.suppress(FileNotFoundError):
            shutil.copymode(target, draft)
        draft.replace(target)
        sync_folder(target.parent)
    finally:
        draft.unlink(missing_ok=True)
