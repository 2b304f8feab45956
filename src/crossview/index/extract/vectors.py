"""Keeps the image tower's vector of each photo and of each sampled frame."""

import pyarrow as pa

from crossview.index.extract.extractor import Damage, FrameExtractor, Row
from crossview.index.extract.frame_rows import (
    FrameKey,
    contents_with_repeated_frames,
    frame_keys,
    repeated_rows,
    unfinished_frames,
    vectors_in_use,
)
from crossview.index.pipeline.frames import Frame
from crossview.index.snapshot.vector_file import are_unit_vectors, vectors_of
from crossview.index.store.schemas import vectors_schema
from crossview.index.store.store import Store
from crossview.media.sampling import SAMPLER


class VectorExtractor(FrameExtractor):
    """A file's final row is marked `last`. Once that is stored, the file can be found."""

    name = "vectors"
    kinds = ("photo", "video")

    @property
    def version(self) -> str:
        return self.encoder.fingerprint

    @property
    def schema(self) -> pa.Schema:
        return vectors_schema(self.encoder.width)

    def begin(self, finished: set[str]) -> None:
        self._finished = finished
        self._stored = unfinished_frames(self.store, self.table, finished, f"sampler = '{SAMPLER}'")

    def disregard(self, contents: set[str]) -> None:
        self._stored = {frame for frame in self._stored if frame[0] not in contents}

    def has_frame(self, frame: Frame) -> bool:
        """A finished file is decoded again only for another extractor, so its frames are needed."""
        return (frame.content, frame.time_s) in self._stored

    def rows_for_frame(self, frame: Frame, kind: str, is_last: bool) -> list[Row]:
        if frame.content in self._finished or self.has_frame(frame):
            return []
        assert frame.vector is not None
        row = {
            "content": frame.content,
            "time_s": frame.time_s,
            "start_s": frame.start_s,
            "end_s": frame.end_s,
            "last": is_last,
            "runtime": frame.runtime,
            "sampler": SAMPLER if kind == "video" else None,
            "vector": frame.vector.astype("float16"),
        }
        return [row]

    @classmethod
    def find_damage(cls, store: Store) -> list[Damage]:
        table = vectors_in_use(store)
        with_vectors: list[FrameKey] = []
        finished = set()
        broken = set()
        for rows in store.stream(table, ["content", "time_s", "last", "vector"]):
            with_vectors += frame_keys(rows)
            finished.update(rows["content"].filter(rows["last"]).to_pylist())
            is_broken = ~are_unit_vectors(vectors_of(rows))
            broken.update(rows["content"].filter(is_broken).to_pylist())

        # A preview without a vector hints at a lost row, but may also be an earlier sampler's.
        with_previews = set(frame_keys(store.read("previews", ["content", "time_s"])))
        with_gaps = {content for content, _ in with_previews.difference(with_vectors)} & finished
        repeated = contents_with_repeated_frames(with_vectors)
        return [
            repeated_rows(table, repeated),
            Damage(table, broken, "have damaged vectors", has_wrong_rows=True),
            Damage(table, with_gaps, None, has_wrong_rows=True),
        ]
