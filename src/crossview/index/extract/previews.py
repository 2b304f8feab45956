"""Keeps a thumbnail and a perceptual hash of each photo and of each sampled frame."""

import pyarrow as pa

from crossview.index.extract.extractor import Damage, FrameExtractor, Row
from crossview.index.extract.frame_rows import (
    FrameKey,
    contents_with_repeated_frames,
    frame_keys,
    repeated_rows,
    unfinished_frames,
    vectors_in_use,
    where_frames,
)
from crossview.index.pipeline.frames import Frame
from crossview.index.store.schemas import PREVIEWS
from crossview.index.store.store import Store

_JPEG_START = b"\xff\xd8"
_JPEG_END = b"\xff\xd9"
_LOST_THUMBNAILS = "have lost thumbnails"


class PreviewExtractor(FrameExtractor):
    """Previews do not depend on the model, so a change of model writes none again."""

    name = "previews"
    kinds = ("photo", "video")

    @property
    def schema(self) -> pa.Schema:
        return PREVIEWS

    def begin(self, finished: set[str]) -> None:
        self._finished = finished
        self._stored = unfinished_frames(self.store, self.table, finished)

    def disregard(self, contents: set[str]) -> None:
        self._stored = {frame for frame in self._stored if frame[0] not in contents}

    def has_frame(self, frame: Frame) -> bool:
        return frame.content in self._finished or (frame.content, frame.time_s) in self._stored

    def rows_for_frame(self, frame: Frame, kind: str, is_last: bool) -> list[Row]:
        if self.has_frame(frame):
            return []
        row = {
            "content": frame.content,
            "time_s": frame.time_s,
            "thumbnail": frame.thumbnail,
            "perceptual_hash": frame.perceptual_hash,
        }
        return [row]

    @classmethod
    def find_damage(cls, store: Store) -> list[Damage]:
        # Vectors are written last and read first, so a running scan does not look like damage.
        with_vectors = frame_keys(store.read(vectors_in_use(store), ["content", "time_s"]))

        with_previews: list[FrameKey] = []
        broken = set()
        for rows in store.stream(cls.name, ["content", "time_s", "thumbnail"]):
            keys = frame_keys(rows)
            with_previews += keys
            for (content, _), thumbnail in zip(keys, rows["thumbnail"].to_pylist()):
                if not _is_whole_jpeg(thumbnail):
                    broken.add(content)

        repeated = contents_with_repeated_frames(with_previews)
        missing = {content for content, _ in set(with_vectors).difference(with_previews)}
        return [
            repeated_rows(cls.name, repeated),
            Damage(cls.name, broken, _LOST_THUMBNAILS, has_wrong_rows=True),
            Damage(cls.name, missing, _LOST_THUMBNAILS, has_wrong_rows=False),
        ]


def read_thumbnails(store: Store, frames: list[FrameKey]) -> dict[FrameKey, bytes]:
    """Return the stored JPEGs of these frames, and perhaps of a few others."""
    if not frames:
        return {}
    columns = ["content", "time_s", "thumbnail"]
    rows = store.read(PreviewExtractor.name, columns, where_frames(frames))
    return dict(zip(frame_keys(rows), rows["thumbnail"].to_pylist()))


def _is_whole_jpeg(data: bytes) -> bool:
    return data.startswith(_JPEG_START) and data.endswith(_JPEG_END)
