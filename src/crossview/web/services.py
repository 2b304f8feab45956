"""What the routes share for as long as the server runs."""

import contextlib
import threading
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from fastapi import Depends, Request
from PIL import Image

from crossview.index.copies.duplicates import Duplicates
from crossview.index.index import Index
from crossview.index.search.relay import answering
from crossview.web.conversions import Conversions
from crossview.web.indexer import Indexer
from crossview.web.trainer import Trainer
from crossview.web.watching import FolderWatcher

UPLOADS_KEPT = 32


class Uploads:
    """The last few pictures that were sent to search by. They are never written to the disk."""

    def __init__(self) -> None:
        self._pictures, self._lock = OrderedDict[str, Image.Image](), threading.Lock()

    def get(self, id: str) -> Image.Image | None:
        return self._pictures.get(id)

    def put(self, id: str, picture: Image.Image) -> None:
        with self._lock:
            self._pictures[id] = picture
            self._pictures.move_to_end(id)
            if len(self._pictures) > UPLOADS_KEPT:
                self._pictures.popitem(last=False)


class SharedDuplicates:
    """One search for duplicates at a time, whose answer stands until the index changes."""

    def __init__(self, index: Index) -> None:
        self._index, self._lock = index, threading.Lock()
        self._known: tuple[object, list[Duplicates]] = None, []

    def __call__(self) -> list[Duplicates]:
        with self._lock:
            if self._index.store.exists() and self._known[0] != (
                revision := self._index.store.revision()
            ):
                self._known = revision, self._index.duplicates()
            return self._known[1]


@dataclass(frozen=True)
class Services:
    index: Index
    indexer: Indexer
    trainer: Trainer
    conversions: Conversions
    uploads: Uploads
    duplicates: SharedDuplicates

    @classmethod
    def of(cls, index: Index, train_config: Path | None) -> "Services":
        return cls(
            index,
            Indexer(index),
            Trainer(index, train_config),
            Conversions(),
            Uploads(),
            SharedDuplicates(index),
        )

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        with (
            self.indexer,
            FolderWatcher(self.index, self.indexer.refresh),
            contextlib.closing(self.trainer),
            answering(self.index.folder, self.index.search, self.index.marks.problems),
        ):
            yield


async def _services(request: Request) -> Services:
    return request.app.state.services


Shared = Annotated[Services, Depends(_services)]
