"""Searching and browsing."""

import base64
import hashlib
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from crossview.errors import NotFoundError, UnreadableError, UsageError
from crossview.hits import Hit, Moment
from crossview.index.search.query import Like
from crossview.index.snapshot.filters import Filters
from crossview.media.photos import read_photo
from crossview.models.alignment import Alignment
from crossview.web.guard import MAX_UPLOAD_BYTES
from crossview.web.routes.media import spanning
from crossview.web.schemas import GivenPath, Id, Result, Results, Seconds, Selection, Words
from crossview.web.services import Services, Shared

MAX_RESULTS = 1000  # of a search; browsing has no end
_UPLOAD_SIDE = 512

router = APIRouter(tags=["search"])


class Question(BaseModel):
    q: Words = Field("", description="A description, in any language.")
    like: Id | None = Field(
        None, description="An indexed file, or an uploaded picture, to search by."
    )
    like_time: Seconds | None = Field(None, description="Which frame of that video.")
    like_end: Seconds | None = Field(
        None, description="With this, the footage from like_time to here."
    )

    @property
    def span(self) -> tuple[float, float] | None:
        return None if self.like_end is None else (self.like_time or 0.0, self.like_end)

    def picture(self, services: Services) -> Like | None:
        if self.like is None:
            return None
        try:
            return services.uploads.get(self.like) or services.index.get(self.like, self.like_time)
        except NotFoundError:
            raise NotFoundError(
                "The picture to search by is no longer here; drop it on the page again."
            ) from None


class Search(Question):
    kind: Literal["photo", "video", "audio"] | None = None
    under: GivenPath | None = Field(None, description="A folder.")
    after: str | None = Field(
        None, max_length=40, description="From 2024, 2024-07 or 2024-07-31 on."
    )
    before: str | None = Field(None, max_length=40)
    rerank: bool = Field(True, description="Use the model's second stage, if it has one.")
    offset: int = Field(0, ge=0, le=10**8)
    limit: int = Field(60, ge=1, le=200)
    inline: bool = Field(
        False, description="Give the thumbnails as data: addresses, which saves a request for each."
    )


@router.get("/search")
def search(services: Shared, asked: Annotated[Search, Query()]) -> Results:
    """The best matches for words, a picture or both. With neither, the library by date, newest first."""
    index, stop = services.index, asked.offset + asked.limit
    filters = asked.model_dump(include={"kind", "under", "after", "before"})
    if not index.store.exists():  # the page is open before the first folder is added
        Filters.parse(**filters)
        return Results(hits=[], next_offset=None)
    hits: list[Hit]
    if asked.q.strip() or asked.like:
        # The earlier pages are ranked again, since a shot may fold into a stack on one of them.
        hits, skip = (
            index.search(
                asked.q,
                min(stop, MAX_RESULTS),
                like=asked.picture(services),
                span=asked.span,
                rerank=asked.rerank,
                **filters,
            ),
            asked.offset,
        )
        has_more = len(hits) == stop < MAX_RESULTS
    else:
        hits, skip = index.browse(asked.limit, asked.offset, **filters), 0
        has_more = len(hits) == asked.limit
    results = [
        Result.of(hit, hits[leader]) for hit, leader in zip(hits[skip:], index.stacks(hits)[skip:])
    ]
    for result, thumbnail in zip(results, index.thumbnails(hits[skip:]) if asked.inline else []):
        result.thumbnail = "data:image/jpeg;base64," + base64.b64encode(thumbnail).decode()
    return Results(hits=results, next_offset=stop if has_more else None)


@router.get("/media/{id}/curve")
def curve(services: Shared, id: Id, asked: Annotated[Question, Query()]) -> list[Moment]:
    """How well each sampled frame of a video matches."""
    return services.index.curve(services.index.get(id), asked.q, asked.picture(services))


@router.get("/media/{id}/alignment")
def alignment(
    services: Shared, id: Id, q: Words, time: Annotated[Seconds | None, Query()] = None
) -> Alignment | None:
    """The reranker's attention on each word and frame around a time; null if the model has none."""
    return services.index.alignment(services.index.get(id, time), q)


@router.post(
    "/pictures",
    description=f"The body is a picture of up to {MAX_UPLOAD_BYTES // 10**6} MB. Returns an id to give as `like`.",
    openapi_extra={
        "requestBody": {
            "content": {
                "application/octet-stream": {"schema": {"type": "string", "format": "binary"}}
            }
        }
    },
)
async def upload_picture(services: Shared, request: Request) -> dict[str, str]:
    data = await request.body()
    if not data:
        raise UsageError("The upload is empty.")
    try:
        photo = await run_in_threadpool(read_photo, Path("upload"), _UPLOAD_SIDE, data)
    except UnreadableError as error:
        raise UsageError(f"That cannot be searched by: {error.cause}.") from None
    id = hashlib.sha256(data).hexdigest()[:32]
    services.uploads.put(id, photo.picture)
    return {"id": id}


@router.post("/timeline", response_class=Response)
def export_timeline(services: Shared, selection: Selection) -> Response:
    """These moments, end to end, as a file for an editing program."""
    hits = [spanning(services, span) for span in selection.moments]
    headers = {"Content-Disposition": f'attachment; filename="moments.{selection.format}"'}
    return Response(
        services.index.timeline(hits, selection.format),
        headers=headers,
        media_type="application/octet-stream",
    )
