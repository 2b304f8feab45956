"""Keeps the closer look's vector of every preview, in an index that was made with --closer.

It reads the stored previews and not the files, so it also serves drives that are away.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crossview.errors import DownloadError, Failure
from crossview.index.extract.extractor import LateExtractor, Row, Watcher
from crossview.index.extract.frame_rows import FrameKey, frame_keys, vectors_in_use, where_frames
from crossview.index.extract.indexed_files import IndexedFile
from crossview.index.extract.previews import read_thumbnails
from crossview.index.store.settings import IndexSettings
from crossview.index.store.store import Store
from crossview.models.encoder import batches
from crossview.models.inputs import Candidate
from crossview.models.large_encoder import LargeEncoder
from crossview.processes import usable_cores
from crossview.progress import Bar, say

_KEY_COLUMNS = ["content", "time_s"]
# A core takes up to a second for a preview, so a kill loses a few seconds of work at most.
_PREVIEWS_PER_CORE_AND_WRITE = 8


class CloserVectorExtractor(LateExtractor):
    """Writes a row for each photo and each sampled frame. It goes on where it was interrupted."""

    name = "closer"
    kinds = ("photo", "video")
    opens_files = False
    makes_own_table = True  # whose name is known only once the model is downloaded

    @classmethod
    def is_asked_for(cls, settings: IndexSettings | None) -> bool:
        return settings is not None and settings.closer

    @cached_property
    def _large(self) -> LargeEncoder:
        return LargeEncoder(self.encoder, keeps_pictures=False)

    @property
    def version(self) -> str:
        return self._large.fingerprint

    @property
    def schema(self) -> pa.Schema:
        vector = pa.list_(pa.float16(), self._large.width)
        return pa.schema({"content": pa.string(), "time_s": pa.float64(), "vector": vector})

    def update(self, files: Sequence[IndexedFile], watcher: Watcher) -> list[Failure]:
        try:
            self.store.create_tables({self.table: self.schema})
        except DownloadError as error:
            say(f"{error} The closer look is filled in by a later scan.")
            return []
        frames = self._missing_frames({file.content for file in files})
        batch_size = _PREVIEWS_PER_CORE_AND_WRITE * usable_cores()
        done_count = 0
        with Bar(desc="Looking closer", total=len(frames), unit="picture") as bar:
            for batch in batches(frames, batch_size):
                watcher(done_count, len(frames))
                self.store.append(self.table, self._rows_for(batch))
                self.store.upkeep()
                done_count += len(batch)
                bar.update(len(batch))
        return []

    def _missing_frames(self, contents: set[str]) -> list[FrameKey]:
        """Return the frames of these contents that have no row yet, file by file."""
        frames = self.store.read(vectors_in_use(self.store), _KEY_COLUMNS)
        frames = frames.filter(pc.is_in(frames["content"], pa.array(contents, pa.string())))
        stored = self.store.read(self.table, _KEY_COLUMNS)
        missing = frames.join(stored, _KEY_COLUMNS, join_type="left anti")
        return sorted(set(frame_keys(missing)))

    def _rows_for(self, frames: list[FrameKey]) -> list[Row]:
        thumbnails = read_thumbnails(self.store, frames)
        vectors = self._large.encode_previews([thumbnails.get(frame, b"") for frame in frames])
        rows = []
        for (content, time_s), vector in zip(frames, vectors):
            has_preview = not np.isnan(vector).any()
            if has_preview:
                rows.append({"content": content, "time_s": time_s, "vector": vector})
        return rows


class StoredPreviews:
    """An index's previews, and their vectors as far as it has them, for a `CloserLook`."""

    def __init__(self, store: Store, large: LargeEncoder) -> None:
        self._store = store
        self._table = CloserVectorExtractor.table_of(large.fingerprint)

    def stored_vectors(self, candidates: Sequence[Candidate]) -> dict[int, np.ndarray]:
        if not self._store.has(self._table):
            return {}
        frames = _frames_of(candidates)
        rows = self._store.read(self._table, None, where_frames(frames))
        vectors = dict(zip(frame_keys(rows), rows["vector"].to_numpy()))
        numbered_frames = enumerate(frames)
        return {number: vectors[frame] for number, frame in numbered_frames if frame in vectors}

    def jpegs(self, candidates: Sequence[Candidate]) -> list[bytes]:
        frames = _frames_of(candidates)
        thumbnails = read_thumbnails(self._store, frames)
        return [thumbnails.get(frame, b"") for frame in frames]


def _frames_of(candidates: Sequence[Candidate]) -> list[FrameKey]:
    return [(candidate.content, candidate.best_time_s) for candidate in candidates]
