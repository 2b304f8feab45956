"""Telling from a picture's stored vector whether it may hold text, which costs next to nothing."""

from enum import IntEnum

import numpy as np

from crossview.models.encoder import Encoder
from crossview.models.hub import repository_of
from crossview.models.sources import DEFAULT_MODEL

# For each prompt, the cosine from which text is likely under the default model. Each is passed by
# about one everyday photo in a hundred. A page is no "photo", so the first prompt is not enough.
_LIKELY_COSINES = {
    "a photo with text": 0.073,
    "a document": 0.054,
    "a receipt": 0.053,
    "a screenshot": 0.062,
    "a label": 0.069,
    "handwriting": 0.061,
}
_POSSIBLE_COSINE = 0.053  # with the first prompt; three everyday photos in ten pass it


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
        self._prompt_vectors = None
        if _has_default_towers(encoder):
            self._prompt_vectors = encoder.encode_text(list(_LIKELY_COSINES))

    def chances(self, vectors: np.ndarray) -> np.ndarray:
        """Return a `TextChance` (B,) for each of B vectors (B, D)."""
        if self._prompt_vectors is None:
            return np.full(len(vectors), TextChance.POSSIBLE)
        cosines = vectors.astype(np.float32) @ self._prompt_vectors.T  # (B, prompts)
        is_likely = (cosines >= list(_LIKELY_COSINES.values())).any(axis=1)
        chances = np.full(len(vectors), TextChance.UNLIKELY)
        chances[cosines[:, 0] >= _POSSIBLE_COSINE] = TextChance.POSSIBLE
        chances[is_likely] = TextChance.LIKELY
        return chances


def _has_default_towers(encoder: Encoder) -> bool:
    model = encoder.model
    checkpoint = model.base or model
    if repository_of(checkpoint.name) != DEFAULT_MODEL:
        return False
    has_same_image = model.image.fingerprint == checkpoint.image.fingerprint
    return has_same_image and model.text.fingerprint == checkpoint.text.fingerprint
