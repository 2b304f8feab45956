"""The first stage: one view in, one unit vector out."""

import hashlib
import threading
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import TypeVar

import numpy as np
from PIL import Image

from crossview.configs import FeatureLayer, Merged
from crossview.errors import UsageError
from crossview.media.photos import as_shown, read_photo
from crossview.media.videos import Video
from crossview.models.cache import FeatureCache
from crossview.models.lexicon import Lexicon
from crossview.models.parts import ImagePart, Model, TextPart, Tower
from crossview.models.pictures import decode_side, fit_picture
from crossview.models.runtime.choice import Runtime, open_runtime, runtime_choice, runtime_name
from crossview.models.runtime.merge_schedules import fast_merging
from crossview.models.sources import find_model
from crossview.models.text import Tokenizer, clean_text
from crossview.progress import Bar
from crossview.storage import PathLike, absolute, digest

Item = TypeVar("Item")


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


class Encoder:
    """A model, ready to run. Each tower is loaded on its first use. Results are float32 (N, D), unit rows."""

    def __init__(
        self,
        model: Model,
        runtime: str | None = None,
        remember: bool = False,
        lexicon: Lexicon | None = None,
        fast: bool = False,
    ) -> None:
        """lexicon is one to try in place of the model's own."""
        self.model, self.fast = model, fast
        self._summary: FeatureLayer = (
            fast_merging(model.image.config) if fast else 0
        )  # what stands for depth 0 of a picture
        self.runtime_choice = runtime_choice(runtime)
        self.remember, self.lexicon = remember, lexicon or model.lexicon
        self._runtimes: dict[tuple[type, FeatureLayer], Runtime] = {}
        self._caches: dict[tuple[type, FeatureLayer], FeatureCache] = {}
        self._lock = threading.Lock()
        # Apart, so that a search need not wait while the image tower is being prepared.
        self._opening = {ImagePart: threading.Lock(), TextPart: threading.Lock()}

    @cached_property
    def fingerprint(self) -> str:
        """Its picture vectors are comparable with those of any encoder that has the same."""
        if isinstance(self._summary, Merged):
            return digest(self.model.image.fingerprint, self._summary.to_json())
        return self.model.image.fingerprint

    @property
    def width(self) -> int:
        return self.model.image.config.output_width

    @property
    def decode_side(self) -> int:
        return decode_side(self.model.image.config)

    def encode_text(self, texts: Sequence[str]) -> np.ndarray:
        vectors = []
        with Bar(
            desc="Reading text",
            total=len(_many(texts)),
            unit="text",
            delay=3,
            disable=len(texts) <= 32,
        ) as bar:
            for batch in batches(texts, 32):
                vectors.append(self.model.text.project(self.text_features(batch)))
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
                frames = self._encode_pictures(
                    view.picture for view in video.sample(self.decode_side)
                )
            means.append(frames.mean(axis=0, keepdims=True))
        return self._stack(means)

    def encode_pixels(self, pixels: np.ndarray) -> np.ndarray:
        """Pictures that went through `pixels`: (B, S, S, 3) → (B, D)."""
        return unit(self.model.image.project(self.image_features(pixels)))

    def text_features(self, texts: Sequence[str], depth: int = 0) -> np.ndarray:
        """The tokens (B, N, W) that enter the top `depth` blocks; at depth 0, the pooled state (B, W)."""
        part = self.model.text

        def compute(rows: Sequence[int]) -> np.ndarray:
            ids, ends = self.tokenizer([texts[row] for row in rows])
            return _compact(self.runtime(part, depth)(part.weights["tokens"].read(ids), ends))

        if self.remember:
            features = self.cache(part, depth).fetch(
                list(map(self.tokenizer.reading, texts)), compute
            )
        else:
            features = compute(range(len(texts)))
        return (
            self.lexicon.corrected(features, list(map(clean_text, texts)))
            if self.lexicon and not depth
            else features
        )

    def image_features(self, pixels: np.ndarray, depth: FeatureLayer = 0) -> np.ndarray:
        """The same for the image tower, from pixels (B, S, S, 3)."""
        part = self.model.image
        keys = (
            [hashlib.sha256(picture.tobytes()).hexdigest() for picture in pixels]
            if self.remember
            else []
        )
        if keys and depth == 0:
            return self.cache(part).fetch(keys, lambda rows: self.runtime(part)(pixels[rows]))
        features = self.runtime(part, depth)(
            pixels
        )  # tokens are large, and their users keep them by file
        if keys and not isinstance(depth, int):  # the first one comes free
            self.cache(part).put(dict(zip(keys, features[:, 0])))
        return _compact(features)

    def pixels(self, picture: Image.Image) -> np.ndarray:
        return fit_picture(picture, self.model.image.config)

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer(self.model.text.tokenizer_file, self.model.text.config, self.lexicon)

    def runtime(self, part: Tower, depth: FeatureLayer = 0) -> Runtime:
        with self._opening[type(part)]:
            if (key := (type(part), depth)) not in self._runtimes:
                self._runtimes[key] = open_runtime(
                    part, self.runtime_choice, self._feature_layer(part, depth)
                )
            return self._runtimes[key]

    def runtime_names(self) -> dict[str, str]:
        """By tower: where it runs, and at what precision."""
        towers = {
            name: part
            for name, part in self.model.parts.items()
            if isinstance(part, ImagePart | TextPart)
        }
        return {
            name: runtime_name(part, self.runtime_choice, self._feature_layer(part, 0))
            for name, part in towers.items()
        }

    def cache(self, part: Tower, depth: FeatureLayer = 0) -> FeatureCache:
        """Where features at this cut are remembered. The reference's are kept apart from the others."""
        with self._lock:
            if (key := (type(part), depth)) not in self._caches:
                suffix = "-reference" if self.runtime_choice == "reference" else ""
                name = part.fingerprint_below(self._feature_layer(part, depth)) + suffix
                self._caches[key] = FeatureCache(
                    name, "text" if isinstance(part, TextPart) else "media"
                )
            return self._caches[key]

    def _feature_layer(self, part: Tower, depth: FeatureLayer) -> FeatureLayer:
        return self._summary if depth == 0 and isinstance(part, ImagePart) else depth

    def _encode_pictures(self, pictures: Iterable[Image.Image]) -> np.ndarray:
        return self._stack(
            [self.encode_pixels(np.stack(b)) for b in batches(map(self.pixels, pictures), 32)]
        )

    def _stack(self, blocks: list[np.ndarray]) -> np.ndarray:
        return unit(np.concatenate([np.zeros((0, self.width), np.float32), *blocks]))


def _compact(features: np.ndarray) -> np.ndarray:
    return features.astype(np.float16) if features.ndim == 3 else features


def _many(items: Sequence[Item]) -> Sequence[Item]:
    if isinstance(items, str):  # would be taken letter by letter
        raise UsageError(f"Give a list, such as [{items!r}].")
    return items


def load_model(
    name: PathLike | None = None,
    runtime: str | None = None,
    remember: bool = False,
    fast: bool = False,
) -> Encoder:
    """Open a hub name or a model folder; None is the default model.

    runtime is "auto", "openvino", "torch" (on a GPU if there is one) or "reference" (torch on the CPU).
    With remember, vectors are kept in the cache folder, and no input is computed twice.
    With fast, pictures are encoded sooner and less well, under a fingerprint of their own.
    """
    return Encoder(find_model(name), runtime, remember, fast=fast)
