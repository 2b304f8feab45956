"""Marks, training on them, and changing the model."""

from fastapi import APIRouter
from fastapi.responses import FileResponse

from crossview.errors import NotFoundError, UsageError
from crossview.storage import printable
from crossview.web.routes.media import spanning
from crossview.web.schemas import NewMark, SavedMark, Training
from crossview.web.services import Shared

_REPORT_POLICY = {
    "Content-Security-Policy": "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'self'"
}

router = APIRouter(tags=["teaching"])


@router.get("/marks")
def marks(services: Shared) -> list[SavedMark]:
    """All marks and captions, newest first."""

    def is_indexed(content: str) -> bool:
        try:
            return bool(services.index.get(content))
        except NotFoundError:
            return False

    return [
        SavedMark(
            **vars(mark),
            id=printable(mark.content_id),
            name=mark.media.name,
            indexed=is_indexed(mark.content_id),
        )
        for mark in reversed(services.index.marks.all())
    ]


@router.post("/marks", status_code=204)
def mark(services: Shared, mark: NewMark) -> None:
    """Say that these words do or do not describe a photo or a moment. A caption is a mark that they do."""
    if mark.relevant is None:
        services.index.marks.remove(mark.id, mark.text, mark.start, mark.end)
    else:
        services.index.marks.put(spanning(services, mark), mark.text, mark.relevant)


@router.get("/training")
def training(services: Shared) -> Training:
    """Where training on the marks stands."""
    trainer = services.trainer
    return Training(
        state=trainer.state(),
        message=trainer.message(),
        verdict=trainer.verdict(),
        files_missing=trainer.files_missing(),
        marks_file=str(services.index.marks.file),
    )


@router.post("/training", status_code=202)
def start_training(services: Shared) -> Training:
    """Tune the index's model on the marks."""
    services.trainer.start()
    return training(services)


@router.delete("/training")
def discard_training(services: Shared) -> Training:
    """Stop the run, or drop its result."""
    services.trainer.discard()
    return training(services)


@router.get("/training/report", response_class=FileResponse)
def report(services: Shared) -> FileResponse:
    """The finished run's report, as a page."""
    if services.trainer.state() != "finished":
        raise NotFoundError("No training has finished.")
    return FileResponse(services.trainer.out / "report.html", headers=_REPORT_POLICY)


@router.post("/model/adopt")
def adopt(services: Shared) -> Training:
    """Search with the model that was just trained."""
    if services.trainer.state() != "finished":
        raise UsageError("No training has finished.")
    with services.indexer.paused():
        services.index.use(services.trainer.out)
    return discard_training(services)


@router.post("/model/back")
def go_back(services: Shared) -> Training:
    """Search with the model before the last change."""
    with services.indexer.paused():
        services.index.go_back()
    return training(services)
