"""A reader's copy of the index in memory, so that a query costs one matrix product and no table scan."""

import os
from collections import defaultdict
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crossview.errors import NotFoundError
from crossview.index.ranking import Gallery
from crossview.index.records import Place
from crossview.index.store import Settings, Store, vectors_table


def read_gallery(store: Store, fingerprint: str, wanted: Collection[str]) -> tuple[list[str], Gallery]:
    """The stored vectors of those wanted contents that have all of theirs, and which contents these are."""
    rows = store.read(vectors_table(fingerprint), ["content", "time_s", "start_s", "end_s", "last", "vector"])
    whole = set(rows["content"].filter(rows["last"]).to_pylist()).intersection(wanted)
    rows = rows.filter(pc.is_in(rows["content"], pa.array(whole, pa.string())))
    rows = rows.sort_by([("content", "ascending"), ("time_s", "ascending")])
    runs = pc.value_counts(rows["content"])  # in order of first appearance
    width = rows.schema.field("vector").type.list_size
    return runs.field("values").to_pylist(), Gallery(
        pc.list_flatten(rows["vector"]).to_numpy().reshape(-1, width).astype(np.float32),
        np.stack([rows[name].to_numpy() for name in ("time_s", "start_s", "end_s")], axis=1),
        np.concatenate([[0], np.cumsum(runs.field("counts").to_numpy())]),
    )


class Snapshot:
    """Item i of the gallery has contents[i], places[i], kinds[i], and so on."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self.settings = store, settings
        self.roots = {root.id: root for root in settings.roots}
        self.root_places: dict[str, list[Place]] = defaultdict(list)
        by_content: dict[str, list[Place]] = defaultdict(list)
        for place in store.places():
            if place.state == "present" and place.content and place.root in self.roots:
                by_content[place.content].append(place)
                self.root_places[place.root].append(place)
        self.contents, self.gallery = read_gallery(store, settings.fingerprint, by_content)
        self.places = [by_content[content] for content in self.contents]
        facts = store.read("contents", ["content", "kind", "taken_at", "width", "height", "duration_s"])
        facts = facts.take(pc.index_in(pa.array(self.contents, pa.string()), facts["content"].combine_chunks()))
        self.kinds, self.taken_at, self.widths, self.heights, self.durations = (c.to_numpy() for c in facts.columns[1:])
        self.items = {content: item for item, content in enumerate(self.contents)}

    def item_of(self, content: str) -> int:
        if content not in self.items:
            raise NotFoundError("That file is not in the index.")
        return self.items[content]

    def row_at(self, item: int, time_s: float | None) -> int:
        """The row of the frame that stands for a time, or else the nearest; with no time, the middle one."""
        times, starts, ends = self.gallery.item(item).spans.T
        if time_s is None:
            return int(self.gallery.bounds[item] + len(times) // 2)
        is_outside = (time_s < starts) | (time_s >= ends)
        return int(self.gallery.bounds[item] + np.lexsort((np.abs(times - time_s), is_outside))[0])

    @cached_property
    def newest_first(self) -> np.ndarray:
        return np.argsort(self.taken_at, kind="stable")[::-1]

    @cached_property
    def typical_vector(self) -> np.ndarray:
        """What all pictures have in common. The mean of a few is mostly those few, so it counts for less."""
        return self.gallery.mean * len(self.gallery.vectors) / (len(self.gallery.vectors) + 50)

    @cached_property
    def photo_hashes(self) -> dict[str, int]:
        return dict(
            zip(*self._store.read("previews", ["content", "perceptual_hash"], "time_s = 0").to_pydict().values())
        )

    def path(self, place: Place) -> Path:
        return Path(self.roots[place.root].path, place.relative)

    @cached_property
    def path_texts(self) -> list[tuple[int, str]]:
        """(item, path) for every place, each path ending in a separator, to match folders quickly."""
        return [
            (item, os.path.join(self.roots[place.root].path, place.relative.replace("/", os.sep), ""))
            for item, places in enumerate(self.places)
            for place in places
        ]
