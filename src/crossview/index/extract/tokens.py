"""Keeps each photo's final tokens, for a model whose photo reranker reads them."""

import io
from collections.abc import Collection

import numpy as np
import pyarrow as pa

from crossview.configs import FinalTokens
from crossview.index.extract.extractor import FrameExtractor, Row
from crossview.index.pipeline.frames import Frame
from crossview.index.store.store import one_of
from crossview.models.parts import Model


class TokenExtractor(FrameExtractor):
    """Writes a row for each photo: a float16 array (regions, width), as a NumPy file."""

    name = "tokens"
    kinds = ("photo",)

    @classmethod
    def is_used_with(cls, model: Model) -> bool:
        return model.kept_tokens is not None

    @property
    def needed_tokens(self) -> FinalTokens:
        assert self.encoder.model.kept_tokens is not None
        return self.encoder.model.kept_tokens

    @property
    def version(self) -> str:
        return self.encoder.model.image.fingerprint_below(self.needed_tokens)

    @property
    def schema(self) -> pa.Schema:
        return pa.schema({"content": pa.string(), "tokens": pa.binary()})

    def lacking(self) -> set[str]:
        photos = self.store.contents_in("contents", "kind = 'photo'")
        return photos - self.store.contents_in(self.table)

    def begin(self, finished: set[str]) -> None:
        self._stored = self.store.contents_in(self.table)

    def disregard(self, contents: set[str]) -> None:
        self._stored -= contents

    def rows_for_frame(self, frame: Frame, kind: str, is_last: bool) -> list[Row]:
        if frame.content in self._stored:
            return []
        assert frame.tokens is not None
        saved = io.BytesIO()
        np.save(saved, frame.tokens)
        return [{"content": frame.content, "tokens": saved.getvalue()}]

    def read(self, contents: Collection[str]) -> dict[str, np.ndarray]:
        """Return the tokens of those photos that have them so far."""
        if not self.store.has(self.table):
            return {}
        rows = self.store.read(self.table, None, one_of("content", contents)).to_pylist()
        return {row["content"]: _loaded(row["tokens"]) for row in rows}


def _loaded(saved: bytes) -> np.ndarray:
    return np.load(io.BytesIO(saved), allow_pickle=False)
