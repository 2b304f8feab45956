"""Keeping a descriptor for each window of each video, and ordering similar videos by them.

A window is a few seconds of a video. Only a model with a `clip_descriptor` part has descriptors;
that part's method says where the windows lie and how they are read.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crossview.errors import UnreadableError, require_extra
from crossview.hits import Hit
from crossview.index.snapshot.snapshot import Snapshot
from crossview.index.store.store import Store, descriptors_table, one_of
from crossview.models.encoder import Encoder, batches, unit
from crossview.models.inputs import Span, WindowInputs, inputs_for
from crossview.models.networks import Network
from crossview.models.rerankers import corrected
from crossview.progress import Bar

CANDIDATES = 100  # of the first stage's best
_WINDOWS_PER_WRITE = 32


class _MissingWindow(NamedTuple):
    """A window that has no descriptor yet."""

    content: str
    path: Path
    span: Span


class _ScoredWindow(NamedTuple):
    """A window of a video, and its cosine with the query."""

    score: float
    start_s: float
    end_s: float


class Descriptors:
    """The descriptors that one model's clip descriptor gives to the videos of one index."""

    def __init__(self, encoder: Encoder, store: Store) -> None:
        require_extra("torch", "A model with a clip descriptor")
        part = encoder.model.network("clip_descriptor")
        inputs = inputs_for(encoder, part.config)
        assert isinstance(inputs, WindowInputs)
        self._inputs = inputs
        self._network = Network(part, "torch")
        self._store = store
        self._table = descriptors_table(encoder.model)

    def fill(
        self, videos: Mapping[str, tuple[Path, float]], watcher: Callable[[int, int], None]
    ) -> None:
        """Describe and store the windows that are still missing. Hold the writer's lock for this.

        `videos` gives a path and a length in seconds for each content id. `watcher` is told how
        many windows are done and how many there are, and may raise to stop the work.
        """
        missing = self._missing_windows(videos)
        numbered = enumerate(Bar(missing, "Describing clips", unit="window"))
        for batch in batches(numbered, _WINDOWS_PER_WRITE):
            rows = []
            try:
                for number, (content, path, span) in batch:
                    watcher(number, len(missing))
                    try:
                        vector = self._describe(path, span)
                    except UnreadableError:
                        continue  # it keeps its first-stage score, and the next scan tries again
                    start_s, end_s = span
                    rows.append(
                        {"content": content, "start_s": start_s, "end_s": end_s, "vector": vector}
                    )
            finally:  # an interruption keeps what was done
                self._store.append(self._table, rows)
            self._store.upkeep()

    def reorder(self, hits: list[Hit], snapshot: Snapshot, path: Path, span: Span) -> list[Hit]:
        """Order the videos among some hits by how like a span of the video at `path` they are.

        The videos trade their scores among themselves, so photos stay where they were. Each video
        then points at its best window.
        """
        contents = [hit.content_id for hit in hits if hit.kind == "video"]
        if not contents or not self._store.has(self._table):
            return hits
        best_windows = self._best_windows(contents, self._describe_whole(path, span))

        window_scores = np.full(len(hits), np.nan)
        for position, hit in enumerate(hits):
            if hit.content_id in best_windows:
                window_scores[position] = best_windows[hit.content_id].score
        scores = corrected(np.array([hit.score for hit in hits]), window_scores, None)
        confidences = corrected(np.array([hit.confident for hit in hits]), window_scores, None)

        reordered = []
        for hit, score, confident in zip(hits, scores.tolist(), confidences):
            if hit.content_id in best_windows:
                hit = _pointed_at(hit, best_windows[hit.content_id], snapshot)
                hit = replace(hit, score=score, confident=bool(confident))
            reordered.append(hit)
        return sorted(reordered, key=lambda hit: -hit.score)

    def _missing_windows(self, videos: Mapping[str, tuple[Path, float]]) -> list[_MissingWindow]:
        stored = self._store.read(self._table, ["content", "start_s"]).to_pydict()
        described = set(zip(stored["content"], stored["start_s"]))
        missing = []
        for content, (path, length_s) in videos.items():
            for start_s, end_s in self._inputs.all_spans(length_s):
                if (content, start_s) not in described:
                    missing.append(_MissingWindow(content, path, (start_s, end_s)))
        return missing

    def _best_windows(self, contents: list[str], query: np.ndarray) -> dict[str, _ScoredWindow]:
        """Return each video's window that is most like the query. Of equal ones, the last wins."""
        rows = self._store.read(self._table, None, one_of("content", contents)).to_pylist()
        best: dict[str, _ScoredWindow] = {}
        for row in rows:
            window = _ScoredWindow(float(query @ row["vector"]), row["start_s"], row["end_s"])
            content = row["content"]
            if content not in best or window > best[content]:
                best[content] = window
        return best

    def _describe_whole(self, path: Path, span: Span) -> np.ndarray:
        """Return one unit vector for a span of any length: the mean of some of its windows."""
        windows = self._inputs.sampled_spans(path, *span)
        vectors = [self._describe(path, window) for window in windows]
        return unit(np.sum(vectors, axis=0))

    def _describe(self, path: Path, span: Span) -> np.ndarray:
        window = self._inputs.read_window(path, span)
        return self._network([{"windows": window[None]}])[0]


def _pointed_at(hit: Hit, window: _ScoredWindow, snapshot: Snapshot) -> Hit:
    """Return the hit with the window as its span, at the indexed frame in the window's middle."""
    middle_s = (window.start_s + window.end_s) / 2
    row = snapshot.gallery.row_at(snapshot.items[hit.content_id], middle_s)
    frame_time_s = float(snapshot.gallery.spans[row, 0])
    return replace(hit, start=window.start_s, end=window.end_s, time=frame_time_s, moments=())
