"""Made-up inputs on which a runtime is checked, so that no data has to be shipped or read."""

import numpy as np

from crossview.models.parts import ImagePart, NetworkPart, TextPart, Tower
from crossview.models.pictures import dead_leaves
from crossview.models.text import Tokenizer

PROBE_PICTURES = 8
PROBE_LENGTHS = (3, 12)  # of a network's sequences
PROBE_TEXTS = [
    "a dog",
    "two children building a sandcastle at sunset",
    "ein rotes fahrrad vor einer alten kirche",
    "une femme qui lit dans le train",
    "눈 덮인 산 위의 등산객",
    "夜晚的城市街道",
    "babička peče koláč",
    "सड़क पर रंगीन बाज़ार",
]


def probe_inputs(part: Tower | NetworkPart) -> tuple[np.ndarray, ...]:
    """Return a small batch for each input of the part's graph."""
    if isinstance(part, ImagePart):
        return (probe_pictures(part, PROBE_PICTURES),)
    if isinstance(part, TextPart):
        ids, ends = Tokenizer(part.tokenizer_file, part.config)(PROBE_TEXTS)
        return part.weights["tokens"].read(ids), ends
    return _probe_sequences(part)


def probe_pictures(part: ImagePart, count: int) -> np.ndarray:
    """Return `count` generated pictures of the tower's size S, as uint8 (count, S, S, 3)."""
    return np.stack([dead_leaves(part.config.image_size, seed) for seed in range(count)])


def _probe_sequences(part: NetworkPart) -> tuple[np.ndarray, ...]:
    # These take long to import, and preparing a tower has no use for them.
    from crossview.models.inputs import stand_in
    from crossview.models.networks import padded

    inputs: list[np.ndarray] = []
    for name in part.config.reads:
        sequences = [stand_in(name, part.config, length) for length in PROBE_LENGTHS]
        inputs.extend(padded(sequences))
    return tuple(inputs)
