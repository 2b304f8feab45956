"""The first stage: one view in, one unit vector out."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import TypeVar

import numpy as np
from PIL import Image

from crossview.errors import UsageError
from crossview.media.photos import as_shown, read_photo
from crossview.media.videos import Video
from crossview.models.cache import RememberingRuntime
from crossview.models.parts import Model, Part
from crossview.models.runtimes import Runtime, open_runtime, runtime_choice
from crossview.models.sources import find_model
from crossview.models.text import Tokenizer
from crossview.progress import Bar
from crossview.storage import PathLike, absolute

Item = TypeVar("Item")


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


class Encoder:
    """A model, ready to run. Each tower is loaded on its first use. Results are float32 (N, D), unit rows."""

    def __init__(self, model: Model, runtime: str | None = None, remember: bool = False) -> None:
        self.model = model
        self.runtime_choice = runtime_choice(runtime)
        self.width = model.image.config.output_width
        self._remember = remember
        self._runtimes: dict[tuple[str, int | None], Runtime] = {}
        self._lock = threading.Lock()

    def encode_text(self, texts: Sequence[str]) -> np.ndarray:
        vectors = []
        with Bar(desc="Reading text", total=len(_many(texts)), unit="text", delay=3) as bar:
            for batch in batches(texts, 32):
                vectors.append(self.text_features(batch))
                bar.update(len(batch))
        return self._stack(vectors)

    def encode_images(self, images: Sequence[PathLike | Image.Image]) -> np.ndarray:
        side = self.decode_side
        return self._encode_pictures(
            as_shown(image, side)
            if isinstance(image, Image.Image)
            else read_photo(absolute(image), side).picture
            for image in _many(images)
        )

    def encode_videos(self, paths: Sequence[PathLike]) -> np.ndarray:
        """The mean of each video's sampled frames. An index keeps the frames apart instead."""
        means = []
        for path in _many(paths):
            with Video(absolute(path)) as video:
                frames = self._encode_pictures(view.picture for view in video.sample(self.decode_side))
            means.append(frames.mean(axis=0, keepdims=True))
        return self._stack(means)

    def text_features(self, texts: Sequence[str], depth: int | None = None) -> np.ndarray:
        """The text tower's output, or its tokens (B, N, W) `depth` blocks below the top. Not normalised."""
        ids, ends = self.tokenizer(texts)
        return self.runtime(self.model.text, depth)(self.model.text.weights["tokens"].read(ids), ends)

    def image_features(self, pixels: np.ndarray, depth: int | None = None) -> np.ndarray:
        """The same for the image tower, from pictures that went through `pixels` (B, S, S, 3)."""
        return self.runtime(self.model.image, depth)(pixels)

    def pixels(self, picture: Image.Image) -> np.ndarray:
        """An upright RGB picture as the image tower takes it → uint8 (S, S, 3)."""
        config, box = self.model.image.config, None
        if config.short_side:
            (width, height), side = picture.size, min(picture.size) * config.image_size / config.short_side
            box = ((width - side) / 2, (height - side) / 2, (width + side) / 2, (height + side) / 2)
        return np.asarray(picture.resize((config.image_size,) * 2, config.resample, box))

    @property
    def decode_side(self) -> int:
        """Decoders may stop at this short side. It is above the model's, whose own filter does the rest."""
        return max(self.model.image.config.image_size * 3 // 2, 256)

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer(self.model.text.tokenizer_file, self.model.text.config)

    def runtime(self, part: Part, depth: int | None = None) -> Runtime:
        key = (part.fingerprint, depth)
        with self._lock:
            if key not in self._runtimes:
                runtime = open_runtime(part, self.runtime_choice, depth)
                remember = self._remember and depth is None
                self._runtimes[key] = RememberingRuntime(runtime, part.fingerprint) if remember else runtime
            return self._runtimes[key]

    def _encode_pictures(self, pictures: Iterable[Image.Image]) -> np.ndarray:
        return self._stack(
            [self.image_features(np.stack(b)) for b in batches(map(self.pixels, pictures), 32)]
        )

    def _stack(self, blocks: list[np.ndarray]) -> np.ndarray:
        return unit(np.concatenate([np.zeros((0, self.width), np.float32), *blocks]))


def _many(items: Sequence[Item]) -> Sequence[Item]:
    if isinstance(items, str):  # would be taken letter by letter
        raise UsageError(f"Give a list, such as [{items!r}].")
    return items


def load_model(name: PathLike | None = None, runtime: str | None = None, remember: bool = False) -> Encoder:
    """Open a hub name or a model folder; None is the default model.

    runtime is "auto", "openvino", "torch" (on a GPU if there is one) or "reference" (torch on the CPU).
    With remember, vectors are kept in the cache folder, and no input is computed twice.
    """
    return Encoder(find_model(name), runtime, remember)
