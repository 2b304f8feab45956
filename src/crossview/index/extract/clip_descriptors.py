"""A `multi-level` model's descriptors of each video's windows: keeping them, and ordering similar videos by them."""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from crossview.configs import MultiLevelConfig
from crossview.errors import UnreadableError
from crossview.hits import Hit
from crossview.index.snapshot.snapshot import Snapshot
from crossview.index.store.store import Store, descriptors_table, one_of
from crossview.methods.multilevel.inputs import read_window, spans_of, window_spans
from crossview.models.encoder import Encoder, batches, unit
from crossview.models.networks import Network
from crossview.models.rerankers import corrected
from crossview.progress import Bar

CANDIDATES = 100  # of the first stage's best
_WINDOWS_A_WRITE = 32


class Descriptors:
    def __init__(self, encoder: Encoder, store: Store) -> None:
        part = encoder.model.network("clip_descriptor")
        assert isinstance(part.config, MultiLevelConfig)
        self._encoder, self._store, self._config = encoder, store, part.config
        self._table, self._network = descriptors_table(encoder.model), Network(part, "torch")

    def fill(
        self, videos: Mapping[str, tuple[Path, float]], watcher: Callable[[int, int], None]
    ) -> None:
        """Under the writer's lock: the windows that these contents, each with a path and its length, still lack."""
        done = set(zip(*self._store.read(self._table, ["content", "start_s"]).to_pydict().values()))
        lacking = [
            (content, path, span)
            for content, (path, length_s) in videos.items()
            for span in window_spans(self._config, 0.0, length_s, limit=None)
            if (content, span[0]) not in done
        ]
        for batch in batches(
            enumerate(Bar(lacking, "Describing clips", unit="window")), _WINDOWS_A_WRITE
        ):
            rows = []
            try:
                for number, (content, path, (start_s, end_s)) in batch:
                    watcher(number, len(lacking))
                    with contextlib.suppress(
                        UnreadableError
                    ):  # it keeps its first-stage score, and is tried again
                        vector = self._describe(path, (start_s, end_s))
                        rows.append(
                            {
                                "content": content,
                                "start_s": start_s,
                                "end_s": end_s,
                                "vector": vector,
                            }
                        )
            finally:
                self._store.append(self._table, rows)
            self._store.upkeep()

    def reorder(
        self, hits: list[Hit], snapshot: Snapshot, path: Path, span: tuple[float, float]
    ) -> list[Hit]:
        """Videos trade places by their best window's likeness to that span, and point at that window."""
        contents = [hit.content_id for hit in hits if hit.kind == "video"]
        if not contents or not self._store.has(self._table):
            return hits
        query = unit(
            np.sum(
                [self._describe(path, each) for each in spans_of(self._config, path, *span)], axis=0
            )
        )
        rows = self._store.read(self._table, None, one_of("content", contents)).to_pylist()
        scored = sorted(
            (float(query @ row["vector"]), row["content"], row["start_s"], row["end_s"])
            for row in rows
        )
        best = {content: (score, start_s, end_s) for score, content, start_s, end_s in scored}
        own = np.array([best.get(hit.content_id, [np.nan])[0] for hit in hits])
        scores, moved = corrected(np.array([hit.score for hit in hits]), own, None), []
        for hit, score, confident in zip(
            hits, scores.tolist(), corrected(np.array([h.confident for h in hits]), own, None)
        ):
            if hit.content_id in best:
                _, start_s, end_s = best[hit.content_id]
                row = snapshot.gallery.row_at(snapshot.items[hit.content_id], (start_s + end_s) / 2)
                window = {
                    "start": start_s,
                    "end": end_s,
                    "time": float(snapshot.gallery.spans[row, 0]),
                    "moments": (),
                }
                hit = replace(hit, score=score, confident=bool(confident), **window)
            moved.append(hit)
        return sorted(moved, key=lambda hit: -hit.score)

    def _describe(self, path: Path, span: tuple[float, float]) -> np.ndarray:
        return self._network(
            [{"windows": read_window(self._encoder, self._config, path, span)[None]}]
        )[0]
