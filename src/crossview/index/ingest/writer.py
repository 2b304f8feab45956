"""Gathers what the pipeline makes, and writes it in an order that a kill cannot spoil."""

import io
from collections import defaultdict
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crossview.index.pipeline.frames import Frame
from crossview.index.store.schemas import facts_to_row
from crossview.index.store.store import Store, tokens_table, vectors_table
from crossview.media.facts import Facts
from crossview.media.sampling import SAMPLER
from crossview.models.encoder import Encoder


class ContentWriter:
    """Previews, then facts, tokens and vectors, with a file's `last` vector at the very end."""

    def __init__(self, store: Store, encoder: Encoder) -> None:
        self._store = store
        fingerprint = encoder.fingerprint
        self._vectors = vectors_table(fingerprint)
        self._with_vectors = store.encoded(fingerprint)
        self._tokens, self._with_tokens = tokens_table(encoder.model), set()
        self.encoded = set(self._with_vectors)  # those that need nothing more
        if encoder.model.kept_tokens:
            self._with_tokens = set(store.read(self._tokens, ["content"])["content"].to_pylist())
            photos = store.read("contents", ["content"], "kind = 'photo'")["content"].to_pylist()
            self.encoded -= set(photos) - self._with_tokens
        tables = ("previews", "contents", self._tokens, self._vectors)
        self._rows: dict[str, list[dict[str, Any]]] = {table: [] for table in tables}
        self._newest: dict[str, Frame] = {}  # held back until we know whether it is its file's last

    def begin(self) -> None:
        """Before the first frame. What an interrupted run, or another model, left of a file is not written twice."""
        self._preview_times = self._unfinished("previews")
        self._vector_times = self._unfinished(self._vectors, f"sampler = '{SAMPLER}'")
        self._described = set(self._store.read("contents", ["content"])["content"].to_pylist())

    def has_vector(self, frame: Frame) -> bool:
        return frame.time_s in self._vector_times.get(frame.content, ())

    def add(self, frame: Frame) -> None:
        if earlier := self._newest.get(frame.content):
            self._queue(earlier, last=False, is_video=True)
        self._newest[frame.content] = frame

    def finish(self, content: str, facts: Facts) -> None:
        if content not in self._described:
            self._rows["contents"].append(facts_to_row(content, facts))
            self._described.add(content)
        self._queue(self._newest.pop(content), last=True, is_video=facts.kind != "photo")
        self.encoded.add(content)

    def abandon(self, content: str) -> None:
        """Frames of a file that changed while it was read may not belong to the content at all."""
        if self._newest.pop(content, None) and content not in self._described:
            self.flush()
            self._store.drop_contents([content])

    def flush(self) -> None:
        for table, rows in self._rows.items():
            self._store.append(table, rows)
            rows.clear()

    def _queue(self, frame: Frame, last: bool, is_video: bool) -> None:
        if frame.tokens is not None and not is_video and frame.content not in self._with_tokens:
            np.save(saved := io.BytesIO(), frame.tokens)
            self._rows[self._tokens].append({"content": frame.content, "tokens": saved.getvalue()})
        if frame.content in self._with_vectors:
            return
        key = {"content": frame.content, "time_s": frame.time_s}
        if frame.time_s not in self._preview_times.get(frame.content, ()):
            self._rows["previews"].append(
                key | {"thumbnail": frame.thumbnail, "perceptual_hash": frame.perceptual_hash}
            )
        assert frame.vector is not None
        self._rows[self._vectors].append(
            {
                **key,
                "start_s": frame.start_s,
                "end_s": frame.end_s,
                "last": last,
                "runtime": frame.runtime,
                "sampler": SAMPLER if is_video else None,
                "vector": frame.vector.astype("float16"),
            }
        )

    def _unfinished(self, table: str, where: str | None = None) -> dict[str, set[float]]:
        rows = self._store.read(table, ["content", "time_s"], where)
        rows = rows.filter(
            pc.invert(pc.is_in(rows["content"], pa.array(self._with_vectors, pa.string())))
        )
        times = defaultdict(set)
        for content, time_s in zip(*rows.to_pydict().values()):
            times[content].add(time_s)
        return dict(times)
