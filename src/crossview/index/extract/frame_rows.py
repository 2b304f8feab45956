"""Reading the tables that have a row for each frame: the previews and the vectors."""

from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from crossview.index.extract.extractor import Damage
from crossview.index.store.store import Store, one_of, vectors_table

FrameKey = tuple[str, float]  # a content id, and the frame's time in seconds

REPEATED_ROWS = "have rows that are there twice"


def unfinished_frames(
    store: Store, table: str, finished: set[str], where: str | None = None
) -> set[FrameKey]:
    """Return the frames that an interrupted scan, or a scan with another model, has stored."""
    rows = store.read(table, ["content", "time_s"], where)
    is_finished = pc.is_in(rows["content"], pa.array(finished, pa.string()))
    return set(frame_keys(rows.filter(pc.invert(is_finished))))


def frame_keys(rows: pa.Table | pa.RecordBatch) -> list[FrameKey]:
    """Return the key of each row."""
    return list(zip(rows["content"].to_pylist(), rows["time_s"].to_pylist()))


def where_frames(frames: list[FrameKey]) -> str:
    """Return an SQL filter for the rows of these frames, which lets a few others through too."""
    contents = {content for content, _ in frames}
    times = {repr(float(time_s)) for _, time_s in frames}
    return f"{one_of('content', contents)} AND time_s IN ({', '.join(times)})"


def contents_with_repeated_frames(keys: list[FrameKey]) -> set[str]:
    """Return the contents that have two rows for one frame."""
    return {content for (content, _), count in Counter(keys).items() if count > 1}


def repeated_rows(table: str, contents: set[str]) -> Damage:
    """Describe the damage of these contents having a row twice. All their rows there have to go."""
    return Damage(table, contents, REPEATED_ROWS, has_wrong_rows=True, always_drops_vectors=True)


def vectors_in_use(store: Store) -> str:
    """Name the table of vectors that searches read. Those of earlier models are kept beside it."""
    return vectors_table(store.existing_settings().fingerprint)
