"""The rows of the index's tables, as docs/formats.md describes them."""

import os
from typing import Any, Literal, NamedTuple

import pyarrow as pa

from crossview.media.facts import Facts
from crossview.storage import digest

KINDS = ("photo", "video", "audio")


class FileEntry(NamedTuple):
    """Where a file is, or was."""

    root: str
    relative: str
    size: int
    mtime_ns: int
    ctime_ns: int  # gives away an edit that kept the size and put the modification time back
    inode: int
    content: str | None = None
    state: Literal["present", "gone", "failed", "paired"] = (
        "present"  # paired: the video of a Live Photo
    )
    error: str | None = None
    checksum: str | None = (
        None  # of all the bytes of a file whose content id covers only some, once they were read
    )

    @property
    def id(self) -> str:
        return digest(self.root, self.relative)

    def seniority(self) -> tuple[int, int, str]:
        """Among copies, the least is likely the original."""
        return self.mtime_ns, len(self.relative), self.relative

    def to_row(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "root": self.root,
            "relative": os.fsencode(self.relative),  # a name need not be valid UTF-8
            "size": self.size,
            "mtime_ns": self.mtime_ns,
            "ctime_ns": self.ctime_ns,
            "inode": self.inode,
            "content": self.content,
            "state": self.state,
            "error": self.error,
            "checksum": self.checksum,
        }


def entries_from_rows(rows: pa.Table) -> list[FileEntry]:
    """Convert whole columns at once, as an index may have millions of rows."""

    def column(name: str) -> list[Any]:
        return rows[name].to_numpy(zero_copy_only=False).tolist()

    relatives = os.fsdecode(b"\0".join(column("relative"))).split("\0")
    stamps = [column("size"), column("mtime_ns"), column("ctime_ns"), column("inode")]
    outcomes = [column("content"), column("state"), column("error"), column("checksum")]
    return list(map(FileEntry._make, zip(column("root"), relatives, *stamps, *outcomes)))


FILE_ENTRIES = pa.schema(
    {
        "id": pa.string(),
        "root": pa.string(),
        "relative": pa.binary(),
        "size": pa.int64(),
        "mtime_ns": pa.int64(),
        "ctime_ns": pa.int64(),
        "inode": pa.int64(),
        "content": pa.string(),
        "state": pa.string(),
        "error": pa.string(),
        "checksum": pa.string(),
    }
)

# A row for each distinct file: its `Facts`.
CONTENTS = pa.schema(
    {
        "content": pa.string(),
        "kind": pa.string(),
        "width": pa.int32(),
        "height": pa.int32(),
        "taken_at": pa.timestamp("us"),
        "utc_offset_s": pa.int32(),
        "taken_source": pa.string(),
        "latitude": pa.float64(),
        "longitude": pa.float64(),
        "camera": pa.string(),
        "keywords": pa.list_(pa.string()),
        "duration_s": pa.float64(),
        "frame_rate": pa.string(),
        "start_timecode": pa.string(),
        "first_frame_s": pa.float64(),
    }
)


def facts_to_row(content: str, facts: Facts) -> dict[str, Any]:
    return {
        "content": content,
        "kind": facts.kind,
        "width": facts.width,
        "height": facts.height,
        "taken_at": facts.taken_at,
        "utc_offset_s": facts.utc_offset_s,
        "taken_source": facts.taken_source,
        "latitude": facts.latitude,
        "longitude": facts.longitude,
        "camera": facts.camera,
        "keywords": facts.keywords,
        "duration_s": facts.duration_s,
        "frame_rate": facts.frame_rate,
        "start_timecode": facts.start_timecode,
        "first_frame_s": facts.first_frame_s,
    }


def facts_from_row(row: dict[str, Any]) -> Facts:
    return Facts(
        kind=row["kind"],
        width=row["width"],
        height=row["height"],
        taken_at=row["taken_at"],
        utc_offset_s=row["utc_offset_s"],
        taken_source=row["taken_source"],
        latitude=row["latitude"],
        longitude=row["longitude"],
        camera=row["camera"],
        keywords=tuple(row["keywords"]),
        duration_s=row["duration_s"],
        frame_rate=row["frame_rate"],
        start_timecode=row["start_timecode"],
        first_frame_s=row["first_frame_s"],
    )


# A row for each photo and each sampled frame, whatever the model.
PREVIEWS = pa.schema(
    {
        "content": pa.string(),
        "time_s": pa.float64(),
        "perceptual_hash": pa.uint64(),
        "thumbnail": pa.binary(),
    }
)

# A row for each cue. A row without text tells how far its source was read, from what, and with which faults.
WORDS = pa.schema(
    {
        "content": pa.string(),
        "source": pa.string(),  # TRACKS, SPEECH, or for subtitle files the id of the place that they stand beside
        "start_s": pa.float64(),
        "end_s": pa.float64(),
        "text": pa.large_string(),
        "terms": pa.large_string(),
        "stamp": pa.string(),
        "faults": pa.list_(pa.list_(pa.string())),  # each a file's name and a cause
        "cue_count": pa.int64(),  # that the source has so far; by it, repair tells whether some were lost
    }
)
TRACKS, SPEECH = "00", "01"

# The tables of every index, whatever its model. The migration adds the columns that format 1 lacks.
FIXED_TABLES = {"places": FILE_ENTRIES, "contents": CONTENTS, "previews": PREVIEWS, "words": WORDS}


def vectors_schema(width: int) -> pa.Schema:
    """The same rows under one image fingerprint. A file counts once the row marked `last` is there."""
    return pa.schema(
        {
            "content": pa.string(),
            "time_s": pa.float64(),
            "start_s": pa.float64(),
            "end_s": pa.float64(),
            "last": pa.bool_(),
            "runtime": pa.string(),
            "sampler": pa.string(),  # null for a photo
            "vector": pa.list_(pa.float16(), width),
        }
    )
