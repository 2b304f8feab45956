"""The vector of a picture that shows nothing, by which a search knows such pictures.

The package holds it for the default model, so that a search need not load the image tower.
scripts/export_blank.py writes it.
"""

import functools
from pathlib import Path

import numpy as np
from PIL import Image

from crossview.models.checkpoints import is_default_text_tower
from crossview.models.parts import Model

BLANK_FILE = Path(__file__).with_name("blank.npy")

_SIZE = (640, 480)
_COLOURS = ("black", "white", "grey", "darkred", "skyblue", "tan", "darkgreen", "#100c0a")
_NOISE_LEVELS = 4  # of 255, about what a camera's sensor adds in poor light


def blank_vector(model: Model) -> np.ndarray | None:
    """Return the unit vector (D,) of a blank picture, or None if the model's is not known.

    Tuning keeps a tower's vectors near where they were, so it also serves the tuned models.
    """
    base = model.base or model
    if is_default_text_tower(base.text):
        return _shipped_vector()
    return None


@functools.cache
def _shipped_vector() -> np.ndarray:
    return np.load(BLANK_FILE)


def blank_pictures() -> list[Image.Image]:
    """Return pictures of one colour: flat as a program makes them, and noisy as a camera does."""
    random = np.random.default_rng(0)
    pictures = []
    for colour in _COLOURS:
        flat = Image.new("RGB", _SIZE, colour)
        pixels = np.asarray(flat)
        noisy_pixels = pixels + random.normal(0, _NOISE_LEVELS, pixels.shape)
        noisy = Image.fromarray(noisy_pixels.clip(0, 255).astype(np.uint8))
        pictures += [flat, noisy]
    return pictures
