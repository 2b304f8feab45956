"""Files by their id. No route takes a path, so nothing outside the index can be asked for."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import anyio.from_thread
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import FileResponse

from crossview.errors import CrossviewError, UsageError
from crossview.hits import Hit
from crossview.index.store.roots import why_file_is_offline
from crossview.media import audio
from crossview.media.photos import browser_type
from crossview.media.videos import Video
from crossview.storage import printable
from crossview.web.conversions import Client
from crossview.web.schemas import Details, Id, Seconds, Span
from crossview.web.services import Services, Shared

PIECE_S = (
    30  # a long video is converted a piece at a time, so that it starts soon wherever it is opened
)
MAX_CLIP_S = 600
_FOREVER = {"Cache-Control": "private, max-age=31536000, immutable"}  # an id names one content

router = APIRouter(prefix="/media/{id}", tags=["media"])


def spanning(services: Services, span: Span) -> Hit:
    """The file as a hit of that span, cut to the video's length."""
    hit = services.index.get(span.id)
    if hit.duration is None:
        return hit
    start, end = (
        span.start or 0.0,
        hit.duration if span.end is None else min(span.end, hit.duration),
    )
    if start >= end:
        raise UsageError("That span is empty, or lies past the end of the video.")
    return replace(hit, start=start, end=end)


@router.get("")
def details(services: Shared, id: Id) -> Details:
    """What the file says of itself."""
    hit, path = services.index.get(id), services.index.locate(id)
    as_is = path is not None and _browser_type(hit, path) is not None
    why_offline = None if hit.online else _why_offline(services, hit)
    return Details(
        **vars(services.index.facts(hit)),
        plays_as_is=as_is,
        piece_seconds=PIECE_S,
        why_offline=why_offline,
    )


@router.get("/thumbnail", response_class=Response)
def thumbnail(
    services: Shared, id: Id, time: Annotated[Seconds | None, Query()] = None
) -> Response:
    """A small JPEG, also when the file's drive is away."""
    (picture,) = services.index.thumbnails([services.index.get(id, time)])
    return Response(picture, media_type="image/jpeg", headers=_FOREVER)


@router.get("/file", response_class=FileResponse)
def file(services: Shared, id: Id) -> FileResponse:
    """The file as it is. Ranges are served."""
    hit = services.index.get(id)
    path = _path(services, hit)
    kind = _browser_type(hit, path)
    return _send(path, kind or "application/octet-stream", path.name, inline=kind is not None)


@router.get("/picture", response_class=FileResponse)
def picture(services: Shared, request: Request, id: Id) -> FileResponse:
    """A photo in a form that browsers show."""
    hit = services.index.get(id)
    if hit.kind != "photo":
        raise UsageError("That is not a photo.")
    path = _path(services, hit)
    if kind := browser_type(path):
        return _send(path, kind, path.name)
    made = services.conversions.photo(id, path, _client(services, request, id))
    return _send(made, "image/jpeg", f"{path.stem}.jpg")


@router.get("/piece", response_class=FileResponse)
def piece(
    services: Shared, request: Request, id: Id, start: Annotated[int, Query(ge=0, le=10**7)] = 0
) -> FileResponse:
    """`piece_seconds` of a video from `start`, converted to a form that browsers play."""
    return _converted(
        services, request, Span(id=id, start=start, end=min(start + PIECE_S, 10**7)), to_keep=False
    )


@router.get("/clip", response_class=FileResponse)
def clip(
    services: Shared,
    request: Request,
    id: Id,
    start: Annotated[Seconds, Query()],
    end: Annotated[Seconds, Query()],
) -> FileResponse:
    """A span of up to ten minutes as an MP4 to keep."""
    if end - start > MAX_CLIP_S:
        raise UsageError(f"A clip can be at most {MAX_CLIP_S // 60} minutes long.")
    return _converted(services, request, Span(id=id, start=start, end=end), to_keep=True)


def _converted(services: Services, request: Request, span: Span, to_keep: bool) -> FileResponse:
    hit = spanning(services, span)
    if hit.start is None or hit.end is None:
        raise UsageError("That is not a video.")
    made = services.conversions.video(
        hit, _path(services, hit), to_keep, _client(services, request, span.id)
    )
    return _send(
        made, "video/mp4", f"{hit.path.stem} {hit.start:.0f}-{hit.end:.0f}s.mp4", inline=not to_keep
    )


def _client(services: Services, request: Request, content: str) -> Client:
    return Client(
        # A route runs in a worker thread, but the connection belongs to the event loop.
        has_left=lambda: anyio.from_thread.run(request.is_disconnected),
        is_indexed=lambda: services.index.locate(content) is not None,
    )


def _why_offline(services: Services, hit: Hit) -> str:
    settings = services.index.store.settings()
    return why_file_is_offline(hit.path, settings.roots if settings else [])


def _path(services: Services, hit: Hit) -> Path:
    if path := services.index.locate(hit.content_id):
        return path
    if hit.online:
        raise CrossviewError(f"{hit.path} has changed since it was indexed.")
    raise CrossviewError(_why_offline(services, hit))


def _browser_type(hit: Hit, path: Path) -> str | None:
    if hit.kind == "photo":
        return browser_type(path)
    if hit.kind == "audio":
        return audio.browser_type(path)
    with Video(path) as video:
        return video.browser_type


def _send(path: Path, kind: str, name: str, inline: bool = True) -> FileResponse:
    name = re.sub(r"[\x00-\x1f\x7f]", " ", printable(name))
    return FileResponse(
        path,
        media_type=kind,
        filename=name,
        content_disposition_type="inline" if inline else "attachment",
    )
