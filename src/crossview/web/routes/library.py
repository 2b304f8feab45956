"""The folders of the library, and their scanning."""

import os

from fastapi import APIRouter

from crossview.errors import UsageError
from crossview.storage import digest
from crossview.web.paths import given_path
from crossview.web.schemas import LISTED, Activity, DuplicateGroup, Folder, Library, Root
from crossview.web.services import Shared

router = APIRouter(tags=["library"])


@router.get("/library")
def library(services: Shared) -> Library:
    """What the index holds, and which files could not be read."""
    status = services.index.status()
    failed = [failure._asdict() for failure in status.failed[:1000]]
    roots = [Root.of(root) for root in status.roots]
    return Library.model_validate(
        vars(status) | {"roots": roots, "failed": failed, "failed_count": len(status.failed)}
    )


@router.get("/activity")
def activity(services: Shared) -> Activity:
    """What is being scanned. Cheap enough to ask every second."""
    indexer, store = services.indexer, services.index.store
    waiting = [task.folder for task in indexer.waiting if task.is_new]
    error = next(
        (f"{folder}: {cause}" for folder, cause in reversed(list(indexer.errors.items()))), None
    )
    revision = digest(store.revision() if store.exists() else None)
    return Activity.model_validate(
        {
            "scanning": indexer.progress,
            "waiting": waiting,
            "error": error,
            "revision": revision,
            "kept_out": indexer.kept_out[:LISTED],
            "kept_out_count": len(indexer.kept_out),
        }
    )


@router.get("/duplicates")
def duplicates(services: Shared) -> list[DuplicateGroup]:
    """Identical files, copies of one photo, and videos that share footage. With many videos it takes minutes."""
    return [DuplicateGroup.of(group) for group in services.duplicates()]


@router.post("/folders", status_code=202)
def add_folder(services: Shared, folder: Folder) -> Activity:
    """Index a folder of the machine that the server runs on, in the background."""
    path = given_path(folder.path)
    if not os.path.isdir(path):
        raise UsageError(f"There is no folder {path}.")
    services.indexer.add(path)
    return activity(services)


@router.post("/forget")
def forget(services: Shared, folder: Folder) -> Library:
    """Drop a folder or a file from the index. Its marks are kept, and it stays on the disk."""
    path = given_path(folder.path)
    with services.indexer.paused():
        services.indexer.cancel(path)
        if services.trainer.state() == "running":  # it would go on caching what it reads
            services.trainer.discard()
        services.index.forget(path)
    return library(services)
