"""The rows of the index's tables, as docs/formats.md describes them."""

import os
from typing import Any, Literal, NamedTuple

import pyarrow as pa

from crossview.media import DECODER_VERSION
from crossview.media.facts import Facts
from crossview.media.metadata import TAGS_VERSION
from crossview.storage import digest

KINDS = ("photo", "video", "audio")


class FileEntry(NamedTuple):
    """The index's record of one path: the file that is or was there, and how its scan ended."""

    root: str  # the root's id
    relative: str  # the path within the root
    size: int
    mtime_ns: int
    ctime_ns: int  # gives away an edit that kept the size and put the modification time back
    inode: int
    content: str | None = None  # the content id
    # A file is "paired" if a still stands for it, as for the video of a Live Photo.
    state: Literal["present", "gone", "failed", "paired"] = "present"
    error: str | None = None  # why it failed
    # For a file whose content id covers only some bytes: the checksum of all, once they were read.
    checksum: str | None = None

    @property
    def id(self) -> str:
        """The key of the entry's row, which depends only on its root and relative path."""
        return digest(self.root, self.relative)

    def seniority(self) -> tuple[int, int, str]:
        """Return a key that sorts copies so that the likely original comes first."""
        return self.mtime_ns, len(self.relative), self.relative

    def to_row(self) -> dict[str, Any]:
        """Return the entry as a row of `FILE_ENTRIES`."""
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
    """Return the entries that these rows of `FILE_ENTRIES` hold.

    Whole columns are converted at once, as an index may have millions of rows.
    """

    def column(name: str) -> list[Any]:
        return rows[name].to_numpy(zero_copy_only=False).tolist()

    # No path holds a zero byte, so all of them can be decoded in one call.
    joined_relatives = os.fsdecode(b"\0".join(column("relative")))
    relatives = joined_relatives.split("\0")
    stamps = [column("size"), column("mtime_ns"), column("ctime_ns"), column("inode")]
    outcomes = [column("content"), column("state"), column("error"), column("checksum")]
    fields_of_entries = zip(column("root"), relatives, *stamps, *outcomes)
    return list(map(FileEntry._make, fields_of_entries))


# A row for each path: its `FileEntry`. The table is stored under the name `places`.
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

# The facts that come from tags, and that a sidecar can therefore change.
DESCRIPTION = pa.schema(
    {
        "taken_at": pa.timestamp("us"),  # or when it was modified, if the source is "mtime"
        "taken_precision": pa.string(),
        "utc_offset_s": pa.int32(),
        "taken_source": pa.string(),
        "latitude": pa.float64(),
        "longitude": pa.float64(),
        "camera": pa.string(),
        "title": pa.string(),
        "caption": pa.string(),
        "place": pa.string(),
        "people": pa.list_(pa.string()),
        "keywords": pa.list_(pa.string()),
    }
)

# A row for each distinct file: its `Facts`, as the file itself gives them.
CONTENTS = pa.schema(
    [
        ("content", pa.string()),
        ("kind", pa.string()),
        ("width", pa.int32()),
        ("height", pa.int32()),
        *DESCRIPTION,
        ("duration_s", pa.float64()),
        ("frame_rate", pa.string()),
        ("start_timecode", pa.string()),
        ("first_frame_s", pa.float64()),
        ("tags_version", pa.int32()),  # the `TAGS_VERSION` at which its tags were read
        ("decoder_version", pa.int32()),  # the `DECODER_VERSION` that its other rows agree with
        ("replaced_at_version", pa.int32()),  # the one at which its vectors were last replaced
    ]
)

# A row for each path that has sidecars: its description, with theirs and the file's tags joined.
SIDECARS = pa.schema(
    [
        ("content", pa.string()),
        ("root", pa.string()),
        ("relative", pa.binary()),
        ("stamp", pa.string()),  # changes with the file, its path and its sidecars
        ("saved_ns", pa.int64()),  # the modification time of the newest sidecar
        ("faults", pa.list_(pa.list_(pa.string()))),  # each a sidecar's name and a cause
        *DESCRIPTION,
    ]
)


