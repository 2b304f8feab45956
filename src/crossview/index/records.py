"""The rows of the index's tables, as docs/formats.md describes them."""

import os
from typing import Any, Literal, NamedTuple

import pyarrow as pa

from crossview.storage import digest

KINDS = ("photo", "video", "audio")


class Place(NamedTuple):
    """Where a file is, or was."""

    root: str
    relative: str
    size: int
    mtime_ns: int
    ctime_ns: int  # gives away an edit that kept the size and put the modification time back
    inode: int
    content: str | None = None
    state: Literal["present", "gone", "failed", "paired"] = "present"  # paired: the video of a Live Photo
    error: str | None = None
    checksum: str | None = None  # of all the bytes of a file whose content id covers only some, once they were read

    @property
    def id(self) -> str:
        return digest(self.root, self.relative)

    def seniority(self) -> tuple[int, int, str]:
        """Among copies, the least is likely the original."""
        return self.mtime_ns, len(self.relative), self.relative

    def to_row(self) -> dict[str, Any]:
        row = {name: getattr(self, name) for name in PLACES.names}
        return row | {"relative": os.fsencode(self.relative)}  # a name need not be valid UTF-8


PLACES = pa.schema(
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

# A row for each photo and each sampled frame, whatever the model.
PREVIEWS = pa.schema(
    {"content": pa.string(), "time_s": pa.float64(), "perceptual_hash": pa.uint64(), "thumbnail": pa.binary()}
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
    }
)
TRACKS, SPEECH = "00", "01"

# A row for each photo, under a model with a photo reranker: float16 (R, W) as a NumPy file.
TOKENS = pa.schema({"content": pa.string(), "tokens": pa.binary()})


# A row for each window of each video, under a model with a clip descriptor.
DESCRIPTORS = pa.schema(
    {"content": pa.string(), "start_s": pa.float64(), "end_s": pa.float64(), "vector": pa.list_(pa.float32())}
)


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
