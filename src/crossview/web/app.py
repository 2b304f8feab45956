"""The application: routes, the page, and errors as sentences."""

import contextlib
import mimetypes
from collections.abc import AsyncIterator, Collection
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from crossview.errors import CrossviewError, NotFoundError, UsageError
from crossview.index.index import Index
from crossview.storage import printable
from crossview.web.guard import Guard
from crossview.web.routes import library, media, search, teaching
from crossview.web.schemas import Problem
from crossview.web.services import Services

STATIC = Path(__file__).with_name("static")

mimetypes.add_type(
    "text/javascript", ".js"
)  # Windows' registry often says text/plain, and modules then fail


def create_app(
    index: Index,
    token: str | None = None,
    names: Collection[str] = (),
    train_config: Path | None = None,
) -> FastAPI:
    """Without a token it answers only to loopback's names. While it runs, the index's folders are watched."""
    services = Services.of(index, train_config)

    @contextlib.asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with services.running():
            yield

    app = FastAPI(
        title="crossview",
        summary="Find photos and moments in videos from a description.",
        version=version("crossview"),
        lifespan=lifespan,
        docs_url=None,  # FastAPI's own pages load their scripts from a CDN
        redoc_url=None,
    )
    app.state.services = services
    for routes in (search, media, library, teaching):
        app.include_router(routes.router, prefix="/api", responses={"4XX": {"model": Problem}})
    app.mount("/static", StaticFiles(directory=STATIC))
    app.get("/", include_in_schema=False)(lambda: FileResponse(STATIC / "index.html"))
    app.get("/docs", include_in_schema=False)(lambda: FileResponse(STATIC / "docs.html"))
    for kind in (CrossviewError, RequestValidationError, OSError):
        app.add_exception_handler(kind, _as_sentence)
    app.add_middleware(Guard, token=token, names=names)
    return app


def _as_sentence(_: Request, error: Exception) -> JSONResponse:
    if isinstance(error, RequestValidationError):
        fault = error.errors()[0]
        status, detail = 422, f"{fault['loc'][-1]}: {fault['msg']}."
    elif isinstance(error, OSError):
        status, detail = 409, f"{error.strerror or error}."
    else:
        status, detail = (
            404
            if isinstance(error, NotFoundError)
            else 400
            if isinstance(error, UsageError)
            else 409,
            str(error),
        )
    return JSONResponse({"detail": printable(detail)}, status)
