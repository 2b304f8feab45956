"""Reading WebDataset shards: tar files in which 0001.jpg, 0001.txt and 0001.json are one sample."""

import itertools
import json
import tarfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from crossview.errors import UsageError
from crossview.media.files import media_kind
from crossview.media.walk import Walk
from crossview.progress import say


@dataclass(frozen=True)
class Sample:
    """A picture from a shard, with its caption if it has one."""

    source: str  # the shard and the sample's key, for messages
    picture: bytes  # the file's content, not yet decoded
    text: str | None


def find_shards(path: Path) -> list[Path]:
    """Return the tar file itself, or those in a folder. The list is empty for other data."""
    if not path.is_dir():
        is_shard = path.name.lower().endswith((".tar", ".tar.gz"))
        return [path] if is_shard else []
    shards = sorted([*path.glob("[!.]*.tar"), *path.glob("[!.]*.tar.gz")])
    if shards and any(Walk(path)):
        say(
            f"{path} has loose photos or videos, so its tar files are left out; "
            "name them to use them too."
        )
        return []
    return shards


def read_shard(shard: Path) -> Iterator[Sample]:
    """Yield a shard's samples in order, one in memory at a time. Nothing is unpacked to disk."""
    key = ""
    try:
        with tarfile.open(shard, "r|*") as archive:
            files = (member for member in archive if member.isfile() and _sample_key(member))
            for key, members in itertools.groupby(files, _sample_key):
                sample = _read_sample(archive, members, source=f"{shard}, sample {key}")
                if sample:
                    yield sample
    except UsageError:  # it is a ValueError too, but has its message already
        raise
    except (tarfile.TarError, EOFError, ValueError) as error:
        where = f" at sample {key}" if key else ""
        raise UsageError(f"{shard} is damaged{where}: {error}.") from None


def _sample_key(member: tarfile.TarInfo) -> str:
    """Return a file's path up to the first dot of its name, or "" for a hidden file."""
    path = PurePosixPath(member.name)
    stem = path.name.partition(".")[0]
    if not stem:
        return ""
    return str(path.with_name(stem))


def _read_sample(
    archive: tarfile.TarFile, members: Iterable[tarfile.TarInfo], source: str
) -> Sample | None:
    """Return the sample that these files make up, or None if there is no picture among them."""
    picture = None
    caption: Any = None
    for member in members:
        file = archive.extractfile(member)
        assert file  # the member is a regular file
        content = file.read()
        if media_kind(member.name) == "photo":
            picture = content
        elif member.name.endswith(".txt"):
            caption = content.decode("utf-8-sig").strip()
        elif member.name.endswith(".json"):
            fields = json.loads(content)
            if isinstance(fields, dict) and not caption:
                caption = fields.get("caption") or fields.get("text")

    if not isinstance(caption, str | None):
        raise UsageError(f"{source}: its caption has to be one string.")
    if not picture:
        return None
    return Sample(source, picture, caption or None)
