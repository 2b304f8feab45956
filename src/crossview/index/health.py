"""Reads a whole index, and says what is wrong with it. It changes nothing."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from crossview.errors import CrossviewError
from crossview.index.forgetting import REQUEST
from crossview.index.marks import Marks
from crossview.index.requirements import check_cpu
from crossview.index.store import Store, StoreError, vectors_table

_START_AGAIN = "Move the index's folder away and index again; marks are kept beside it."


def problems_of(store: Store) -> list[str]:
    """Each with what to do about it. What a stopped scan has yet to finish is no problem."""
    problems: list[str] = []
    try:
        check_cpu()
        problems += _in_tables(store)
    except StoreError as error:
        problems.append(f"A table of the index is unreadable: {error.cause}. {_START_AGAIN}")
    except CrossviewError as error:
        problems.append(str(error))
    try:
        Marks(store.folder).all()
    except CrossviewError as error:
        problems.append(str(error))
    return problems


def _in_tables(store: Store) -> Iterator[str]:
    if not (settings := store.settings()):
        return
    if (store.folder / REQUEST).exists():
        yield "A forget has not finished; run crossview index to finish it."
    # In the reverse of the order of writing, so that a scan that is running does not look like damage.
    places = store.places()
    frames, encoded, not_numbers = Counter[tuple[str, float]](), set[str](), 0
    for rows in store.stream(vectors_table(settings.fingerprint), ["content", "time_s", "last", "vector"]):
        frames.update(zip(rows["content"].to_pylist(), rows["time_s"].to_pylist()))
        encoded.update(rows["content"].filter(rows["last"]).to_pylist())
        not_numbers += int((~np.isfinite(rows["vector"].flatten().to_numpy())).sum())
    described, previews = Counter(store.read("contents")["content"].to_pylist()), set[tuple[str, float]]()
    for rows in store.stream("previews", ["content", "time_s", "thumbnail"]):
        previews.update(zip(rows["content"].to_pylist(), rows["time_s"].to_pylist()))
    store.read("words")

    if lacking := sum(place.state == "present" and place.content not in encoded for place in places):
        yield f"{lacking:,} files have no vectors; connect their drives and run crossview index."
    keys = (frames, described, Counter(place.id for place in places))
    damage = {
        "rows are there twice": sum(counts.total() - len(counts) for counts in keys),
        "files have lost their facts": len(encoded - described.keys()),
        "pictures have lost their thumbnails": len(frames.keys() - previews),
        "values in vectors are not numbers": not_numbers,
    }
    yield from (f"{count:,} {what}. {_START_AGAIN}" for what, count in damage.items() if count)
