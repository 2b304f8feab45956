"""What towers and networks are fed: features cached at a cut, or pixels and token ids."""

import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from crossview.configs import ImageConfig
from crossview.data.rows import Row
from crossview.data.shards import Sample
from crossview.errors import Failure, UnreadableError
from crossview.evaluation.row_inputs import RowInputs
from crossview.index.pipeline.threads import InThreads
from crossview.index.snapshot.gallery import Item
from crossview.media.files import content_id, read_views
from crossview.media.photos import read_photo
from crossview.media.sampling import View
from crossview.models.encoder import Encoder, batches
from crossview.models.pictures import decode_side, fit_picture
from crossview.models.text import Tokenizer, clean_text
from crossview.nn.shared_space import SharedSpace
from crossview.training.streams import identities, sequences

_DECODED_FILES_KEPT = 2048  # about 2 GB of photos


class DecodedPictures:
    """Pictures from their files, for a tower that is trained from its pixels. It answers as `Items` does."""

    def __init__(self, config: ImageConfig) -> None:
        self.config = config
        self.contents: dict[Path, str] = {}
        self.failed: list[Failure] = []
        self._paths: dict[str, Path] = {}
        self._tried: set[Path] = set()
        self._views = functools.lru_cache(_DECODED_FILES_KEPT)(self._decode)

    def __getitem__(self, content: str) -> Item:
        """The pixels (T, S, S, 3) that search would encode."""
        views = self._views(self._paths[content])
        return Item(
            np.stack([fit_picture(view.picture, self.config) for view in views]), _spans(views)
        )

    def add(self, paths: Iterable[Path], quiet: bool = True) -> None:
        """Decodes each file, so that a bad one is known before training starts."""

        def check(path: Path) -> Iterable[tuple[Path, str | UnreadableError]]:
            try:
                self._views(path)
                yield path, content_id(path)
            except UnreadableError as error:
                yield path, error

        new = [path for path in dict.fromkeys(paths) if path not in self._tried]
        self._tried.update(new)
        with InThreads(check, new) as results:
            for path, outcome in results:
                if isinstance(outcome, UnreadableError):
                    self.failed.append(Failure(path, outcome.cause))
                else:
                    self.contents[path], self._paths[outcome] = outcome, path

    def draw(self, example: Row | Sample, random: np.random.Generator) -> Image.Image:
        """The photo, or one frame from the row's span of a video."""
        if isinstance(example, Sample):
            return read_photo(
                Path(example.source), decode_side(self.config), example.picture
            ).picture
        views = self._views(example.media)
        numbers = Item(np.empty(0), _spans(views)).rows_during(example.start, example.end)
        return views[numbers[random.integers(len(numbers))]].picture

    def _decode(self, path: Path) -> list[View]:
        return [
            view for view in read_views(path, decode_side(self.config)) if isinstance(view, View)
        ]


class Texts:
    """A text as the tower takes it: its ids, or with an encoder, its features at the cut."""

    def __init__(
        self, tokenizer: Tokenizer, encoder: Encoder | None = None, depth: int = 0
    ) -> None:
        self.tokenizer, self._encoder, self._depth = tokenizer, encoder, depth
        self._inputs: dict[str, tuple[np.ndarray, np.ndarray]] = {}

    def __getitem__(self, text: str) -> tuple[np.ndarray, np.ndarray]:
        """The input, and the position at which it is read."""
        if self._encoder:
            return self._inputs[text]
        ids, ends = self.tokenizer([text])
        return ids[0], ends[0]

    def add(self, texts: Iterable[str]) -> None:
        if self._encoder:
            for batch in batches(
                (text for text in dict.fromkeys(texts) if text not in self._inputs), 32
            ):
                features = self._encoder.text_features(batch, self._depth)
                self._inputs |= zip(batch, zip(features, self.tokenizer(batch)[1]))

    def stacked(self, texts: Sequence[str]) -> tuple[np.ndarray, ...]:
        self.add(texts)
        return tuple(np.stack(column) for column in zip(*(self[text] for text in texts)))


def captioned_example(inputs: RowInputs, row: Row) -> dict[str, Any]:
    """For a reranker: the caption, and as much of the video as a search for it would read."""
    example = sequences(inputs.example(row, inputs.vectors.get(row.text or "")))
    return example | identities((inputs.contents[row.media], row.start), clean_text(row.text or ""))


def fit_shared_space(
    space: SharedSpace, inputs: RowInputs, rows: Sequence[Row], most: int = 4096
) -> None:
    """Start a new network in the space where these rows' pictures and texts lie."""
    files = list({row.media: row for row in rows}.values())[:most] if inputs.items else []
    found = [inputs.inputs.media(inputs.candidate(row)) for row in files]
    pictures = [
        vector
        for each in found
        for vector in (each["frames"] if "frames" in each else each["regions"][:1])
    ]
    texts = [row.text for row in rows[:most] if row.text and inputs.inputs.needs_vector]
    inputs.add_texts(texts)
    vectors = [inputs.vectors[text] for text in texts]
    space.fit_(
        torch.tensor(np.stack(pictures or vectors)), torch.tensor(np.stack(vectors or pictures))
    )


def _spans(views: Sequence[View]) -> np.ndarray:
    return np.array([(view.time_s, view.start_s, view.end_s) for view in views])
