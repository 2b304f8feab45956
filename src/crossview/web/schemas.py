"""What the HTTP API takes and gives."""

import os
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from crossview.hits import Hit, Moment
from crossview.index.copies.duplicates import Duplicates
from crossview.index.maintenance.status import RootStatus
from crossview.index.search.query import MAX_QUERY_CHARACTERS
from crossview.index.store.roots import why_offline
from crossview.storage import printable

LISTED = 100  # how many forgotten paths an answer names


def _without_nul(path: str) -> str:
    if "\0" in path:
        raise ValueError("a path cannot hold a NUL")
    return path


def _escapes_as_uri(path: object) -> object:
    """Python's JSON spells a byte that is not UTF-8 as a lone surrogate, which pydantic refuses."""
    if isinstance(path, str) and printable(path) != path:
        return Path(os.path.expanduser(path)).as_uri()
    return path


Text = Annotated[str, BeforeValidator(printable)]
Id = Annotated[str, Field(pattern="^[0-9a-f]{32}$", description="A file's content id.")]
Seconds = Annotated[float, Field(ge=0, le=1e7, allow_inf_nan=False)]
Words = Annotated[str, Field(max_length=MAX_QUERY_CHARACTERS)]
GivenPath = Annotated[
    str,
    Field(min_length=1, max_length=4096),
    AfterValidator(_without_nul),
    BeforeValidator(_escapes_as_uri),
]
Uri = Annotated[
    str,
    Field(description="The path as a file: URI, which is exact also for a name that is not UTF-8."),
]


class Schema(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class Problem(Schema):
    detail: str


class Result(Schema):
    id: str
    name: Text
    path: Text
    uri: Uri
    kind: str
    score: float
    start: float | None
    end: float | None
    time: float | None
    confident: bool
    marked: bool | None
    words: str | None
    found_by: str
    online: bool
    moments: list[Moment]
    copies: list[Text]
    taken_at: datetime
    width: int
    height: int
    duration: float | None
    thumbnail: str
    stack: str = Field(
        description="The id of the first near-identical shot in the list; its own if it is the first."
    )

    @classmethod
    def of(cls, hit: Hit, leader: Hit) -> "Result":
        thumbnail = f"/api/media/{hit.content_id}/thumbnail?time={hit.time or 0.0!r}"
        return cls(
            **vars(hit),
            id=hit.content_id,
            name=hit.path.name,
            uri=hit.path.as_uri(),
            thumbnail=thumbnail,
            stack=leader.content_id,
        )


class Results(Schema):
    hits: list[Result]
    next_offset: int | None


class SharedFootage(Schema):
    path: Text
    start: float
    end: float
    other_path: Text
    other_start: float
    other_end: float


class DuplicateGroup(Schema):
    kind: str
    files: list[Result] = Field(description="The best copy first.")
    overlaps: list[SharedFootage]

    @classmethod
    def of(cls, group: Duplicates) -> "DuplicateGroup":
        return cls.model_validate(
            vars(group) | {"files": [Result.of(hit, hit) for hit in group.files]}
        )


class Details(Schema):
    camera: str | None
    latitude: float | None
    longitude: float | None
    keywords: list[str]
    frame_rate: str | None
    start_timecode: str | None
    plays_as_is: bool = Field(description="If not, play it in pieces from /piece.")
    piece_seconds: int
    why_offline: Text | None = Field(
        description="If the file is offline: what is in its place, and what to do."
    )


class Span(Schema):
    id: Id
    start: Seconds | None = None
    end: Seconds | None = None


class Selection(Schema):
    format: Literal["otio", "edl", "csv"]
    moments: list[Span] = Field(min_length=1, max_length=999)


class NewMark(Span):
    text: Words
    relevant: bool | None = Field(True, description="Right or wrong; null removes the mark.")


class SavedMark(Schema):
    id: str
    name: Text
    text: Text
    relevant: bool
    start: float | None
    end: float | None
    indexed: bool


class Folder(Schema):
    path: GivenPath


class Root(Schema):
    path: Text
    uri: Uri
    online: bool
    why_offline: Text | None
    files: int
    forgotten: list[Text] = Field(description="The first hundred paths in it that stay out.")
    forgotten_count: int

    @classmethod
    def of(cls, root: RootStatus) -> "Root":
        return cls.model_validate(
            {
                "path": root.path,
                "uri": root.path.as_uri(),
                "online": root.online,
                "why_offline": None if root.online else why_offline(root.path),
                "files": root.files,
                "forgotten": root.forgotten[:LISTED],
                "forgotten_count": len(root.forgotten),
            }
        )


class Failure(Schema):
    path: Text
    cause: Text


class Progress(Schema):
    folder: Text
    done: int
    total: int
    seconds_left: float | None


class Activity(Schema):
    scanning: Progress | None
    waiting: list[Text]
    error: Text | None
    kept_out: list[Text] = Field(
        description="The first hundred forgotten paths that the latest scans left out."
    )
    kept_out_count: int
    revision: str = Field(description="Changes when the library does.")


class Library(Schema):
    photos: int
    videos: int
    audio: int
    model: Text | None
    previous_model: Text | None
    parts: list[str] = Field(description="Those of the model.")
    roots: list[Root]
    failed: list[Failure] = Field(description="The first thousand.")
    failed_count: int


class Training(Schema):
    state: Literal["idle", "running", "finished", "failed"]
    message: Text
    verdict: str | None
    files_missing: int = Field(
        description="How many more files need a right mark before training can be judged."
    )
    marks_file: Text
