"""Telling from a picture's stored vector whether it may hold text, which costs next to nothing."""

from enum import IntEnum

import numpy as np

from crossview.models.encoder import Encoder
from crossview.models.hub import repository_of
from crossview.models.sources import DEFAULT_MODEL

_PROMPT = "a photo with text"
# Cosines with the prompt under the default model. Of everyday photos, three in ten pass the first,
# and one in a hundred the second.
_POSSIBLE_COSINE = 0.053
_LIKELY_COSINE = 0.075


class TextChance(IntEnum):
    """How likely a picture is to hold text."""

    UNLIKELY = 0
    POSSIBLE = 1
    LIKELY = 2


class TextGate:
    """Judges an encoder's picture vectors.

    The thresholds hold only for the default model's towers. With any others, tuned ones included,
    text is possible in every picture.
    """

    def __init__(self, encoder: Encoder) -> None:
        self._prompt_vector = None
        if _has_default_towers(encoder):
            self._prompt_vector = encoder.encode_text([_PROMPT])[0]

    def chances(self, vectors: np.ndarray) -> np.ndarray:
        """Return a `TextChance` (B,) for each of B vectors (B, D)."""
        if self._prompt_vector is None:
            return np.full(len(vectors), TextChance.POSSIBLE)
        cosines = vectors.astype(np.float32) @ self._prompt_vector
        return np.digitize(cosines, [_POSSIBLE_COSINE, _LIKELY_COSINE])


def _has_default_towers(encoder: Encoder) -> bool:
    model = encoder.model
    checkpoint = model.base or model
    if repository_of(checkpoint.name) != DEFAULT_MODEL:
        return False
    has_same_image = model.image.fingerprint == checkpoint.image.fingerprint
    return has_same_image and model.text.fingerprint == checkpoint.text.fingerprint
