"""A network's inputs for the rows of a manifest."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from crossview.configs import NetworkConfig
from crossview.data.rows import Row
from crossview.errors import Failure, UnreadableError
from crossview.evaluation.items import Items
from crossview.index.store.store import Store
from crossview.media.files import content_id
from crossview.models.encoder import Encoder
from crossview.models.inputs import Candidate, Span, WindowInputs, inputs_for

MAX_FRAMES = 32  # of a span that is read whole


class RowInputs:
    """Give it files with `add`, and then their rows with `prepare`. What cannot be read moves to `failed`."""

    def __init__(self, encoder: Encoder, config: NetworkConfig, store: Store | None = None) -> None:
        self.encoder = encoder
        self.config = config
        self.inputs = inputs_for(encoder, config)
        self.items = None
        if {"regions", "frames"} & set(config.reads):
            self.items = Items(
                encoder, store, config.region_layer if "regions" in config.reads else None
            )
        self.contents: dict[Path, str] = self.items.contents if self.items else {}
        self.failed: list[Failure] = self.items.failed if self.items else []
        self.vectors: dict[str, np.ndarray] = {}  # of the texts

    def add(self, paths: Iterable[Path], quiet: bool = False) -> None:
        if self.items:
            self.items.add(paths, quiet)
            return
        for path in (
            dict.fromkeys(paths).keys()
            - self.contents.keys()
            - {failure.path for failure in self.failed}
        ):
            try:
                self.contents[path] = content_id(path)
            except UnreadableError as error:
                self.failed.append(Failure(path, error.cause))

    def prepare(self, rows: Sequence[Row]) -> None:
        self.add_texts(text for row in rows for text in row.choices or [row.text] if text)
        if not self.config.file_inputs:
            return
        for row in self.usable(rows):
            try:
                if row.media in self.contents:
                    self.inputs.media(self.candidate(row))
            except UnreadableError as error:
                self.failed.append(Failure(row.media, error.cause))
                del self.contents[row.media]

    def add_texts(self, texts: Iterable[str]) -> None:
        if self.inputs.needs_vector:
            new = [text for text in dict.fromkeys(texts) if text not in self.vectors]
            self.vectors |= zip(new, self.encoder.encode_text(new))

    def usable(self, rows: Sequence[Row]) -> list[Row]:
        return [row for row in rows if all(file in self.contents for file in row.files)]

    def words(self, text: str) -> np.ndarray:
        return self.inputs.words(text, self.vectors.get(text))

    def example(self, row: Row, query: np.ndarray | None = None) -> dict[str, np.ndarray]:
        example = self.inputs.media(self.candidate(row, query))
        if row.other_media and "other_regions" in self.config.reads:
            example["other_regions"] = self.inputs.media(
                self.candidate(Row(row.source, row.other_media))
            )["regions"]
        return example | (
            {"words": self.words(row.text or "")} if "words" in self.config.reads else {}
        )

    def first_window_span(self, row: Row) -> Span:
        """Return where the first window of a clip network lies in the row's video."""
        assert isinstance(self.inputs, WindowInputs)
        return self.inputs.sampled_spans(row.media, row.start, row.end)[0]

    def first_window(self, row: Row) -> np.ndarray:
        """Return the first window that a clip network reads, without reading the others."""
        assert isinstance(self.inputs, WindowInputs)
        return self.inputs.read_window(row.media, self.first_window_span(row))

    def candidate(self, row: Row, query: np.ndarray | None = None) -> Candidate:
        """With a query's vector, only the window around the frame that fits it best, as in a search."""
        if not self.items:
            return Candidate(None, row.media, row.start, row.end)
        item = self.items.of(row)
        if "regions" in self.config.reads:
            return Candidate(item.vectors[len(item.vectors) // 2], row.media)
        if query is not None:
            window = item.around(item.spans[np.einsum("td,d->t", item.vectors, query).argmax(), 0])
            return Candidate(window.vectors, row.media, *window.span, window.spans[:, 0])
        kept = np.unique(np.linspace(0, len(item.vectors) - 1, MAX_FRAMES).round().astype(int))
        return Candidate(item.vectors[kept], row.media, row.start, row.end)
