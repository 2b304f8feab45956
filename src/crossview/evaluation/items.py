"""Vectors for files that need not be in an index: from the index or the cache, else computed."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import numpy as np

from crossview.configs import FeatureLayer
from crossview.data.rows import Row
from crossview.errors import Failure, UnreadableError
from crossview.index.ingest.identity import IndexedVideos
from crossview.index.pipeline.encoding import Pipeline
from crossview.index.pipeline.frames import Frame, Source
from crossview.index.snapshot.folder import SnapshotFolder
from crossview.index.snapshot.gallery import Item
from crossview.index.snapshot.snapshot import Snapshot
from crossview.index.store.store import Store
from crossview.media.files import content_id, is_large_video_file
from crossview.media.sampling import SAMPLER
from crossview.models.cache import FeatureCache
from crossview.models.encoder import Encoder
from crossview.progress import Bar


class Items:
    """With a depth, items hold the image tower's features at that cut. The index is only read."""

    def __init__(
        self, encoder: Encoder, store: Store | None = None, depth: FeatureLayer | None = None
    ) -> None:
        self._encoder, self._store, self._depth = encoder, store, depth
        self.contents: dict[Path, str] = {}  # of the files that could be read
        self.failed: list[Failure] = []
        self._items: dict[str, Item] = {}
        self._tried: set[Path] = set()
        self._ids_in_index: dict[str, str] = {}  # of large videos, by their content

    def __getitem__(self, content: str) -> Item:
        return self._items[content]

    def of(self, row: Row) -> Item:
        """Its photo, or the frames of its span."""
        return self[self.contents[row.media]].during(row.start, row.end)

    def add(self, paths: Iterable[Path], quiet: bool = False) -> None:
        contents = {}
        for path in Bar(
            [p for p in dict.fromkeys(paths) if p not in self._tried],
            "Looking at files",
            disable=quiet,
        ):
            self._tried.add(path)
            try:
                contents[path] = self._content_id(path)
            except UnreadableError as error:
                self.failed.append(Failure(path, error.cause))
        causes = self._encode(
            {content: path for path, content in contents.items() if not self._recall(content)},
            quiet,
        )
        self.failed += [
            Failure(path, causes[content])
            for path, content in contents.items()
            if content in causes
        ]
        self.contents |= {
            path: content for path, content in contents.items() if content not in causes
        }

    def _content_id(self, path: Path) -> str:
        """The id covers all the file's bytes, whichever id the index has for it."""
        if not (self._store and is_large_video_file(path) and self._indexed):
            return content_id(path)
        content = self._videos.content_id(path)
        self._ids_in_index[content] = self._videos.id_in_index(content)
        return content

    def _encode(self, new: dict[str, Path], quiet: bool) -> dict[str, str]:
        """Returns why each unreadable content is so."""
        frames, causes = defaultdict(list), {}
        sources = [Source(path, content) for content, path in new.items()]
        events = Pipeline(self._encoder, self._depth).run(sources)
        bar = Bar(desc="Encoding", total=len(new), unit="file", disable=quiet)
        with contextlib.closing(events), bar:
            for event in events:
                if isinstance(event, Frame):
                    frames[event.content].append(
                        (event.vector, (event.time_s, event.start_s, event.end_s))
                    )
                    continue
                bar.update()
                if isinstance(event.outcome, UnreadableError):
                    causes[event.content] = event.outcome.cause
                    continue
                arrays = [np.array(column) for column in zip(*frames.pop(event.content))]
                self._items[event.content] = Item(*arrays)
                if self._encoder.remember:
                    self._cache.put(dict(zip(self._keys(event.content), arrays)))
        return causes

    def _recall(self, content: str) -> bool:
        id_in_index = self._ids_in_index.get(content, content)
        if self._indexed and self._indexed.has_vectors(id_in_index):
            self._items[content] = self._indexed.gallery.item(self._indexed.items[id_in_index])
        elif content not in self._items and self._encoder.remember:
            vectors, spans = map(self._cache.get, self._keys(content))
            if vectors is not None and spans is not None:
                self._items[content] = Item(vectors, spans)
        return content in self._items

    def _keys(self, content: str) -> list[str]:
        stage = self._encoder.model.image.fingerprint if self._depth is None else "features"
        return [f"{content}/{SAMPLER}/{stage}/{array}" for array in ("vectors", "spans")]

    @property
    def _cache(self) -> FeatureCache:
        return self._encoder.cache(self._encoder.model.image, self._depth or 0)

    @cached_property
    def _videos(self) -> IndexedVideos:
        assert self._store is not None
        return IndexedVideos(self._store)

    @cached_property
    def _indexed(self) -> Snapshot | None:
        settings = self._store.settings() if self._store and self._depth is None else None
        if self._store and settings and settings.fingerprint == self._encoder.fingerprint:
            return SnapshotFolder(self._store).current()
        return None
