"""Read the paths that clients send. JSON is text, but a file's name need not be valid UTF-8."""

import os
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit
from urllib.request import url2pathname

from crossview.errors import UsageError
from crossview.storage import printable


def parse_path(text: str) -> Path:
    """Return the file that a whole path names, or a file: URI, which can spell any bytes."""
    text = text.strip().strip("\"'")  # file managers copy a path with quotes
    if text.startswith("file:///"):
        path = _from_uri(text)
        _check_whole_path(path)
        return path
    path = Path(os.path.expanduser(text))
    _check_whole_path(path)
    return _as_on_disk(path)


def _check_whole_path(path: Path) -> None:
    if not path.is_absolute() or "\0" in str(path):
        raise UsageError("Give the folder's whole path, such as ~/Pictures.")


def _from_uri(uri: str) -> Path:
    quoted = urlsplit(uri).path
    if os.name == "nt":
        return Path(url2pathname(quoted))
    return Path(os.fsdecode(unquote_to_bytes(quoted)))


def _as_on_disk(shown: Path) -> Path:
    """Find the file that our answers show so, with a "?" for each byte that is not text."""
    if "?" not in str(shown) or os.path.lexists(shown):
        return shown
    on_disk = Path(shown.anchor)
    for shown_name in shown.parts[1:]:
        on_disk /= _name_on_disk(on_disk, shown_name)
    return on_disk


def _name_on_disk(folder: Path, shown_name: str) -> str:
    """Return the name in the folder that is shown so. If there is none, return it as it is."""
    if "?" not in shown_name or os.path.lexists(folder / shown_name):
        return shown_name
    if not os.path.isdir(folder):
        return shown_name
    matches = [name for name in os.listdir(folder) if printable(name) == shown_name]
    if len(matches) > 1:
        raise UsageError(
            f"Several files are shown as {folder / shown_name}; "
            "give the `uri` of the one that you mean."
        )
    return matches[0] if matches else shown_name