def description_to_row(facts: Facts) -> dict[str, Any]:
    """Return the columns of `DESCRIPTION` for a file's facts."""
    return {
        "taken_at": facts.taken_at or facts.modified_at,
        "taken_precision": facts.taken_precision,
        "utc_offset_s": facts.utc_offset_s,
        "taken_source": facts.taken_source,
        "latitude": facts.latitude,
        "longitude": facts.longitude,
        "camera": facts.camera,
        "title": facts.title,
        "caption": facts.caption,
        "place": facts.place,
        "people": facts.people,
        "keywords": facts.keywords,
    }


def facts_to_row(content: str, facts: Facts) -> dict[str, Any]:
    """Return a file's facts as a row of `CONTENTS`."""
    return {
        "content": content,
        "kind": facts.kind,
        "width": facts.width,
        "height": facts.height,
        **description_to_row(facts),
        "duration_s": facts.duration_s,
        "frame_rate": facts.frame_rate,
        "start_timecode": facts.start_timecode,
        "first_frame_s": facts.first_frame_s,
        "tags_version": TAGS_VERSION,
        "decoder_version": DECODER_VERSION,
    }


def facts_from_row(row: dict[str, Any]) -> Facts:
    """Return the facts that a row of `CONTENTS` holds. Format 1 left the newer columns null."""
    if row["taken_source"] == "mtime":
        date_fields = {"modified_at": row["taken_at"]}
    else:
        date_fields = {
            "taken_at": row["taken_at"],
            "taken_precision": row["taken_precision"] or "second",
            "utc_offset_s": row["utc_offset_s"],
        }
    return Facts(
        kind=row["kind"],
        width=row["width"],
        height=row["height"],
        **date_fields,
        taken_source=row["taken_source"],
        latitude=row["latitude"],
        longitude=row["longitude"],
        camera=row["camera"],
        title=row["title"],
        caption=row["caption"],
        place=row["place"],
        people=tuple(row["people"] or ()),
        keywords=tuple(row["keywords"] or ()),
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

# A row for each cue, which is a line of subtitles or speech. A row without text tells how far its
# source was read, from what, and with which faults.
WORDS = pa.schema(
    {
        "content": pa.string(),
        # TRACKS, SPEECH, or for subtitle files the id of the entry that they stand beside.
        "source": pa.string(),
        "start_s": pa.float64(),
        "end_s": pa.float64(),
        "text": pa.large_string(),
        "terms": pa.large_string(),
        "stamp": pa.string(),  # in the row of a cue, the name of its subtitle file
        "faults": pa.list_(pa.list_(pa.string())),  # each a file's name and a cause
        # How many cues the source has so far. By this, repair tells whether some were lost.
        "cue_count": pa.int64(),
    }
)
TRACKS = "00"  # the source of the subtitles inside a video
SPEECH = "01"  # the source of transcribed speech

# A row for each photo and each slide of a video that holds text, after --read-text. A file has been
# read once its row that is marked `last` is there, which may hold nothing else.
PICTURE_TEXT_TABLE = "text"
PICTURE_TEXT = pa.schema(
    {
        "content": pa.string(),
        "last": pa.bool_(),
        "start_s": pa.float64(),
        "end_s": pa.float64(),
        "text": pa.large_string(),  # with a line for each line of the picture
        "terms": pa.large_string(),
    }
)

# The tables of every index, whatever its model. The migration adds the columns that format 1 lacks.
FIXED_TABLES = {"places": FILE_ENTRIES, "contents": CONTENTS, "previews": PREVIEWS, "words": WORDS}


def vectors_schema(width: int) -> pa.Schema:
    """Return the columns of a table of vectors. Each image fingerprint has such a table.

    It has a row for each photo and each sampled frame. A file counts once its row that is marked
    `last` is there.
    """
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
