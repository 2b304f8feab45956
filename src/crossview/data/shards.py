"""WebDataset shards: tar files in which 0001.jpg, 0001.txt and 0001.json belong together."""

import itertools
import json
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from crossview.errors import UsageError
from crossview.media.files import media_kind
from crossview.media.walk import Walk
from crossview.progress import say


@dataclass(frozen=True)
class Sample:
    source: str
    picture: bytes
    text: str | None


def find_shards(path: Path) -> list[Path]:
    """The tar file itself, or those in a folder; none if it is other data."""
    if path.is_dir():
        shards = sorted([*path.glob("[!.]*.tar"), *path.glob("[!.]*.tar.gz")])
        if shards and any(Walk(path)):
            say(
                f"{path} has loose photos or videos, so its tar files are left out; name them to use them too."
            )
            return []
        return shards
    return [path] if path.name.lower().endswith((".tar", ".tar.gz")) else []


def read_shard(shard: Path) -> Iterator[Sample]:
    """Front to back, one sample in memory at a time. Nothing is unpacked to the disk."""
    key = ""
    try:
        with tarfile.open(shard, "r|*") as archive:
            members = (member for member in archive if member.isfile() and _key(member))
            for key, group in itertools.groupby(members, _key):
                picture, text = None, None
                for member in group:
                    data = archive.extractfile(member).read()  # type: ignore[union-attr]
                    if media_kind(member.name) == "photo":
                        picture = data
                    elif member.name.endswith(".txt"):
                        text = data.decode("utf-8-sig").strip()
                    elif member.name.endswith(".json") and isinstance(
                        fields := json.loads(data), dict
                    ):
                        text = text or fields.get("caption") or fields.get("text")
                if not isinstance(text, str | None):
                    raise UsageError(f"{shard}, sample {key}: its caption has to be one string.")
                if picture:
                    yield Sample(f"{shard}, sample {key}", picture, text or None)
    except UsageError:
        raise
    except (tarfile.TarError, EOFError, ValueError) as error:
        raise UsageError(
            f"{shard} is damaged{f' at sample {key}' if key else ''}: {error}."
        ) from None


def _key(member: tarfile.TarInfo) -> str:
    """Up to the first dot of the name; empty for a hidden file."""
    path = PurePosixPath(member.name)
    stem = path.name.partition(".")[0]
    return stem and str(path.with_name(stem))
