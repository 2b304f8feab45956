"""Paths as clients give them. JSON is text, but a file's name need not be valid UTF-8."""

import os
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit
from urllib.request import url2pathname

from crossview.errors import UsageError
from crossview.storage import printable


def given_path(text: str) -> Path:
    """Read a whole path, or a file: URI, which can spell any bytes."""
    text = text.strip().strip("\"'")  # file managers copy a path with quotes
    is_uri = text.startswith("file:///")
    path = _from_uri(text) if is_uri else Path(os.path.expanduser(text))
    if not path.is_absolute() or "\0" in str(path):
        raise UsageError("Give the folder's whole path, such as ~/Pictures.")
    if is_uri:
        return path
    return _as_on_disk(path)


def _from_uri(uri: str) -> Path:
    quoted = urlsplit(uri).path
    if os.name == "nt":
        return Path(url2pathname(quoted))
    return Path(os.fsdecode(unquote_to_bytes(quoted)))


def _as_on_disk(path: Path) -> Path:
    """Find the file that our answers show so, with a "?" for each byte that is not text."""
    if "?" not in str(path) or os.path.lexists(path):
        return path
    found = Path(path.anchor)
    for name in path.parts[1:]:
        matches = []
        if "?" in name and not os.path.lexists(found / name) and os.path.isdir(found):
            matches = [each for each in os.listdir(found) if printable(each) == name]
        if len(matches) > 1:
            raise UsageError(
                f"Several files are shown as {found / name}; give the `uri` of the one that you mean."
            )
        found /= matches[0] if matches else name
    return found
