"""Previews of files that need not be in an index, for the closer look's model to read."""

from collections.abc import Sequence

import numpy as np

from crossview.data.rows import Row
from crossview.errors import UnreadableError
from crossview.evaluation.items import Items
from crossview.index.extract.closer_vectors import StoredPreviews
from crossview.index.store.store import Store
from crossview.media.files import is_picture
from crossview.media.photos import read_photo
from crossview.media.previews import thumbnail
from crossview.media.videos import Video
from crossview.models.inputs import Candidate
from crossview.models.large_encoder import LargeEncoder


def best_frame_of(items: Items, row: Row, query: np.ndarray) -> Candidate:
    """Return the row's photo, or the frame of its video that is closest to a query (D,)."""
    item = items.of(row)
    frame = int(np.vecdot(item.vectors, query).argmax())
    return Candidate(
        item.vectors[[frame]].astype(np.float32),
        row.media,
        content=items.contents[row.media],
        best_time_s=float(item.spans[frame, 0]),
    )


class FilePreviews:
    """Takes previews and vectors from an index if it has them, and else makes them as it would.

    short_side: the side in pixels at which the first stage decodes a picture.
    """

    def __init__(self, store: Store | None, large: LargeEncoder, short_side: int) -> None:
        self._short_side = short_side
        self._stored = None
        if store is not None and store.exists():
            self._stored = StoredPreviews(store, large)

    def stored_vectors(self, candidates: Sequence[Candidate]) -> dict[int, np.ndarray]:
        """Return the large model's vectors that the index has, by position."""
        if self._stored is None:
            return {}
        return self._stored.stored_vectors(candidates)

    def jpegs(self, candidates: Sequence[Candidate]) -> list[bytes]:
        """Return each candidate's preview, or no bytes for a file that cannot be read."""
        stored = [b""] * len(candidates)
        if self._stored is not None:
            stored = self._stored.jpegs(candidates)
        return [jpeg or self._from_file(candidate) for jpeg, candidate in zip(stored, candidates)]

    def _from_file(self, candidate: Candidate) -> bytes:
        try:
            if is_picture(candidate.path):
                return thumbnail(read_photo(candidate.path, self._short_side).picture)
            with Video(candidate.path) as video:
                (picture,) = video.pictures_at([candidate.best_time_s], self._short_side)
            return thumbnail(picture)
        except UnreadableError:
            return b""
