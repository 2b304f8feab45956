"""The larger model that takes a closer look at previews: slower than the default one, and better.

Shapes: n previews, E the width of its vectors, which do not compare with the first stage's.
"""

import functools
import io
from collections.abc import Sequence

import numpy as np
from PIL import Image

from crossview.models.encoder import Encoder, unit
from crossview.models.sources import closer_model, find_model
from crossview.models.text import clean_text

_REMEMBERED_QUERIES = 16  # scrolling, filtering and marking all ask the same words again


class LargeEncoder:
    """The closer look's model, beside the `Encoder` of the first stage.

    download: whether the model may be fetched. If not, its absence raises `DownloadError`.
    keeps_pictures: whether the vectors of previews are kept in the cache folder.
    """

    def __init__(
        self, first_stage: Encoder, download: bool = True, keeps_pictures: bool = True
    ) -> None:
        model = find_model(closer_model(), download)
        runtime = first_stage.runtime_choice
        self._first_stage = first_stage
        self._pictures = Encoder(model, runtime, remember=keeps_pictures)
        # A user's queries are written to the disk only where the first stage's are.
        self._texts = Encoder(model, runtime, remember=first_stage.remember)
        self._pictures.require_runtimes()
        self.query_vector = functools.lru_cache(_REMEMBERED_QUERIES)(self._encode_query)
        self._untaught = _untaught_encoder(first_stage)
        self.untaught_vector = functools.lru_cache(_REMEMBERED_QUERIES)(self._encode_untaught)

    @property
    def fingerprint(self) -> str:
        """The name under which its vectors of pictures are stored."""
        return self._pictures.fingerprint

    @property
    def width(self) -> int:
        """The length E of its vectors."""
        return self._pictures.width

    def encode_previews(self, jpegs: Sequence[bytes]) -> np.ndarray:
        """Return a vector for each preview (n, E). One that cannot be decoded gets NaN.

        They are rounded to float16 as an index rounds them, so that a score does not depend on
        whether its vector was stored.
        """
        pictures = {}
        for number, jpeg in enumerate(jpegs):
            try:
                pictures[number] = Image.open(io.BytesIO(jpeg)).convert("RGB")
            except OSError:  # `doctor` reports a lost preview, and mends it
                continue
        vectors = np.full((len(jpegs), self.width), np.nan, np.float16)
        vectors[list(pictures)] = self._pictures.encode_images(list(pictures.values()))
        return vectors

    def _encode_untaught(self, text: str) -> np.ndarray | None:
        """Return a text's vector by the first stage's base, or None if that reads texts alike."""
        if self._untaught is None:
            return None
        return self._untaught.encode_text([clean_text(text)])[0]

    def _encode_query(self, text: str) -> np.ndarray:
        """Return a description's vector (E,).

        The large tower is weak in the same languages as the default one. In those it reads the
        dictionary's English gloss as well, which counts as much as the text.
        """
        readings = [clean_text(text)]
        dictionary = self._first_stage.dictionary
        if dictionary and dictionary.needs_gloss(readings[0]):
            readings.append(dictionary.english(readings[0]))
        return unit(self._texts.encode_text(readings).sum(axis=0))


def _untaught_encoder(first_stage: Encoder) -> Encoder | None:
    model = first_stage.model
    if model.base is None:
        return None
    if model.text == model.base.text and model.lexicon is None:
        return None
    return Encoder(model.base, first_stage.runtime_choice, first_stage.remember)
