"""What the routes share for as long as the server runs."""

import contextlib
import threading
from collections import OrderedDict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Generic, TypeVar

from fastapi import Depends, Request
from PIL import Image

from crossview.index.index import Index
from crossview.web.conversions import Conversions
from crossview.web.indexer import Indexer
from crossview.web.trainer import Trainer
from crossview.web.watching import FolderWatcher

Value = TypeVar("Value")


class Recent(Generic[Value]):
    """Keeps the last so many values that were put in."""

    def __init__(self, size: int) -> None:
        self._size, self._values, self._lock = size, OrderedDict[Hashable, Value](), threading.Lock()

    def get(self, key: Hashable) -> Value | None:
        return self._values.get(key)

    def put(self, key: Hashable, value: Value) -> None:
        with self._lock:
            self._values[key] = value
            self._values.move_to_end(key)
            if len(self._values) > self._size:
                self._values.popitem(last=False)


@dataclass(frozen=True)
class Services:
    index: Index
    indexer: Indexer
    trainer: Trainer
    conversions: Conversions
    uploads: Recent[Image.Image]  # never written to the disk

    @classmethod
    def of(cls, index: Index, train_config: Path | None) -> "Services":
        return cls(index, Indexer(index), Trainer(index, train_config), Conversions(), Recent(32))

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        with self.indexer, FolderWatcher(self.index, self.indexer.refresh), contextlib.closing(self.trainer):
            yield


async def _services(request: Request) -> Services:
    return request.app.state.services


Shared = Annotated[Services, Depends(_services)]
