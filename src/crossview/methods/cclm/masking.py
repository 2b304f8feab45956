"""Which tokens the masked language model has to fill in."""

from typing import NamedTuple

import numpy as np

SHARE, SPAN_CHANCE = 0.4, 0.2


class Masking(NamedTuple):
    """Each is (L,). A picked token that is neither hidden nor swapped stays as it is."""

    picked: np.ndarray
    hidden: np.ndarray  # becomes MASK
    swapped: np.ndarray  # becomes a random token


def choose_masking(length: int, cap: int, random: np.random.Generator) -> Masking:
    """For a text of this many tokens, the first of which is CLS."""
    count, picked = min(cap, max(1, round(SHARE * (length - 1)))), np.zeros(length, bool)
    for start in 1 + random.permutation(length - 1):
        if not (left := count - picked.sum()):
            break
        span = random.integers(2, 4) if random.random() < SPAN_CHANCE else 1
        picked[start : start + min(span, left)] = True
    fate = random.random(length)
    return Masking(picked, picked & (fate < 0.8), picked & (fate >= 0.9))
