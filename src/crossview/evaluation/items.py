"""Get the vectors of files that need not be in an index.

They are taken from the index if it has them, or else from the cache, and are otherwise computed.
A *content* is the id of a file's bytes, so the copies of a file are encoded once.
"""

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
from crossview.media import DECODER_VERSION
from crossview.media.files import content_id, is_large_video_file
from crossview.media.sampling import SAMPLER
from crossview.models.cache import FeatureCache
from crossview.models.encoder import Encoder
from crossview.progress import Bar


class Items:
    """The frames and vectors of the files that were given to `add`, by their content.

    store: an index to take vectors from. It is only read.
    depth: a layer of the image tower. If given, the items hold its features in place of vectors.
    """

    def __init__(
        self, encoder: Encoder, store: Store | None = None, depth: FeatureLayer | None = None
    ) -> None:
        self._encoder = encoder
        self._store = store
        self._feature_layer = depth
        # Callers keep references to these two, so they are only ever changed in place.
        self.contents: dict[Path, str] = {}  # of the files that could be read
        self.failed: list[Failure] = []
        self._items: dict[str, Item] = {}
        self._tried_paths: set[Path] = set()
        self._ids_in_index: dict[str, str] = {}  # of large videos, by their content

    def __getitem__(self, content: str) -> Item:
        return self._items[content]

    def of(self, row: Row) -> Item:
        """Return the row's photo, or the frames of its span."""
        whole_file = self[self.contents[row.media]]
        return whole_file.during(row.start, row.end)

    def add(self, paths: Iterable[Path], quiet: bool = False) -> None:
        """Get these files' vectors. Each file ends up in `contents` or in `failed`.

        `quiet` hides the progress bars.
        """
        new_paths = [path for path in dict.fromkeys(paths) if path not in self._tried_paths]
        contents = self._identify(new_paths, quiet)

        paths_to_encode = {}
        for path, content in contents.items():
            self._load_if_stored(content)
            if content not in self._items:
                paths_to_encode[content] = path
        failure_causes = self._encode(paths_to_encode, quiet)

        for path, content in contents.items():
            if content in failure_causes:
                self.failed.append(Failure(path, failure_causes[content]))
            else:
                self.contents[path] = content

    def others_in_index(self, most: int, seed: int) -> np.ndarray:
        """Return a vector (n, D) for each of a random few indexed files that were not added here.

        A video gives a random frame. There are none if the index has another model's vectors.
        """
        snapshot = self._snapshot
        if snapshot is None:
            return np.zeros((0, self._encoder.width), np.float32)
        gallery = snapshot.gallery
        is_other = gallery.counts > 0  # (I,); an audio file has no frame
        for content in self._items:
            id_in_index = self._ids_in_index.get(content, content)
            if id_in_index in snapshot.items:
                is_other[snapshot.items[id_in_index]] = False

        random = np.random.default_rng(seed)
        items = random.permutation(np.flatnonzero(is_other))[:most]
        rows = gallery.bounds[items] + random.integers(gallery.counts[items])
        return gallery.vectors[rows].astype(np.float32)

    # Identifying files

    def _identify(self, paths: list[Path], quiet: bool) -> dict[Path, str]:
        """Return the content of each file that can be opened, and note the others as failed."""
        contents = {}
        for path in Bar(paths, "Looking at files", disable=quiet):
            self._tried_paths.add(path)
            try:
                contents[path] = self._content_id(path)
            except UnreadableError as error:
                self.failed.append(Failure(path, error.cause))
        return contents

    def _content_id(self, path: Path) -> str:
        """Return an id that covers all the file's bytes.

        An index may know a large video by samples of its bytes, so that id is noted too.
        """
        may_have_other_id = self._store is not None and is_large_video_file(path)
        if not may_have_other_id or self._snapshot is None:
            return content_id(path)
        content = self._indexed_videos.content_id(path)
        self._ids_in_index[content] = self._indexed_videos.id_in_index(content)
        return content

    # Taking vectors from the index or the cache

    def _load_if_stored(self, content: str) -> None:
        snapshot = self._snapshot
        id_in_index = self._ids_in_index.get(content, content)
        if snapshot is not None and snapshot.has_vectors(id_in_index):
            self._items[content] = snapshot.gallery.item(snapshot.items[id_in_index])
        elif content not in self._items and self._encoder.remember:
            vectors = self._cache.get(self._cache_key(content, "vectors"))
            spans = self._cache.get(self._cache_key(content, "spans"))
            if vectors is not None and spans is not None:
                self._items[content] = Item(vectors, spans)

    @cached_property
    def _snapshot(self) -> Snapshot | None:
        """What the index holds, or None unless its vectors are those that this encoder gives."""
        if self._store is None or self._feature_layer is not None:
            return None
        settings = self._store.settings()
        if settings is None or settings.fingerprint != self._encoder.fingerprint:
            return None
        return SnapshotFolder(self._store).current()

    @cached_property
    def _indexed_videos(self) -> IndexedVideos:
        assert self._store is not None
        return IndexedVideos(self._store)

    @property
    def _cache(self) -> FeatureCache:
        return self._encoder.cache(self._encoder.model.image, self._feature_layer or 0)

    def _cache_key(self, content: str, array_name: str) -> str:
        # A cache belongs to the layers below a feature layer. A vector depends on the whole tower.
        if self._feature_layer is None:
            stage = self._encoder.model.image.fingerprint
        else:
            stage = "features"
        return f"{content}/{DECODER_VERSION}/{SAMPLER}/{stage}/{array_name}"

    # Computing vectors

    def _encode(self, paths_by_content: dict[str, Path], quiet: bool) -> dict[str, str]:
        """Decode and encode the files, and return the cause for each content that is unreadable."""
        sources = [Source(path, content) for content, path in paths_by_content.items()]
        events = Pipeline(self._encoder, self._feature_layer).run(sources)
        bar = Bar(desc="Encoding", total=len(sources), unit="file", disable=quiet)

        # The frames of several files arrive mixed. Their pixels and thumbnails are not kept.
        vectors = defaultdict(list)
        spans = defaultdict(list)
        failure_causes = {}
        with contextlib.closing(events), bar:
            for event in events:
                content = event.content
                if isinstance(event, Frame):
                    vectors[content].append(event.vector)
                    spans[content].append((event.time_s, event.start_s, event.end_s))
                    continue
                bar.update()  # the other kind of event ends a file
                if isinstance(event.outcome, UnreadableError):
                    failure_causes[content] = event.outcome.cause
                else:
                    item = Item(np.array(vectors.pop(content)), np.array(spans.pop(content)))
                    self._keep(content, item)
        return failure_causes

    def _keep(self, content: str, item: Item) -> None:
        self._items[content] = item
        if self._encoder.remember:
            arrays = {
                self._cache_key(content, "vectors"): item.vectors,
                self._cache_key(content, "spans"): item.spans,
            }
            self._cache.put(arrays)
