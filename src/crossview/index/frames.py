"""What is read from a file on its way to the model and the store."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crossview.architecture import ImageConfig
from crossview.errors import UnreadableError
from crossview.media.facts import Facts
from crossview.media.files import read_views
from crossview.media.previews import perceptual_hash, thumbnail
from crossview.media.sampling import View
from crossview.models.pictures import decode_side, fit_picture


class Source(NamedTuple):
    path: Path
    content: str
    with_audio: bool = False


@dataclass
class Frame:
    """A photo or a sampled frame. The model trades its pixels for the last three."""

    content: str
    time_s: float
    start_s: float
    end_s: float
    pixels: np.ndarray | None
    thumbnail: bytes
    perceptual_hash: int
    vector: np.ndarray | None = None
    tokens: np.ndarray | None = None
    runtime: str | None = None


@dataclass(frozen=True)
class Finished:
    """Follows a file's last frame, with its facts or with the reason why it could not be read."""

    content: str
    outcome: Facts | UnreadableError


def read_frames(source: Source, config: ImageConfig, on_progress: Callable[[], None]) -> Iterator[Frame | Finished]:
    path, content, with_audio = source
    try:
        for part in read_views(path, decode_side(config), with_audio, on_progress):
            if isinstance(part, View):
                previews = thumbnail(part.picture), perceptual_hash(part.picture)
                yield Frame(
                    content, part.time_s, part.start_s, part.end_s, fit_picture(part.picture, config), *previews
                )
            else:
                yield Finished(content, part)
    except UnreadableError as error:
        yield Finished(content, error)
    except Exception as error:  # whatever one odd file does to a decoder, the others go on
        yield Finished(content, UnreadableError(path, str(error) or type(error).__name__))
